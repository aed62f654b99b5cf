/* The bare consumer: consume BROKERS TOPIC START-END,START-END,... [lines|records FILE]
 *
 * Reads a span of each partition as snapcdc must, committed records only and with checksums checked, and
 * drops each record. With a file it writes the values as lines, or a dump for the bare producer. */
#include "common.h"

enum { MOST_PARTITIONS = 64, BATCH = 4096 };

static void write_record(FILE *file, bool as_line, const rd_kafka_message_t *message)
{
    if (as_line) {
        require(fprintf(file, "%.*s\n", (int)message->len, (const char *)message->payload) > 0,
                "cannot write");
        return;
    }
    rd_kafka_headers_t *headers = NULL;
    const char *name = NULL;
    const void *value = NULL;
    size_t size = 0;
    dump_put(file, message->key, message->key_len);
    dump_put(file, message->payload, message->len);
    rd_kafka_message_headers(message, &headers);
    for (size_t i = 0; headers && !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++) {
        dump_put(file, name, strlen(name));
        dump_put(file, value, size);
    }
    dump_put(file, NULL, 0);
}

/* The queue is so large that it never fills, which would stall librdkafka's fetcher. */
static rd_kafka_t *open_consumer(const char *brokers)
{
    char why[512];
    const char *const settings[] = {"isolation.level",
                                    "read_committed",
                                    "check.crcs",
                                    "true",
                                    "enable.partition.eof",
                                    "true",
                                    "enable.auto.commit",
                                    "false",
                                    "enable.auto.offset.store",
                                    "false",
                                    "fetch.wait.max.ms",
                                    "5",
                                    "queued.min.messages",
                                    "10000000",
                                    "queued.max.messages.kbytes",
                                    "2097151",
                                    NULL};
    rd_kafka_t *consumer = rd_kafka_new(RD_KAFKA_CONSUMER, configure(brokers, settings), why, sizeof why);
    require(consumer, why);
    return consumer;
}

int main(int argc, char **argv)
{
    require(argc == 4 || argc == 6, "usage: consume BROKERS TOPIC SPANS [lines|records FILE]");
    FILE *file = argc == 6 ? fopen(argv[5], "w") : NULL;
    require(file || argc == 4, "cannot open the file");
    rd_kafka_t *consumer = open_consumer(argv[1]);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(consumer, argv[2], NULL);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(consumer);

    /* Without this, the partitions start only at librdkafka's next periodic look at the topic. */
    const struct rd_kafka_metadata *metadata = NULL;
    require(!rd_kafka_metadata(consumer, 0, topic, &metadata, TIMEOUT_MS), "no metadata");
    rd_kafka_metadata_destroy(metadata);

    int64_t ends[MOST_PARTITIONS];
    int unfinished = 0;
    for (char *at = argv[3]; *at && unfinished < MOST_PARTITIONS; at += *at == ',') {
        int64_t start = strtoll(at, &at, 10);
        ends[unfinished] = strtoll(at + 1, &at, 10);
        require(rd_kafka_consume_start_queue(topic, unfinished++, start, queue) == 0, "cannot start");
    }

    long values = 0;
    while (unfinished) {
        /* A batch call waits until it is full, so it takes only what has come. */
        rd_kafka_message_t *batch[BATCH] = {rd_kafka_consume_queue(queue, TIMEOUT_MS)};
        require(batch[0], "the broker is silent");
        ssize_t count = 1 + rd_kafka_consume_batch_queue(queue, 0, batch + 1, BATCH - 1);
        for (ssize_t i = 0; i < count; i++) {
            rd_kafka_message_t *message = batch[i];
            bool at_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
            require(at_end || !message->err, rd_kafka_err2str(message->err));
            if (at_end && message->offset >= ends[message->partition]) {
                ends[message->partition] = INT64_MAX;
                unfinished--;
            }
            values += !at_end && message->payload;
            if (file && !at_end)
                write_record(file, strcmp(argv[4], "lines") == 0, message);
            rd_kafka_message_destroy(message);
        }
    }
    require(!file || fclose(file) == 0, "cannot write");
    printf("values %ld\n", values);
    return 0;
}

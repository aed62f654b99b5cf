/* The bare transactional producer: produce BROKERS EVENT_TOPIC EVENT_DUMP STATE_TOPIC STATE_DUMP
 *
 * Writes the very records that `run` wrote, from memory and with no copy of their values. It times itself,
 * so that loading the dumps is not counted. */
#include <time.h>

#include "common.h"

enum { EVENTS_A_TRANSACTION = 200000 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void succeed(rd_kafka_error_t *error)
{
    require(!error, rd_kafka_error_string(error));
}

static void produce_next(rd_kafka_t *producer, rd_kafka_topic_t *topic, const char **at)
{
    struct slice key = dump_take(at);
    struct slice value = dump_take(at);
    rd_kafka_headers_t *headers = NULL;
    for (struct slice name = dump_take(at); name.data; name = dump_take(at)) {
        struct slice content = dump_take(at);
        headers = headers ? headers : rd_kafka_headers_new(2);
        rd_kafka_header_add(headers, name.data, (ssize_t)name.size, content.data, (ssize_t)content.size);
    }
    produce(producer, topic, 0, key, value, headers);
}

int main(int argc, char **argv)
{
    require(argc == 6, "usage: produce BROKERS EVENT_TOPIC EVENT_DUMP STATE_TOPIC STATE_DUMP");
    const char *events_end = NULL;
    const char *states_end = NULL;
    const char *events = map_file(argv[3], &events_end);
    const char *states = map_file(argv[5], &states_end);

    double started = now();
    rd_kafka_t *producer = open_producer(argv[1], argv[2]);
    rd_kafka_topic_t *event_topic = rd_kafka_topic_new(producer, argv[2], NULL);
    rd_kafka_topic_t *state_topic = rd_kafka_topic_new(producer, argv[4], NULL);

    /* Without this, librdkafka looks for the coordinator before it has a broker, and again only after a
     * pause. */
    const struct rd_kafka_metadata *metadata = NULL;
    require(!rd_kafka_metadata(producer, 0, NULL, &metadata, TIMEOUT_MS), "no metadata");
    rd_kafka_metadata_destroy(metadata);
    succeed(rd_kafka_init_transactions(producer, TIMEOUT_MS));

    long count = 0;
    while (events < events_end || states < states_end) {
        succeed(rd_kafka_begin_transaction(producer));
        for (int i = 0; i < EVENTS_A_TRANSACTION; i++) {
            count += events < events_end;
            if (events < events_end)
                produce_next(producer, event_topic, &events);
            if (states < states_end)
                produce_next(producer, state_topic, &states);
        }
        succeed(rd_kafka_commit_transaction(producer, TIMEOUT_MS));
    }
    printf("seconds %f\nevents %ld\n", now() - started, count);
    return 0;
}

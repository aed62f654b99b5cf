#include "kafka/consumer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/client.h"

/* What librdkafka allocates for a record, beside its bytes. */
enum { RECORD_OVERHEAD_BYTES = 400 };

struct reading {
    rd_kafka_topic_t *topic;
    int32_t partition;
    int64_t position, end;
    bool fetching;
};

struct consumer {
    struct client *client;
    struct consumer_options options;
    rd_kafka_queue_t *queue;
    struct reading *readings;
    size_t count, unfinished;
    size_t latest; /* the reading that gave the last record */

    rd_kafka_message_t *message;
    rd_kafka_headers_t *headers;
    struct fetched fetched;

    int64_t silent_since_ms; /* or 0 */
    size_t wake_every_bytes; /* or 0 */
    size_t taken_bytes;
};

bool consumer_open(struct cluster *cluster, const struct consumer_options *options, struct consumer **out,
                   struct error *err)
{
    struct consumer *consumer = memory_new(1, sizeof *consumer);
    consumer->options = *options;
    rd_kafka_conf_t *conf = client_conf(cluster, RD_KAFKA_CONSUMER);
    client_set(conf, "isolation.level", "read_committed");
    client_set(conf, "check.crcs", "true");
    client_set(conf, "auto.offset.reset", "error");
    client_set(conf, "enable.partition.eof", "true");

    /* The queue's limits are checked only between fetches, and small records swell when parsed. */
    int64_t queue_bytes = (int64_t)MIN_OF(options->memory_bytes / 4, 16 * MIB);
    client_suggest(cluster, conf, "queued.max.messages.kbytes", queue_bytes / (int64_t)KIB);
    client_suggest(cluster, conf, "queued.min.messages", queue_bytes / RECORD_OVERHEAD_BYTES);
    client_suggest(cluster, conf, "message.max.bytes", 64 * KIB);
    client_suggest(cluster, conf, "max.partition.fetch.bytes", MIB);
    client_suggest(cluster, conf, "fetch.max.bytes", MAX_OF(queue_bytes / 4, (int64_t)MIB));
    /* A partition's end is reported only by a fetch that has waited this long in vain. */
    client_suggest(cluster, conf, "fetch.wait.max.ms", options->follows ? 200 : 5);
    client_suggest(cluster, conf, "fetch.error.backoff.ms", 50);
    if (!client_suggest(cluster, conf, "fetch.queue.backoff.ms", 2))
        consumer->wake_every_bytes = (size_t)queue_bytes / 4;

    if (!client_open(cluster, RD_KAFKA_CONSUMER, conf, consumer, &consumer->client, err) ||
        !client_connect(consumer->client, NULL, err)) {
        consumer_close(consumer);
        return false;
    }
    *out = consumer;
    return true;
}

static void drop_message(struct consumer *consumer)
{
    if (consumer->message)
        rd_kafka_message_destroy(consumer->message);
    consumer->message = NULL;
    consumer->headers = NULL;
}

static void stop_fetching(struct reading *reading)
{
    if (reading->fetching)
        rd_kafka_consume_stop(reading->topic, reading->partition);
    reading->fetching = false;
}

static void unassign(struct consumer *consumer)
{
    drop_message(consumer);
    for (size_t i = 0; i < consumer->count; i++)
        stop_fetching(&consumer->readings[i]);
    if (consumer->queue)
        rd_kafka_queue_destroy(consumer->queue);
    for (size_t i = 0; i < consumer->count; i++)
        if (consumer->readings[i].topic)
            rd_kafka_topic_destroy(consumer->readings[i].topic);
    free(consumer->readings);
    consumer->queue = NULL;
    consumer->readings = NULL;
    consumer->count = consumer->unfinished = consumer->latest = 0;
    consumer->silent_since_ms = 0;
}

void consumer_close(struct consumer *consumer)
{
    if (!consumer)
        return;
    unassign(consumer);
    client_close(consumer->client);
    free(consumer);
}

static bool start_fetching(struct consumer *consumer, struct reading *reading, const char *topic,
                           struct error *err)
{
    reading->topic = rd_kafka_topic_new(consumer->client->handle, topic, NULL);
    if (!reading->topic ||
        rd_kafka_consume_start_queue(reading->topic, reading->partition, reading->position, consumer->queue))
        return client_fail(rd_kafka_last_error(), NULL, err) || error_wrap(err, "topic %s", topic);
    reading->fetching = true;
    consumer->unfinished++;
    return true;
}

bool consumer_assign(struct consumer *consumer, const struct span *spans, size_t count, struct error *err)
{
    unassign(consumer);
    if (!count)
        return true;
    /* A queue of its own keeps out whatever is still on its way for the last assignment. */
    consumer->queue = rd_kafka_queue_new(consumer->client->handle);
    consumer->readings = memory_new(count, sizeof *consumer->readings);
    consumer->count = count;
    for (size_t i = 0; i < count; i++) {
        struct reading *reading = &consumer->readings[i];
        *reading = (struct reading){
            .partition = spans[i].partition, .position = spans[i].start, .end = spans[i].end};
        if (spans[i].start < spans[i].end && !start_fetching(consumer, reading, spans[i].topic, err))
            return false;
    }
    return true;
}

/* In old versions a fetcher that found the queue full sleeps for a second, unless a request wakes it. */
static void wake_fetchers(struct consumer *consumer)
{
    consumer->taken_bytes = 0;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)consumer->count);
    for (const struct reading *r = consumer->readings; r < consumer->readings + consumer->count; r++)
        if (r->fetching)
            rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(r->topic), r->partition)->offset =
                RD_KAFKA_OFFSET_END;
    if (list->cnt)
        rd_kafka_offsets_for_times(consumer->client->handle, list, 0);
    rd_kafka_topic_partition_list_destroy(list);
}

static struct reading *find_reading(struct consumer *consumer, const rd_kafka_message_t *message)
{
    for (size_t tried = 0; tried < consumer->count; tried++) {
        struct reading *reading = &consumer->readings[consumer->latest];
        if (reading->topic == message->rkt && reading->partition == message->partition)
            return reading->fetching ? reading : NULL;
        consumer->latest = (consumer->latest + 1) % consumer->count;
    }
    return NULL;
}

static void advance(struct consumer *consumer, struct reading *reading, int64_t position)
{
    reading->position = MIN_OF(MAX_OF(reading->position, position), reading->end);
    if (reading->position == reading->end) {
        stop_fetching(reading);
        consumer->unfinished--;
    }
}

static bool take_error(struct consumer *consumer, struct reading *reading, struct error *err)
{
    const rd_kafka_message_t *message = consumer->message;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        advance(consumer, reading, message->offset);
        return true;
    }
    if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        message->err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE)
        error_put(err, ERROR_STATE, "offset %" PRId64 " is no longer there", reading->position);
    else
        client_fail(message->err, rd_kafka_message_errstr(message), err);
    return error_wrap(err, "topic %s partition %" PRId32, rd_kafka_topic_name(reading->topic),
                      reading->partition);
}

static const struct fetched *take_record(struct consumer *consumer, struct reading *reading)
{
    const rd_kafka_message_t *message = consumer->message;
    bool inside = message->offset >= reading->position && message->offset < reading->end;
    advance(consumer, reading, message->offset + 1);
    if (!inside)
        return NULL;
    if (rd_kafka_message_headers(message, &consumer->headers))
        consumer->headers = NULL;
    consumer->fetched = (struct fetched){
        .topic = rd_kafka_topic_name(reading->topic),
        .span = consumer->latest,
        .record = {.origin = {.timestamp_ms = rd_kafka_message_timestamp(message, NULL),
                              .offset = message->offset,
                              .partition = message->partition},
                   .key = {message->key, message->key_len},
                   .value = {message->payload, message->len},
                   .key_schema_id = consumer_header(consumer, "__key_schema_id"),
                   .value_schema_id = consumer_header(consumer, "__value_schema_id")},
    };
    consumer->taken_bytes += MAX_OF(message->len, RECORD_OVERHEAD_BYTES);
    if (consumer->wake_every_bytes && consumer->taken_bytes >= consumer->wake_every_bytes)
        wake_fetchers(consumer);
    return &consumer->fetched;
}

static bool bear_silence(struct consumer *consumer, struct error *err)
{
    int64_t now_ms = clock_steady_ms();
    if (!consumer->silent_since_ms)
        consumer->silent_since_ms = now_ms;
    if (consumer->wake_every_bytes && consumer->taken_bytes)
        wake_fetchers(consumer);
    if (consumer->options.follows)
        return client_check_refusal(consumer->client, consumer->silent_since_ms, err) && stop_check(err);
    struct patience patience = {consumer->client, consumer->silent_since_ms, 0};
    return patience_left(&patience, RD_KAFKA_RESP_ERR__TIMED_OUT, err);
}

bool consumer_next(struct consumer *consumer, int timeout_ms, const struct fetched **out, struct error *err)
{
    *out = NULL;
    while (!*out && consumer->unfinished) {
        drop_message(consumer);
        int slice_ms = MIN_OF(timeout_ms, CLIENT_SLICE_MS);
        consumer->message = rd_kafka_consume_queue(consumer->queue, slice_ms);
        if (!consumer->message) {
            timeout_ms -= slice_ms;
            if (!bear_silence(consumer, err))
                return false;
            if (timeout_ms <= 0)
                break;
            continue;
        }
        consumer->silent_since_ms = 0;
        struct reading *reading = find_reading(consumer, consumer->message);
        if (reading && !consumer->message->err)
            *out = take_record(consumer, reading);
        else if (reading && !take_error(consumer, reading, err))
            return false;
    }
    return true;
}

struct bytes consumer_header(const struct consumer *consumer, const char *name)
{
    const void *value;
    size_t size;
    if (!consumer->headers || rd_kafka_header_get_last(consumer->headers, name, &value, &size))
        return (struct bytes){0};
    return (struct bytes){value, size};
}

bool consumer_done(const struct consumer *consumer)
{
    return !consumer->unfinished;
}

int64_t consumer_position(const struct consumer *consumer, size_t span)
{
    return consumer->readings[span].position;
}

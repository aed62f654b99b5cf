#include "kafka/consumer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/client.h"
#include "kafka/headers.h"
#include "kafka/offsets.h"
#include "shard/blocked.h"

/* What librdkafka allocates for a record, beside its bytes. */
enum { RECORD_OVERHEAD_BYTES = 400 };

enum { AHEAD_RECORDS = 4, AHEAD_BYTES = 1024, CACHE_LINE_BYTES = 64 };

struct assignment {
    rd_kafka_topic_t *topic;
    int32_t partition;
    int64_t position, end;
    bool fetching;
    bool caught_up;
};

struct consumer {
    struct client *client;
    struct consumer_options options;
    rd_kafka_queue_t *queue;
    struct assignment *assignments;
    size_t count, unfinished;
    size_t latest; /* the assignment that gave the last record */

    rd_kafka_message_t *message;
    rd_kafka_message_t *ahead[AHEAD_RECORDS]; /* a ring of those that come next */
    size_t ahead_at, ahead_count;
    struct headers headers;
    struct fetched fetched;

    int64_t silent_since_ms; /* or 0 */
    bool warned_of_block;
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
    /* The user's value is meant for producers. Here it would only be a floor under fetch.max.bytes. */
    client_set_number(conf, "message.max.bytes", 64 * KIB);
    client_suggest(cluster, conf, "max.partition.fetch.bytes", MIB);
    client_suggest(cluster, conf, "fetch.max.bytes", MAX_OF(queue_bytes / 4, (int64_t)MIB));
    /* A partition's end is reported only by a fetch that has waited this long for records. */
    client_suggest(cluster, conf, "fetch.wait.max.ms", options->follows ? 200 : 5);
    client_suggest(cluster, conf, "fetch.error.backoff.ms", 50);
    if (!client_suggest(cluster, conf, "fetch.queue.backoff.ms", 2))
        consumer->wake_every_bytes = (size_t)queue_bytes / 4;

    if (!client_open(cluster, RD_KAFKA_CONSUMER, conf, consumer, &consumer->client, err) ||
        !client_connect(consumer->client, err)) {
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
}

/* Another thread fetched the records, so prefetch each into the CPU cache before it is used. The call
 * for a batch is no use here: before 2.1 it loses other partitions' records when one starts or stops. */
static void prefetch_records(struct consumer *consumer)
{
    for (rd_kafka_message_t *message;
         consumer->ahead_count < AHEAD_RECORDS && (message = rd_kafka_consume_queue(consumer->queue, 0));) {
        consumer->ahead[(consumer->ahead_at + consumer->ahead_count++) % AHEAD_RECORDS] = message;
        for (size_t at = 0; at < MIN_OF(message->len, AHEAD_BYTES); at += CACHE_LINE_BYTES)
            __builtin_prefetch((const char *)message->payload + at);
    }
}

/* False if there is none ahead. */
static bool take_prefetched(struct consumer *consumer)
{
    drop_message(consumer);
    if (!consumer->ahead_count)
        return false;
    consumer->message = consumer->ahead[consumer->ahead_at++ % AHEAD_RECORDS];
    consumer->ahead_count--;
    return true;
}

static void stop_fetching(struct assignment *assigned)
{
    if (assigned->fetching)
        rd_kafka_consume_stop(assigned->topic, assigned->partition);
    assigned->fetching = false;
}

static void unassign(struct consumer *consumer)
{
    while (take_prefetched(consumer))
        continue;
    for (size_t i = 0; i < consumer->count; i++)
        stop_fetching(&consumer->assignments[i]);
    if (consumer->queue)
        rd_kafka_queue_destroy(consumer->queue);
    for (size_t i = 0; i < consumer->count; i++)
        if (consumer->assignments[i].topic)
            rd_kafka_topic_destroy(consumer->assignments[i].topic);
    free(consumer->assignments);
    consumer->queue = NULL;
    consumer->assignments = NULL;
    consumer->count = consumer->unfinished = consumer->latest = 0;
    consumer->silent_since_ms = 0;
}

void consumer_close(struct consumer *consumer)
{
    if (!consumer)
        return;
    unassign(consumer);
    headers_free(&consumer->headers);
    client_close(consumer->client);
    free(consumer);
}

static bool start_fetching(struct consumer *consumer, struct assignment *assigned, const char *topic,
                           struct error *err)
{
    assigned->topic = rd_kafka_topic_new(consumer->client->handle, topic, NULL);
    if (!assigned->topic)
        return client_fail(rd_kafka_last_error(), NULL, err);
    bool first_of_topic = assigned == consumer->assignments || assigned[-1].topic != assigned->topic;
    if (first_of_topic && !client_refresh(consumer->client, assigned->topic, err))
        return false;
    if (rd_kafka_consume_start_queue(assigned->topic, assigned->partition, assigned->position,
                                     consumer->queue))
        return client_fail(rd_kafka_last_error(), NULL, err);
    assigned->fetching = true;
    consumer->unfinished++;
    return true;
}

bool consumer_assign(struct consumer *consumer, const struct span *spans, size_t count, struct error *err)
{
    unassign(consumer);
    if (!count)
        return true;
    /* A new queue, so that records still being fetched for the last assignment are never read. */
    consumer->queue = rd_kafka_queue_new(consumer->client->handle);
    consumer->assignments = memory_new(count, sizeof *consumer->assignments);
    consumer->count = count;
    for (size_t i = 0; i < count; i++) {
        struct assignment *assigned = &consumer->assignments[i];
        *assigned = (struct assignment){
            .partition = spans[i].partition, .position = spans[i].start, .end = spans[i].end};
        if (spans[i].start < spans[i].end && !start_fetching(consumer, assigned, spans[i].topic, err))
            return error_wrap(err, "topic %s", spans[i].topic);
    }
    return true;
}

/* In old versions a fetcher that found the queue full sleeps for a second, unless a request wakes it. */
static void wake_fetchers(struct consumer *consumer)
{
    consumer->taken_bytes = 0;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)consumer->count);
    for (const struct assignment *r = consumer->assignments; r < consumer->assignments + consumer->count; r++)
        if (r->fetching)
            rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(r->topic), r->partition)->offset =
                RD_KAFKA_OFFSET_END;
    if (list->cnt)
        rd_kafka_offsets_for_times(consumer->client->handle, list, 0);
    rd_kafka_topic_partition_list_destroy(list);
}

static struct assignment *find_assignment(struct consumer *consumer, const rd_kafka_message_t *message)
{
    for (size_t tried = 0; tried < consumer->count; tried++) {
        struct assignment *assigned = &consumer->assignments[consumer->latest];
        if (assigned->topic == message->rkt && assigned->partition == message->partition)
            return assigned->fetching ? assigned : NULL;
        consumer->latest = (consumer->latest + 1) % consumer->count;
    }
    return NULL;
}

static void advance(struct consumer *consumer, struct assignment *assigned, int64_t position)
{
    assigned->position = MIN_OF(MAX_OF(assigned->position, position), assigned->end);
    if (assigned->position == assigned->end) {
        stop_fetching(assigned);
        consumer->unfinished--;
    }
}

static bool take_error_event(struct consumer *consumer, struct assignment *assigned, struct topic_item *item,
                             struct error *err)
{
    const rd_kafka_message_t *message = consumer->message;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        item->kind = TOPIC_ITEM_POSITION;
        advance(consumer, assigned, message->offset);
    } else if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
               message->err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE) {
        item->kind = TOPIC_ITEM_LOST;
        stop_fetching(assigned);
        consumer->unfinished--;
    } else {
        client_fail(message->err, rd_kafka_message_errstr(message), err);
        return error_wrap(err, "topic %s partition %" PRId32, rd_kafka_topic_name(assigned->topic),
                          assigned->partition);
    }
    assigned->caught_up = true;
    item->origin = (struct origin){.offset = assigned->position, .partition = assigned->partition};
    return true;
}

static void take_record(struct consumer *consumer, struct assignment *assigned, struct topic_item *item)
{
    rd_kafka_message_t *message = consumer->message;
    bool inside = message->offset >= assigned->position && message->offset < assigned->end;
    assigned->caught_up = false;
    advance(consumer, assigned, message->offset + 1);
    if (!inside)
        return;
    headers_take(&consumer->headers, message);
    *item = (struct topic_item){
        .kind = TOPIC_ITEM_RECORD,
        .origin = {.timestamp_ms = rd_kafka_message_timestamp(message, NULL),
                   .offset = message->offset,
                   .partition = message->partition},
        .key = {message->key, message->key_len},
        .value = {message->payload, message->len},
        .headers = consumer->headers.items,
        .header_count = consumer->headers.count,
    };
    consumer->taken_bytes += MAX_OF(message->len, RECORD_OVERHEAD_BYTES);
    if (consumer->wake_every_bytes && consumer->taken_bytes >= consumer->wake_every_bytes)
        wake_fetchers(consumer);
}

/* A partition with no more to read before its end offset is blocked by an open transaction. */
static bool wait_for_transaction(struct consumer *consumer, int64_t waited_ms, struct error *err)
{
    for (const struct assignment *r = consumer->assignments; r < consumer->assignments + consumer->count; r++)
        if (r->fetching && r->caught_up && r->end != SPAN_ENDLESS)
            return blocked_wait(&(struct blocked){rd_kafka_topic_name(r->topic), r->partition, r->position},
                                waited_ms, consumer->client->cluster->options.timeout_ms,
                                &consumer->warned_of_block, err);
    return true;
}

static bool check_silence(struct consumer *consumer, struct error *err)
{
    int64_t now_ms = clock_steady_ms();
    if (!consumer->silent_since_ms)
        consumer->silent_since_ms = now_ms;
    if (consumer->options.follows || consumer_caught_up(consumer))
        return client_check_refusal(consumer->client, consumer->silent_since_ms, err) && stop_check(err) &&
               wait_for_transaction(consumer, now_ms - consumer->silent_since_ms, err);
    struct retry_deadline deadline = {consumer->client, consumer->silent_since_ms, 0};
    if (retry_deadline_left(&deadline, RD_KAFKA_RESP_ERR__TIMED_OUT, err))
        return true;
    const struct assignment *silent = consumer->assignments;
    while (!silent->fetching || silent->caught_up)
        silent++;
    return error_wrap(err, "topic %s partition %" PRId32 " offset %" PRId64,
                      rd_kafka_topic_name(silent->topic), silent->partition, silent->position);
}

/* Leaves no message if none comes in time. */
static bool await_message(struct consumer *consumer, int timeout_ms, struct error *err)
{
    prefetch_records(consumer);
    if (take_prefetched(consumer))
        return true;
    if (consumer->wake_every_bytes && consumer->taken_bytes && !consumer_caught_up(consumer))
        wake_fetchers(consumer);
    do {
        if ((consumer->message =
                 rd_kafka_consume_queue(consumer->queue, MIN_OF(timeout_ms, CLIENT_SLICE_MS))))
            return true;
        if (!check_silence(consumer, err))
            return false;
    } while ((timeout_ms -= CLIENT_SLICE_MS) > 0);
    return true;
}

bool consumer_poll(struct consumer *consumer, int timeout_ms, struct topic_item *item, struct error *err)
{
    *item = (struct topic_item){.kind = TOPIC_ITEM_NOTHING};
    while (item->kind == TOPIC_ITEM_NOTHING && consumer->unfinished) {
        if (!await_message(consumer, timeout_ms, err))
            return false;
        if (!consumer->message)
            break;
        consumer->silent_since_ms = 0;
        struct assignment *assigned = find_assignment(consumer, consumer->message);
        if (assigned && !consumer->message->err)
            take_record(consumer, assigned, item);
        else if (assigned && !take_error_event(consumer, assigned, item, err))
            return false;
    }
    return true;
}

bool consumer_next(struct consumer *consumer, int timeout_ms, const struct fetched **out, struct error *err)
{
    *out = NULL;
    struct topic_item item;
    do {
        if (!consumer_poll(consumer, timeout_ms, &item, err))
            return false;
    } while (item.kind == TOPIC_ITEM_POSITION);
    if (item.kind == TOPIC_ITEM_NOTHING)
        return true;
    const char *topic = rd_kafka_topic_name(consumer->assignments[consumer->latest].topic);
    if (item.kind == TOPIC_ITEM_LOST)
        return error_set(err, ERROR_STATE, "topic %s partition %" PRId32 " no longer has offset %" PRId64,
                         topic, item.origin.partition, item.origin.offset);
    consumer->fetched = (struct fetched){
        .topic = topic,
        .span = consumer->latest,
        .record = {.origin = item.origin,
                   .key = item.key,
                   .value = item.value,
                   .key_schema_id = consumer_header(consumer, "__key_schema_id"),
                   .value_schema_id = consumer_header(consumer, "__value_schema_id")},
    };
    *out = &consumer->fetched;
    return true;
}

bool consumer_caught_up(const struct consumer *consumer)
{
    for (size_t i = 0; i < consumer->count; i++)
        if (consumer->assignments[i].fetching && !consumer->assignments[i].caught_up)
            return false;
    return true;
}

bool consumer_stable_ends(struct consumer *consumer, struct span *spans, size_t count, struct error *err)
{
    return offsets_list(consumer->client, spans, count, RD_KAFKA_OFFSET_END, err);
}

struct bytes consumer_header(const struct consumer *consumer, const char *name)
{
    for (size_t i = consumer->headers.count; i-- > 0;)
        if (strcmp(consumer->headers.items[i].name, name) == 0)
            return consumer->headers.items[i].value;
    return (struct bytes){0};
}

bool consumer_done(const struct consumer *consumer)
{
    return !consumer->unfinished;
}

int64_t consumer_position(const struct consumer *consumer, size_t span)
{
    return consumer->assignments[span].position;
}

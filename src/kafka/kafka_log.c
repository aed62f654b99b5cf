#include "kafka/kafka_log.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/producer.h"

enum { POLL_SLICE_MS = 100, VISIBLE_WAIT_MS = 1000, VISIBLE_PAUSE_MS = 5 };

struct kafka_log {
    struct topic_log log;
    struct kafka_log_options options;

    struct consumer *consumer;
    char *topic;
    struct span *spans; /* being read; each `start` is the next offset to read */
    size_t span_count;
    bool assigned;
    bool caught_up; /* when it last had a consumer */

    struct producer *producer;
    size_t limit_bytes; /* the least of any topic so far */
    bool in_transaction;

    int64_t *edges;
    struct written_offset *written;
    size_t written_count, written_capacity;
};

static bool ask_edges(struct topic_log *log, const char *topic, enum offset_edge edge,
                      struct partition_offsets *out, struct error *err)
{
    struct kafka_log *kafka_log = (struct kafka_log *)log;
    struct cluster *cluster = kafka_log->options.cluster;
    int32_t partitions;
    if (!topic_partitions(cluster, topic, &partitions, err))
        return false;
    size_t count = (size_t)partitions;
    struct span *spans = memory_new(count + 1, sizeof *spans);
    for (int32_t i = 0; i < partitions; i++)
        spans[i] = (struct span){.topic = topic, .partition = i};
    bool ok = edge == EDGE_START ? topic_starts(cluster, spans, count, err)
              : edge == EDGE_END ? topic_ends(cluster, spans, count, err)
                                 : consumer_stable_ends(kafka_log->consumer, spans, count, err);
    kafka_log->edges = memory_resize(kafka_log->edges, count + 1, sizeof *kafka_log->edges);
    for (size_t i = 0; i < count; i++)
        kafka_log->edges[i] = edge == EDGE_START ? spans[i].start : spans[i].end;
    *out = (struct partition_offsets){kafka_log->edges, count};
    free(spans);
    return ok || error_wrap(err, "topic %s", topic);
}

static void stop_fetching(struct kafka_log *kafka_log)
{
    if (!kafka_log->assigned)
        return;
    for (size_t i = 0; i < kafka_log->span_count; i++)
        kafka_log->spans[i].start = consumer_position(kafka_log->consumer, i);
    kafka_log->caught_up = consumer_caught_up(kafka_log->consumer);
    kafka_log->assigned = false;
    struct error never;
    consumer_assign(kafka_log->consumer, NULL, 0, &never);
}

static bool start_reading(struct topic_log *log, const char *topic, struct partition_offsets from,
                          struct error *err)
{
    (void)err;
    struct kafka_log *kafka_log = (struct kafka_log *)log;
    stop_fetching(kafka_log);
    free(kafka_log->topic);
    kafka_log->topic = memory_string(topic);
    kafka_log->spans = memory_resize(kafka_log->spans, from.count + 1, sizeof *kafka_log->spans);
    kafka_log->span_count = 0;
    kafka_log->caught_up = false;
    for (size_t i = 0; i < from.count; i++)
        if (from.items[i] != OFFSET_UNREAD)
            kafka_log->spans[kafka_log->span_count++] =
                (struct span){kafka_log->topic, (int32_t)i, from.items[i], SPAN_ENDLESS};
    return true;
}

/* After catching up, assign the partitions again only if the caller will wait or they have new records. */
static bool resume_fetching(struct kafka_log *kafka_log, int64_t wait_ms, struct error *err)
{
    if (kafka_log->caught_up && !wait_ms) {
        bool ok = topic_ends(kafka_log->options.cluster, kafka_log->spans, kafka_log->span_count, err);
        for (size_t i = 0; i < kafka_log->span_count; i++) {
            kafka_log->caught_up &= kafka_log->spans[i].end == kafka_log->spans[i].start;
            kafka_log->spans[i].end = SPAN_ENDLESS;
        }
        if (!ok || kafka_log->caught_up)
            return ok;
    }
    kafka_log->assigned = consumer_assign(kafka_log->consumer, kafka_log->spans, kafka_log->span_count, err);
    if (!kafka_log->assigned) {
        struct error never;
        consumer_assign(kafka_log->consumer, NULL, 0, &never);
    }
    return kafka_log->assigned;
}

static bool poll_item(struct topic_log *log, int64_t wait_ms, struct topic_item *item, struct error *err)
{
    struct kafka_log *kafka_log = (struct kafka_log *)log;
    item->kind = TOPIC_ITEM_NOTHING;
    if (!kafka_log->assigned && kafka_log->span_count && !resume_fetching(kafka_log, wait_ms, err))
        return false;
    if (!kafka_log->assigned || consumer_done(kafka_log->consumer))
        return stop_sleep(wait_ms, err);
    if (!consumer_poll(kafka_log->consumer, (int)MIN_OF(wait_ms, INT32_MAX), item, err))
        return false;
    while (item->kind == TOPIC_ITEM_NOTHING && !consumer_caught_up(kafka_log->consumer))
        if (!consumer_poll(kafka_log->consumer, POLL_SLICE_MS, item, err))
            return false;
    return true;
}

static bool prepare(struct topic_log *log, const char *topic, enum topic_kind kind, size_t *limit_bytes,
                    struct error *err)
{
    struct kafka_log *kafka_log = (struct kafka_log *)log;
    bool output = kind == TOPIC_KIND_EVENTS || kind == TOPIC_KIND_PLAIN;
    struct topic_request request = {
        .topic = topic,
        .role = kind == TOPIC_KIND_EVENTS  ? TOPIC_CHANGES
                : kind == TOPIC_KIND_STATE ? TOPIC_STATE
                                           : TOPIC_PLAIN,
        .partitions = output ? kafka_log->options.partitions : 1,
        .create = kafka_log->options.create_topics && kind != TOPIC_KIND_STATE,
    };
    struct topic_info info;
    if (!topic_ensure(kafka_log->options.cluster, &request, &info, err))
        return false;
    if (kind == TOPIC_KIND_PLAIN && info.compacts) {
        error_put(err, ERROR_USAGE, "the topic %s is compacted, and would refuse records with no key", topic);
        return error_hint(err, "name another topic, or set cleanup.policy=delete on it");
    }
    *limit_bytes = info.limit_bytes;
    kafka_log->limit_bytes = MIN_OF(kafka_log->limit_bytes, info.limit_bytes);
    if (kafka_log->producer)
        producer_limit(kafka_log->producer, info.limit_bytes);
    return true;
}

static void close_producer(struct topic_log *log)
{
    struct kafka_log *kafka_log = (struct kafka_log *)log;
    producer_close(kafka_log->producer);
    kafka_log->producer = NULL;
    kafka_log->in_transaction = false;
}

static bool fence(struct topic_log *log, struct error *err)
{
    struct kafka_log *kafka_log = (struct kafka_log *)log;
    close_producer(log);
    struct producer_options options = {kafka_log->options.producer_bytes, kafka_log->limit_bytes,
                                       kafka_log->options.transactional_id};
    return producer_open(kafka_log->options.cluster, &options, &kafka_log->producer, err);
}

static bool send_message(struct topic_log *log, const struct message *message, int32_t partition,
                         struct error *err)
{
    struct kafka_log *kafka_log = (struct kafka_log *)log;
    if (!kafka_log->in_transaction && !producer_begin(kafka_log->producer, err))
        return false;
    kafka_log->in_transaction = true;
    return producer_send(kafka_log->producer, message,
                         partition == SEND_BY_KEY ? PARTITION_BY_KEY : partition, 0, err);
}

static bool flush(struct topic_log *log, struct error *err)
{
    struct kafka_log *kafka_log = (struct kafka_log *)log;
    return producer_flush(kafka_log->producer, err);
}

static bool commit(struct topic_log *log, struct error *err)
{
    struct kafka_log *kafka_log = (struct kafka_log *)log;
    bool replace = false;
    if (kafka_log->in_transaction && !producer_commit(kafka_log->producer, &replace, err))
        return false;
    kafka_log->in_transaction = false;
    return !replace ||
           error_set(err, ERROR_RETRY, "a commit had to be repeated, so the producer is replaced");
}

static void note_written(void *context, const char *topic, int32_t partition, int64_t end, bool went_back)
{
    struct kafka_log *kafka_log = context;
    kafka_log->written = memory_grow(kafka_log->written, &kafka_log->written_capacity,
                                     kafka_log->written_count + 1, sizeof *kafka_log->written);
    kafka_log->written[kafka_log->written_count++] =
        (struct written_offset){topic, partition, end, went_back};
}

static const struct written_offset *list_written(struct topic_log *log, size_t *count)
{
    struct kafka_log *kafka_log = (struct kafka_log *)log;
    kafka_log->written_count = 0;
    if (kafka_log->producer)
        producer_ends(kafka_log->producer, note_written, kafka_log);
    *count = kafka_log->written_count;
    return kafka_log->written;
}

static int64_t wall_ms(struct topic_log *log)
{
    (void)log;
    return clock_wall_ms();
}

static int64_t steady_ms(struct topic_log *log)
{
    (void)log;
    return clock_steady_ms();
}

struct kafka_log *kafka_log_new(const struct kafka_log_options *options)
{
    struct kafka_log *kafka_log = memory_new(1, sizeof *kafka_log);
    kafka_log->log = (struct topic_log){
        .block_limit_ms = options->block_limit_ms,
        .edges = ask_edges,
        .read = start_reading,
        .poll = poll_item,
        .prepare = prepare,
        .fence = fence,
        .send = send_message,
        .flush = flush,
        .commit = commit,
        .abort = close_producer,
        .written = list_written,
        .partition_of = producer_partition_of,
        .wall_ms = wall_ms,
        .steady_ms = steady_ms,
    };
    kafka_log->options = *options;
    kafka_log->options.transactional_id = memory_string(options->transactional_id);
    kafka_log->limit_bytes = SIZE_MAX;
    return kafka_log;
}

void kafka_log_free(struct kafka_log *kafka_log)
{
    if (!kafka_log)
        return;
    stop_fetching(kafka_log);
    close_producer(&kafka_log->log);
    free((char *)kafka_log->options.transactional_id);
    free(kafka_log->topic);
    free(kafka_log->spans);
    free(kafka_log->edges);
    free(kafka_log->written);
    free(kafka_log);
}

struct topic_log *kafka_log_log(struct kafka_log *kafka_log)
{
    return &kafka_log->log;
}

void kafka_log_await_visible(struct kafka_log *kafka_log)
{
    size_t count, visible = 0;
    const struct written_offset *written = list_written(&kafka_log->log, &count);
    struct span *spans = memory_new(count + 1, sizeof *spans);
    for (size_t i = 0; i < count; i++)
        spans[i] = (struct span){.topic = written[i].topic, .partition = written[i].partition};
    int64_t end_ms = clock_steady_ms() + VISIBLE_WAIT_MS;
    struct error ignored;
    while (count && consumer_stable_ends(kafka_log->consumer, spans, count, &ignored)) {
        while (visible < count && spans[visible].end >= written[visible].end)
            visible++;
        if (visible == count || clock_steady_ms() >= end_ms || !stop_sleep(VISIBLE_PAUSE_MS, &ignored))
            break;
    }
    free(spans);
}

void kafka_log_lend(struct kafka_log *kafka_log, struct consumer *consumer)
{
    if (consumer != kafka_log->consumer)
        stop_fetching(kafka_log);
    kafka_log->consumer = consumer;
}

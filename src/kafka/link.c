#include "kafka/link.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/producer.h"

enum { POLL_SLICE_MS = 100, VISIBLE_WAIT_MS = 1000, VISIBLE_PAUSE_MS = 5 };

struct link {
    struct log log;
    struct link_options options;

    struct consumer *consumer;
    char *topic;
    struct span *spans; /* of the reading; each starts where it would go on */
    size_t span_count;
    bool assigned;
    bool caught_up; /* when the last loan ended */

    struct producer *producer;
    size_t limit_bytes; /* the least of any topic so far */
    bool in_transaction;

    int64_t *edges;
    struct log_written *written;
    size_t written_count, written_capacity;
};

static bool ask_edges(struct log *log, const char *topic, enum log_edge edge, struct log_offsets *out,
                      struct error *err)
{
    struct link *link = (struct link *)log;
    struct cluster *cluster = link->options.cluster;
    int32_t partitions;
    if (!topic_partitions(cluster, topic, &partitions, err))
        return false;
    size_t count = (size_t)partitions;
    struct span *spans = memory_new(count + 1, sizeof *spans);
    for (int32_t i = 0; i < partitions; i++)
        spans[i] = (struct span){.topic = topic, .partition = i};
    bool ok = edge == LOG_START ? topic_starts(cluster, spans, count, err)
              : edge == LOG_END ? topic_ends(cluster, spans, count, err)
                                : consumer_stable_ends(link->consumer, spans, count, err);
    link->edges = memory_resize(link->edges, count + 1, sizeof *link->edges);
    for (size_t i = 0; i < count; i++)
        link->edges[i] = edge == LOG_START ? spans[i].start : spans[i].end;
    *out = (struct log_offsets){link->edges, count};
    free(spans);
    return ok || error_wrap(err, "topic %s", topic);
}

static void stop_fetching(struct link *link)
{
    if (!link->assigned)
        return;
    for (size_t i = 0; i < link->span_count; i++)
        link->spans[i].start = consumer_position(link->consumer, i);
    link->caught_up = consumer_caught_up(link->consumer);
    link->assigned = false;
    struct error never;
    consumer_assign(link->consumer, NULL, 0, &never);
}

static bool start_reading(struct log *log, const char *topic, struct log_offsets from, struct error *err)
{
    (void)err;
    struct link *link = (struct link *)log;
    stop_fetching(link);
    free(link->topic);
    link->topic = memory_string(topic);
    link->spans = memory_resize(link->spans, from.count + 1, sizeof *link->spans);
    link->span_count = 0;
    link->caught_up = false;
    for (size_t i = 0; i < from.count; i++)
        if (from.items[i] != LOG_UNREAD)
            link->spans[link->span_count++] =
                (struct span){link->topic, (int32_t)i, from.items[i], SPAN_ENDLESS};
    return true;
}

/* A reading that had caught up fetches again only if it may wait, or if there is more. */
static bool resume_fetching(struct link *link, int64_t wait_ms, struct error *err)
{
    if (link->caught_up && !wait_ms) {
        bool ok = topic_ends(link->options.cluster, link->spans, link->span_count, err);
        for (size_t i = 0; i < link->span_count; i++) {
            link->caught_up &= link->spans[i].end == link->spans[i].start;
            link->spans[i].end = SPAN_ENDLESS;
        }
        if (!ok || link->caught_up)
            return ok;
    }
    link->assigned = consumer_assign(link->consumer, link->spans, link->span_count, err);
    if (!link->assigned) {
        struct error never;
        consumer_assign(link->consumer, NULL, 0, &never);
    }
    return link->assigned;
}

static bool poll_item(struct log *log, int64_t wait_ms, struct log_item *item, struct error *err)
{
    struct link *link = (struct link *)log;
    item->kind = LOG_NOTHING;
    if (!link->assigned && link->span_count && !resume_fetching(link, wait_ms, err))
        return false;
    if (!link->assigned || consumer_done(link->consumer))
        return stop_sleep(wait_ms, err);
    if (!consumer_poll(link->consumer, (int)MIN_OF(wait_ms, INT32_MAX), item, err))
        return false;
    while (item->kind == LOG_NOTHING && !consumer_caught_up(link->consumer))
        if (!consumer_poll(link->consumer, POLL_SLICE_MS, item, err))
            return false;
    return true;
}

static bool prepare(struct log *log, const char *topic, enum log_topic kind, size_t *limit_bytes,
                    struct error *err)
{
    struct link *link = (struct link *)log;
    bool output = kind == LOG_TOPIC_EVENTS || kind == LOG_TOPIC_PLAIN;
    struct topic_request request = {
        .topic = topic,
        .role = kind == LOG_TOPIC_EVENTS  ? TOPIC_CHANGES
                : kind == LOG_TOPIC_STATE ? TOPIC_STATE
                                          : TOPIC_PLAIN,
        .partitions = output ? link->options.partitions : 1,
        .create = link->options.create_topics && kind != LOG_TOPIC_STATE,
    };
    struct topic_info info;
    if (!topic_ensure(link->options.cluster, &request, &info, err))
        return false;
    if (kind == LOG_TOPIC_PLAIN && info.compacts) {
        error_put(err, ERROR_USAGE, "the topic %s is compacted, and would refuse records with no key", topic);
        return error_hint(err, "name another topic, or set cleanup.policy=delete on it");
    }
    *limit_bytes = info.limit_bytes;
    link->limit_bytes = MIN_OF(link->limit_bytes, info.limit_bytes);
    if (link->producer)
        producer_limit(link->producer, info.limit_bytes);
    return true;
}

static void close_producer(struct log *log)
{
    struct link *link = (struct link *)log;
    producer_close(link->producer);
    link->producer = NULL;
    link->in_transaction = false;
}

static bool fence(struct log *log, struct error *err)
{
    struct link *link = (struct link *)log;
    close_producer(log);
    struct producer_options options = {link->options.producer_bytes, link->limit_bytes,
                                       link->options.transactional_id};
    return producer_open(link->options.cluster, &options, &link->producer, err);
}

static bool send_message(struct log *log, const struct message *message, int32_t partition, struct error *err)
{
    struct link *link = (struct link *)log;
    if (!link->in_transaction && !producer_begin(link->producer, err))
        return false;
    link->in_transaction = true;
    return producer_send(link->producer, message, partition == LOG_BY_KEY ? PARTITION_BY_KEY : partition, 0,
                         err);
}

static bool flush(struct log *log, struct error *err)
{
    return producer_flush(((struct link *)log)->producer, err);
}

static bool commit(struct log *log, struct error *err)
{
    struct link *link = (struct link *)log;
    bool replace = false;
    if (link->in_transaction && !producer_commit(link->producer, &replace, err))
        return false;
    link->in_transaction = false;
    return !replace ||
           error_set(err, ERROR_RETRY, "a commit had to be repeated, so the producer is replaced");
}

static void note_written(void *context, const char *topic, int32_t partition, int64_t end, bool went_back)
{
    struct link *link = context;
    link->written =
        memory_grow(link->written, &link->written_capacity, link->written_count + 1, sizeof *link->written);
    link->written[link->written_count++] = (struct log_written){topic, partition, end, went_back};
}

static const struct log_written *list_written(struct log *log, size_t *count)
{
    struct link *link = (struct link *)log;
    link->written_count = 0;
    if (link->producer)
        producer_ends(link->producer, note_written, link);
    *count = link->written_count;
    return link->written;
}

static int64_t wall_ms(struct log *log)
{
    (void)log;
    return clock_wall_ms();
}

static int64_t steady_ms(struct log *log)
{
    (void)log;
    return clock_steady_ms();
}

struct link *link_new(const struct link_options *options)
{
    struct link *link = memory_new(1, sizeof *link);
    link->log = (struct log){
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
    link->options = *options;
    link->options.transactional_id = memory_string(options->transactional_id);
    link->limit_bytes = SIZE_MAX;
    return link;
}

void link_free(struct link *link)
{
    if (!link)
        return;
    stop_fetching(link);
    producer_close(link->producer);
    free((char *)link->options.transactional_id);
    free(link->topic);
    free(link->spans);
    free(link->edges);
    free(link->written);
    free(link);
}

struct log *link_log(struct link *link)
{
    return &link->log;
}

void link_await_visible(struct link *link)
{
    size_t count, visible = 0;
    const struct log_written *written = list_written(&link->log, &count);
    struct span *spans = memory_new(count + 1, sizeof *spans);
    for (size_t i = 0; i < count; i++)
        spans[i] = (struct span){.topic = written[i].topic, .partition = written[i].partition};
    int64_t end_ms = clock_steady_ms() + VISIBLE_WAIT_MS;
    struct error ignored;
    while (count && consumer_stable_ends(link->consumer, spans, count, &ignored)) {
        while (visible < count && spans[visible].end >= written[visible].end)
            visible++;
        if (visible == count || clock_steady_ms() >= end_ms || !stop_sleep(VISIBLE_PAUSE_MS, &ignored))
            break;
    }
    free(spans);
}

void link_lend(struct link *link, struct consumer *consumer)
{
    if (consumer != link->consumer)
        stop_fetching(link);
    link->consumer = consumer;
}

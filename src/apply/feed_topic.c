#include "apply/feed_topic.h"

#include <inttypes.h>
#include <stdlib.h>

#include "apply/topic_check.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/consumer.h"
#include "kafka/lag_offsets.h"

enum {
    RECOUNT_MS = 30000, /* between looks for added partitions */
    RETRY_MS = 1000,
    PROBE_MEMORY_BYTES = 1024 * 1024,
};

struct partition_reading {
    bool paused;               /* since its last record */
    struct buffer deleted_key; /* of its last event, if that was a delete */
};

struct follower {
    struct applier *applier;
    struct event_reader *reader;
    const struct feed_topic *options;
    struct consumer *consumer;
    struct consumer *probe; /* for the records before the position */
    struct lag_offsets *lag_offsets;
    struct span *spans;
    struct partition_reading *readings; /* by span */
    size_t span_count;
    bool checked; /* what needs checking only at the start */
    bool warned_of_tombstone;
    int64_t counted_ms, committed_ms;
    int64_t failing_since_ms; /* or 0 */
};

/* Succeeds after a pause if *err is worth another try. */
static bool pause_to_retry(struct follower *follower, int64_t retry_limit_ms, struct error *err)
{
    if (err->kind != ERROR_RETRY)
        return false;
    if (!follower->failing_since_ms) {
        follower->failing_since_ms = clock_steady_ms();
        if (!follower->options->once || retry_limit_ms)
            log_warning("waiting: %s", err->message);
    }
    if (follower->options->once && clock_steady_ms() - follower->failing_since_ms >= retry_limit_ms)
        return false;
    return stop_sleep(RETRY_MS, err);
}

/* The earliest time of the partitions' first events. */
static bool find_first_time(struct follower *follower, size_t count, int64_t *ts_ms, struct error *err)
{
    *ts_ms = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct fetched *fetched = NULL;
        const struct change *change = NULL;
        if (!topic_check_fetch(follower->probe, follower->spans[i], &fetched, err) ||
            (fetched && !event_reader_record(follower->reader, &fetched->record, NULL, &change, err)))
            return false;
        if (fetched)
            *ts_ms = MIN_OF(*ts_ms, change ? change->ts_ms : 0);
    }
    *ts_ms = *ts_ms == INT64_MAX ? 0 : *ts_ms;
    return consumer_assign(follower->probe, NULL, 0, err);
}

/* A position of format 1 remembers no record. But Kafka deletes a group's offsets with their topic, so if
 * the lag group has the same ones, the topic is the same. */
static bool check_old_offsets(struct follower *follower, size_t count, struct error *err)
{
    const char *topic = follower->options->topic;
    bool proven = true;
    for (size_t i = 0; proven && i < count; i++) {
        int32_t partition = follower->spans[i].partition;
        struct partition_offset position = offsets_get(applier_offsets(follower->applier), (size_t)partition);
        proven = position.last.known || position.next <= follower->spans[i].start ||
                 lag_offsets_get(follower->lag_offsets, topic, partition) == position.next;
    }
    if (proven)
        return true;
    bool rewound = false;
    int64_t first_ts_ms = 0;
    if (!find_first_time(follower, count, &first_ts_ms, err) ||
        !applier_rewind(follower->applier, first_ts_ms, &rewound, err))
        return false;
    log_warning("an earlier release stored the position in %s, and nothing shows that the topic is still the "
                "same; %s",
                topic,
                rewound ? "it is read again from its start"
                        : "if it has been made again, drop the table and reset --resync the stream");
    return true;
}

static bool check_offsets(struct follower *follower, size_t count, struct error *err)
{
    const struct offsets *offsets = applier_offsets(follower->applier);
    bool ok = topic_check_offsets(follower->probe, follower->spans, count, offsets, err);
    if (!ok || follower->checked)
        return ok;

    /* A pattern loses its position when one of its tables is dropped, and the others keep theirs. */
    bool lost = !offsets->count;
    for (size_t i = 0; ok && lost && (offsets = applier_target_offsets(follower->applier, i)); i++)
        ok = topic_check_offsets(follower->probe, follower->spans, count, offsets, err);
    follower->checked = ok && check_old_offsets(follower, count, err);
    return follower->checked;
}

static void drop_spans(struct follower *follower)
{
    for (size_t i = 0; i < follower->span_count; i++)
        buffer_free(&follower->readings[i].deleted_key);
    free(follower->readings);
    free(follower->spans);
    follower->readings = NULL;
    follower->spans = NULL;
    follower->span_count = 0;
}

/* Call it when each span starts at what is committed. */
static void note_position(const struct follower *follower)
{
    struct apply_stats *stats = follower->options->stats;
    int64_t sum = 0;
    if (!stats)
        return;
    for (size_t i = 0; i < follower->span_count; i++)
        sum += follower->spans[i].start;
    stats->committed = sum;
    stats->partitions = (int32_t)follower->span_count;
}

static bool assign(struct follower *follower, struct error *err)
{
    const struct feed_topic *options = follower->options;
    size_t count = 0;
    drop_spans(follower);
    if (!topic_spans(options->cluster, options->topic, &follower->spans, &count, err))
        return false;
    if (!count) {
        error_put(err, options->once ? ERROR_USAGE : ERROR_RETRY, "there is no topic %s", options->topic);
        return error_hint(err, "--topic is the topic of changes, by default STREAM.changes");
    }
    if (!check_offsets(follower, count, err))
        return false;
    for (struct span *span = follower->spans; span < follower->spans + count; span++) {
        int64_t next = offsets_get(applier_offsets(follower->applier), (size_t)span->partition).next;
        span->start = next ? next : span->start;
        span->end = options->once ? span->end : SPAN_ENDLESS;
    }
    if (!consumer_assign(follower->consumer, follower->spans, count, err))
        return false;
    follower->readings = memory_new(count, sizeof *follower->readings);
    follower->span_count = count;
    note_position(follower);
    follower->counted_ms = clock_steady_ms();
    follower->failing_since_ms = 0;
    return true;
}

static bool flush(struct follower *follower, enum applier_input how, struct error *err)
{
    bool moved = false;
    for (size_t i = 0; i < follower->span_count; i++) {
        struct span *span = &follower->spans[i];
        moved = moved || consumer_position(follower->consumer, i) != span->start;
        span->start = consumer_position(follower->consumer, i);
        follower->readings[i].paused = true;
        applier_advance(follower->applier, (size_t)span->partition, span->start);
    }
    if (!applier_flush(follower->applier, how, err))
        return false;
    note_position(follower);
    if (moved)
        lag_offsets_set(follower->lag_offsets, follower->spans, follower->span_count);
    follower->committed_ms = clock_steady_ms();
    if (follower->options->once || follower->committed_ms - follower->counted_ms < RECOUNT_MS)
        return true;

    int32_t partitions = 0;
    follower->counted_ms = follower->committed_ms;
    if (!topic_partitions(follower->options->cluster, follower->options->topic, &partitions, err))
        return pause_to_retry(follower, 0, err);
    if ((size_t)partitions != follower->span_count)
        drop_spans(follower);
    return true;
}

/* If the topic is deleted and made again, the consumer goes on at its old offset with no error. That takes
 * time, so the position is checked after each pause. */
static bool check_after_pause(struct follower *follower, const struct fetched *fetched, struct error *err)
{
    struct partition_reading *reading = &follower->readings[fetched->span];
    if (!reading->paused)
        return true;
    struct span span = follower->spans[fetched->span];
    struct partition_offset position =
        offsets_get(applier_offsets(follower->applier), (size_t)span.partition);
    if (!topic_starts(follower->options->cluster, &span, 1, err) ||
        !topic_check_records(follower->probe, &span, position, err))
        return false;
    reading->paused = false;
    return true;
}

/* *change is NULL for a tombstone that has no key, or only repeats the delete before it. */
static bool read_change(struct follower *follower, const struct fetched *fetched,
                        const struct change **change, struct error *err)
{
    const struct record *record = &fetched->record;
    const struct consumer *consumer = follower->consumer;
    struct buffer *deleted_key = &follower->readings[fetched->span].deleted_key;
    if (record->value.data) {
        if (!event_reader_record(follower->reader, record, NULL, change, err))
            return false;
        buffer_set(deleted_key, (*change)->op == OP_DELETED ? record->key : (struct bytes){0});
        return true;
    }
    *change = NULL;
    if (!record->key.size || bytes_equal(record->key, buffer_bytes(deleted_key)))
        return true;
    const struct tombstone_headers headers = {
        consumer_header(consumer, HEADER_EVENT_STREAM), consumer_header(consumer, HEADER_EVENT_SNAPSHOT),
        consumer_header(consumer, HEADER_EVENT_SEQ), consumer_header(consumer, HEADER_EVENT_TIME)};
    if (headers.stream.size || !applier_needs_stream(follower->applier))
        return event_reader_tombstone(follower->reader, record, &headers, change, err);
    if (!follower->warned_of_tombstone)
        log_warning("%s partition %d offset %" PRId64
                    ": tombstones that name no stream are passed over, since "
                    "--table has {stream}; pass --stream if the topic has only one",
                    fetched->topic, record->origin.partition, record->origin.offset);
    follower->warned_of_tombstone = true;
    return true;
}

static bool take(struct follower *follower, const struct fetched *fetched, struct error *err)
{
    const struct change *change = NULL;
    while (!check_after_pause(follower, fetched, err) || !read_change(follower, fetched, &change, err))
        if (!pause_to_retry(follower, follower->options->retry_limit_ms, err))
            return feed_fail(follower->applier, err);
    follower->failing_since_ms = 0;
    if (change)
        return feed_add(follower->applier, follower->reader, change, &fetched->record, err);
    applier_skip(follower->applier, &fetched->record);
    return true;
}

static bool follow(struct follower *follower, struct error *err)
{
    follower->committed_ms = clock_steady_ms();
    while (stop_check(err)) {
        const struct fetched *fetched = NULL;
        if ((!follower->span_count && !assign(follower, err)) ||
            !consumer_next(follower->consumer, FEED_PAUSE_MS, &fetched, err)) {
            if (!pause_to_retry(follower, 0, err))
                return err->kind == ERROR_STATE && topic_check_hint(err);
            continue;
        }
        if (fetched && !take(follower, fetched, err))
            return false;
        if (consumer_done(follower->consumer))
            return flush(follower, APPLIER_END, err);
        if ((!fetched || clock_steady_ms() - follower->committed_ms > FEED_COMMIT_INTERVAL_MS) &&
            !flush(follower, APPLIER_PAUSE, err))
            return false;
    }
    return false;
}

bool feed_topic(struct applier *applier, struct event_reader *reader, const struct feed_topic *options,
                struct error *err)
{
    struct follower follower = {.applier = applier, .reader = reader, .options = options};
    struct consumer_options consumer = {.memory_bytes = options->memory_bytes, .follows = !options->once};
    struct consumer_options probe = {.memory_bytes = PROBE_MEMORY_BYTES};
    bool ok = consumer_open(options->cluster, &probe, &follower.probe, err) &&
              consumer_open(options->cluster, &consumer, &follower.consumer, err) &&
              lag_offsets_open(options->cluster, options->lag_group, &follower.lag_offsets, err) &&
              follow(&follower, err);
    lag_offsets_close(follower.lag_offsets);
    consumer_close(follower.consumer);
    consumer_close(follower.probe);
    drop_spans(&follower);
    return ok;
}

#include "apply/feed.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/bookmark.h"
#include "kafka/consumer.h"

enum {
    PAUSE_MS = 200,           /* of silence, before a commit */
    LONGEST_COMMIT_MS = 5000, /* between commits, while records trickle in */
    RECOUNT_MS = 30000,       /* between looks for added partitions */
    RETRY_MS = 1000,
};

/* Keeps *err unless the commit fails too. */
static bool commit_and_fail(struct applier *applier, struct error *err)
{
    struct error later;
    if (err->kind == ERROR_INPUT && !applier_commit(applier, &later))
        *err = later;
    return false;
}

/* A pipe that is empty for a moment is no reason for a small transaction. */
static bool await_input(struct applier *applier, struct event_reader *reader, int64_t *rested_ms,
                        struct error *err)
{
    if (!event_reader_would_wait(reader))
        return true;
    int64_t until_ms = MIN_OF(clock_steady_ms() + PAUSE_MS, *rested_ms + LONGEST_COMMIT_MS);
    while (clock_steady_ms() < until_ms) {
        if (!stop_sleep(1, err))
            return false;
        if (!event_reader_would_wait(reader))
            return true;
    }
    bool ok = applier_rest(applier, APPLIER_PAUSE, err);
    *rested_ms = clock_steady_ms();
    return ok;
}

static bool add(struct applier *applier, const struct event_reader *reader, const struct change *change,
                const struct origin *origin, struct error *err)
{
    if (applier_add(applier, change, origin, err))
        return true;
    if (err->kind == ERROR_INPUT)
        event_reader_place(reader, err);
    return commit_and_fail(applier, err);
}

bool feed_files(struct applier *applier, struct event_reader *reader, struct error *err)
{
    int64_t rested_ms = clock_steady_ms();
    while (stop_check(err) && await_input(applier, reader, &rested_ms, err)) {
        const struct change *change = NULL;
        if (!event_reader_next(reader, &change, err))
            return commit_and_fail(applier, err);
        if (!change)
            return applier_rest(applier, APPLIER_END, err);
        if (!add(applier, reader, change, NULL, err))
            return false;
    }
    return false;
}

struct follower {
    struct applier *applier;
    struct event_reader *reader;
    const struct feed_topic *options;
    struct consumer *consumer;
    struct bookmark *bookmark;
    struct span *spans;
    size_t span_count;
    int64_t counted_ms, committed_ms;
    int64_t trouble_since_ms; /* or 0 */
};

/* Succeeds after a pause if *err is worth another try. */
static bool bear(struct follower *follower, int64_t patience_ms, struct error *err)
{
    if (err->kind != ERROR_RETRY)
        return false;
    if (!follower->trouble_since_ms) {
        follower->trouble_since_ms = clock_steady_ms();
        if (!follower->options->once || patience_ms)
            log_warning("waiting: %s", err->message);
    }
    if (follower->options->once && clock_steady_ms() - follower->trouble_since_ms >= patience_ms)
        return false;
    return stop_sleep(RETRY_MS, err);
}

static bool check_position(const struct span *span, int64_t next, struct error *err)
{
    if (next > span->end)
        error_put(err, ERROR_STATE,
                  "%s partition %d ends at offset %" PRId64 ", but the table has had %" PRId64
                  ", so it is not the same topic",
                  span->topic, span->partition, span->end, next);
    else if (next && next < span->start)
        error_put(err, ERROR_STATE,
                  "%s partition %d no longer has the offsets %" PRId64 " to %" PRId64
                  ", which the table has not had",
                  span->topic, span->partition, next, span->start - 1);
    else
        return true;
    return error_hint(err, "drop the table, so that apply starts afresh, and reset --resync the stream");
}

static bool assign(struct follower *follower, struct error *err)
{
    const struct feed_topic *options = follower->options;
    size_t count = 0;
    free(follower->spans);
    follower->spans = NULL;
    follower->span_count = 0;
    if (!topic_spans(options->cluster, options->topic, &follower->spans, &count, err))
        return false;
    if (!count) {
        error_put(err, options->once ? ERROR_USAGE : ERROR_RETRY, "there is no topic %s", options->topic);
        return error_hint(err, "--topic is the topic of changes, by default STREAM.changes");
    }
    for (struct span *span = follower->spans; span < follower->spans + count; span++) {
        int64_t next = offsets_get(applier_offsets(follower->applier), (size_t)span->partition);
        if (!check_position(span, next, err))
            return false;
        span->start = next ? next : span->start;
        span->end = options->once ? span->end : SPAN_ENDLESS;
    }
    if (!consumer_assign(follower->consumer, follower->spans, count, err))
        return false;
    follower->span_count = count;
    follower->counted_ms = clock_steady_ms();
    follower->trouble_since_ms = 0;
    return true;
}

static bool rest(struct follower *follower, enum applier_rest how, struct error *err)
{
    bool moved = false;
    for (size_t i = 0; i < follower->span_count; i++) {
        struct span *span = &follower->spans[i];
        moved = moved || consumer_position(follower->consumer, i) != span->start;
        span->start = consumer_position(follower->consumer, i);
        applier_advance(follower->applier, (size_t)span->partition, span->start);
    }
    if (!applier_rest(follower->applier, how, err))
        return false;
    if (moved)
        bookmark_set(follower->bookmark, follower->spans, follower->span_count);
    follower->committed_ms = clock_steady_ms();
    if (follower->options->once || follower->committed_ms - follower->counted_ms < RECOUNT_MS)
        return true;

    int32_t partitions = 0;
    follower->counted_ms = follower->committed_ms;
    if (!topic_partitions(follower->options->cluster, follower->options->topic, &partitions, err))
        return bear(follower, 0, err);
    if ((size_t)partitions > follower->span_count)
        follower->span_count = 0;
    return true;
}

static bool take(struct follower *follower, const struct record *record, struct error *err)
{
    const struct change *change = NULL;
    while (!event_reader_record(follower->reader, record, NULL, &change, err))
        if (!bear(follower, follower->options->patience_ms, err))
            return commit_and_fail(follower->applier, err);
    follower->trouble_since_ms = 0;
    return !change || add(follower->applier, follower->reader, change, &record->origin, err);
}

static bool follow(struct follower *follower, struct error *err)
{
    follower->committed_ms = clock_steady_ms();
    while (stop_check(err)) {
        const struct fetched *fetched = NULL;
        if ((!follower->span_count && !assign(follower, err)) ||
            !consumer_next(follower->consumer, PAUSE_MS, &fetched, err)) {
            if (!bear(follower, 0, err))
                return false;
            continue;
        }
        if (fetched && !take(follower, &fetched->record, err))
            return false;
        if (consumer_done(follower->consumer))
            return rest(follower, APPLIER_END, err);
        if ((!fetched || clock_steady_ms() - follower->committed_ms > LONGEST_COMMIT_MS) &&
            !rest(follower, APPLIER_PAUSE, err))
            return false;
    }
    return false;
}

bool feed_topic(struct applier *applier, struct event_reader *reader, const struct feed_topic *options,
                struct error *err)
{
    struct follower follower = {.applier = applier, .reader = reader, .options = options};
    struct consumer_options consumer = {.memory_bytes = options->memory_bytes, .follows = !options->once};
    bool ok = consumer_open(options->cluster, &consumer, &follower.consumer, err) &&
              bookmark_open(options->cluster, options->lag_group, &follower.bookmark, err) &&
              follow(&follower, err);
    bookmark_close(follower.bookmark);
    consumer_close(follower.consumer);
    free(follower.spans);
    return ok;
}

#include "apply/topic_check.h"

#include <inttypes.h>

#include "base/stop.h"

bool topic_check_hint(struct error *err)
{
    return error_hint(err,
                      "drop the table, so that apply starts afresh, and reset --resync the stream; or, if "
                      "the table had every lost event, delete its rows from snapcdc_positions");
}

bool topic_check_fetch(struct consumer *consumer, struct span span, const struct fetched **out,
                       struct error *err)
{
    *out = NULL;
    bool ok = consumer_assign(consumer, &span, 1, err);
    while (ok && !*out && !consumer_done(consumer))
        ok = consumer_next(consumer, STOP_CHECK_MS, out, err);

    /* Retention has just moved the partition's start. */
    if (!ok && err->kind == ERROR_STATE)
        err->kind = ERROR_RETRY;
    return ok;
}

/* The first record from `start` up to `end`; *out is not `known` if there is none. */
static bool read_first(struct consumer *consumer, struct span span, int64_t start, int64_t end,
                       struct last_record *out, struct error *err)
{
    const struct fetched *fetched = NULL;
    if (!topic_check_fetch(consumer, (struct span){span.topic, span.partition, start, end}, &fetched, err))
        return false;
    *out = fetched ? offsets_describe(&fetched->record) : (struct last_record){0};
    return consumer_assign(consumer, NULL, 0, err);
}

bool topic_check_records(struct consumer *consumer, const struct span *span, struct partition_offset position,
                         struct error *err)
{
    const struct last_record *last = &position.last;
    struct last_record found = {0};
    if (!last->known || position.next <= span->start)
        return true;
    if (last->offset >= span->start &&
        !read_first(consumer, *span, last->offset, last->offset + 1, &found, err))
        return false;
    bool same = found.digest == last->digest;

    /* Compaction may have taken the record, or a new topic may have a transaction's marker in its place.
     * In a new topic, whatever lies before the position was written after that record. */
    if (!found.known) {
        if (!read_first(consumer, *span, span->start, position.next, &found, err))
            return false;
        same = !found.known || found.timestamp_ms <= last->timestamp_ms;
    }
    if (same)
        return true;
    error_put(err, ERROR_STATE,
              "%s partition %d has a record at offset %" PRId64
              " that is not the one the table has had, so it is not the same topic",
              span->topic, span->partition, found.offset);
    return topic_check_hint(err);
}

static bool check_range(const struct span *span, int64_t next, struct error *err)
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
    return topic_check_hint(err);
}

bool topic_check_offsets(struct consumer *consumer, const struct span *spans, size_t count,
                         const struct offsets *offsets, struct error *err)
{
    for (size_t partition = count; partition < offsets->count; partition++) {
        if (!offsets->items[partition].next)
            continue;
        error_put(err, ERROR_STATE,
                  "%s has no partition %zu, of which the table has had events, so it is not the same topic",
                  spans->topic, partition);
        return topic_check_hint(err);
    }
    for (const struct span *span = spans; span < spans + count; span++) {
        struct partition_offset position = offsets_get(offsets, (size_t)span->partition);
        if (!check_range(span, position.next, err) || !topic_check_records(consumer, span, position, err))
            return false;
    }
    return true;
}

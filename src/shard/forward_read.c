#include "shard/forward_read.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"

#define LIVE_BYTES MIB /* a snapshot that has buffered this much is collected while it arrives */

enum {
    UNFINISHED_LIMIT = 10000,
    OUTAGE_MS = 2000, /* a broker this slow to answer may have kept producers waiting too */
};

static bool move_to_starts(struct input_topic *topic, const int64_t *starts, struct error *err)
{
    for (size_t index = 0; index < topic->range.count; index++) {
        int32_t partition = input_topic_partition(topic, index);
        int64_t position = boundary_position(topic->boundary, partition), start = starts[partition];
        if (position >= start && position <= topic->ends[partition])
            continue;
        if (position >= start) {
            if (!input_topic_confirm(topic, err))
                return false;
            topic->anchors.newest[partition] = topic->anchors.confirmed[partition] = (struct anchor){0};
        }
        log_warning("%s partition %d: offset %" PRId64 " was %s before it was read; going on from %" PRId64,
                    topic->options->topic, partition, position,
                    position < start ? "removed by retention" : "truncated", start);
        boundary_skip_lost(topic->boundary, partition, start);
    }
    topic->positioned = false;
    return true;
}

/* Moves each position that is outside the log to the log's start. `ends` is fresh. */
static bool reset_lost_positions(struct input_topic *topic, struct error *err)
{
    int64_t *starts = memory_new(topic->partitions, sizeof *starts);
    bool ok = input_topic_offsets(topic, EDGE_START, starts, NULL, err) && move_to_starts(topic, starts, err);
    free(starts);
    return ok;
}

bool forward_read_begin_pass(struct input_topic *topic, bool *resized, struct error *err)
{
    struct topic_log *log = topic->log;
    int64_t steady_ms = log->steady_ms(log), wall_ms = log->wall_ms(log);
    bool truncated = false;

    *resized = false;
    if (!input_topic_offsets(topic, EDGE_END, topic->ends, resized, err))
        return false;
    if (*resized)
        return true;
    if (log->steady_ms(log) - steady_ms > OUTAGE_MS)
        boundary_reset_idle_time(topic->boundary);
    for (size_t index = 0; index < topic->range.count; index++) {
        int32_t partition = input_topic_partition(topic, index);
        truncated |= boundary_position(topic->boundary, partition) > topic->ends[partition];
    }
    if (truncated && !reset_lost_positions(topic, err))
        return false;
    boundary_begin_pass(topic->boundary, topic->ends, steady_ms, wall_ms);
    return true;
}

bool forward_read_resume(struct input_topic *topic, struct error *err)
{
    if (topic->positioned)
        return true;
    int64_t *from = memory_new(topic->partitions, sizeof *from);
    for (size_t i = 0; i < topic->partitions; i++)
        from[i] = OFFSET_UNREAD;
    for (size_t index = 0; index < topic->range.count; index++)
        from[input_topic_partition(topic, index)] =
            boundary_position(topic->boundary, input_topic_partition(topic, index));
    topic->positioned = true;
    bool ok = input_topic_seek(topic, from, err);
    free(from);
    return ok;
}

/* Ids that differ from row to row would make a snapshot of each, until memory ran out. */
static bool check_unfinished_limit(const struct input_topic *topic, struct error *err)
{
    size_t count, unfinished = 0;
    struct snapshot *const *pending = boundary_pending(topic->boundary, &count);

    if (topic->options->boundary.kind != BOUNDARY_COUNT || count % (UNFINISHED_LIMIT / 10))
        return true;
    for (size_t i = 0; i < count; i++)
        unfinished += !pending[i]->end_pass;
    if (unfinished < UNFINISHED_LIMIT)
        return true;
    error_put(err, ERROR_USAGE, "topic %s has %d unfinished snapshots, which is the limit",
              topic->options->topic, UNFINISHED_LIMIT);
    return error_hint(err, "every row of a snapshot needs the same id: check --snapshot-id, or mend the "
                           "producer and delete those records");
}

static bool buffer_record(struct input_topic *topic, struct snapshot *snapshot,
                          const struct record_info *info, struct batch *batch, struct read_progress *progress,
                          struct error *err)
{
    struct snapshot_buffer *buffered = snapshot->buffered;
    if (snapshot->repeat || (!snapshot->name && topic->options->boundary.kind == BOUNDARY_COUNT))
        return true;
    if (!buffered) {
        buffered = snapshot_buffer_start(&topic->pool, snapshot);
        buffered->dropped = snapshot->rows + snapshot->markers > MAX_OF(info->observation.packed_rows, 1U);
        if (!check_unfinished_limit(topic, err))
            return false;
    }
    if (!snapshot_buffer_add(buffered, info, batch, err))
        return false;
    if (!topic->pool.live && !topic->pool.tables &&
        (buffered->spilled || buffered->held_bytes > MIN_OF(LIVE_BYTES, topic->pool.limit_bytes / 2)))
        progress->ready = buffered;
    return true;
}

bool forward_read_item(struct input_topic *topic, const struct topic_item *item, struct batch *batch,
                       struct read_progress *progress, struct error *err)
{
    struct boundary *boundary = topic->boundary;
    bool was_in_pass = boundary_in_pass(boundary);
    struct record_info info;

    info.unread.size = 0;
    if (item->kind == TOPIC_ITEM_LOST) {
        progress->ended = true;
        return input_topic_offsets(topic, EDGE_END, topic->ends, NULL, err) &&
               reset_lost_positions(topic, err);
    }
    if (item->kind == TOPIC_ITEM_RECORD) {
        anchor_tracker_note(&topic->anchors, item, topic->ends[item->origin.partition]);
        topic->unconfirmed = true;
        do {
            if (!input_topic_classify(topic, item, &info, err))
                return false;
            struct snapshot *snapshot = info.ignored ? NULL : boundary_note(boundary, &info.observation);
            if (snapshot && !buffer_record(topic, snapshot, &info, batch, progress, err))
                return false;
        } while (info.unread.size);
        progress->received = true;
    }
    boundary_advance(boundary, item->origin.partition,
                     item->origin.offset + (item->kind == TOPIC_ITEM_RECORD));
    if (!boundary_in_pass(boundary) && (was_in_pass || boundary_wants_pass(boundary))) {
        progress->ended = progress->received = true;
        progress->ready = NULL; /* the pass's end may have released it */
    }
    return true;
}

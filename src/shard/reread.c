/* Collecting a complete snapshot, by a second reading if its rows were not kept. */
#include "shard/pump.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"

/* Narrows the second reading to what the log still has, and goes on with it. */
static bool seek_wanted(struct input_reader *reader, struct error *err)
{
    int64_t *starts = memory_new(reader->partitions, sizeof *starts);
    bool ok = input_reader_ask(reader, EDGE_START, starts, NULL, err) &&
              input_reader_ask(reader, EDGE_END, reader->ends, NULL, err);

    reader->lanes_left = 0;
    for (size_t i = 0; ok && i < reader->partitions; i++) {
        if (reader->from[i] != OFFSET_UNREAD)
            reader->from[i] = MAX_OF(reader->from[i], starts[i]);
        reader->until[i] = MIN_OF(reader->until[i], reader->ends[i]);
        if (reader->from[i] >= reader->until[i])
            reader->from[i] = OFFSET_UNREAD;
        reader->lanes_left += reader->from[i] != OFFSET_UNREAD;
    }
    free(starts);
    reader->scanning = false;
    reader->ended = !reader->lanes_left;
    return ok && input_reader_seek(reader, err);
}

static struct snapshot *find_wanted(struct input_reader *reader, const struct observation *observation)
{
    for (size_t tried = 0; tried < reader->wanted_count; tried++) {
        struct snapshot *snapshot = reader->wanted[reader->wanted_recent];
        if (snapshot_has(snapshot, observation->name, &observation->origin))
            return snapshot;
        reader->wanted_recent = (reader->wanted_recent + 1) % reader->wanted_count;
    }
    return NULL;
}

bool reread_item(struct input_reader *reader, const struct topic_item *item, struct batch *batch,
                 struct error *err)
{
    int64_t *from = &reader->from[item->origin.partition], until = reader->until[item->origin.partition];
    struct record_info info;

    if (*from == OFFSET_UNREAD)
        return true;
    if (item->kind == POLLED_LOST)
        return seek_wanted(reader, err);
    if (item->origin.offset < *from)
        return true;
    if (item->kind == POLLED_RECORD && item->origin.offset < until) {
        if (!input_reader_classify(reader, item, &info, err))
            return false;
        struct snapshot *snapshot = info.ignored ? NULL : find_wanted(reader, &info.observation);
        if (snapshot && !snapshot_buffer_add(snapshot->buffered, &info, batch, err))
            return false;
    }
    *from = item->origin.offset + (item->kind == POLLED_RECORD);
    if (*from >= until) {
        *from = OFFSET_UNREAD;
        reader->ended = --reader->lanes_left == 0;
    }
    return true;
}

static void want(struct input_reader *reader, struct snapshot *snapshot)
{
    reader->wanted[reader->wanted_count++] = snapshot;
    snapshot_buffer_start(&reader->pool, snapshot);
    for (size_t lane = 0; lane < reader->lanes.count; lane++) {
        const struct part *part = &snapshot->parts[lane];
        int32_t partition = input_reader_partition_at(reader, lane);
        if (!part->end)
            continue;
        if (reader->from[partition] == OFFSET_UNREAD || part->first < reader->from[partition])
            reader->from[partition] = part->first;
        reader->until[partition] = MAX_OF(reader->until[partition], part->end);
    }
}

/* A buffer pool that is full of later snapshots would leave no room to read ahead, and each would need a
 * seek. */
static void drop_latest(struct input_reader *reader, const struct snapshot *first)
{
    size_t count;
    struct snapshot *const *pending = boundary_pending(reader->boundary, &count);

    while (count-- > 0 && pending[count] != first && reader->pool.used_bytes > reader->pool.limit_bytes / 2) {
        struct snapshot_buffer *buffered = pending[count]->buffered;
        if (buffered && buffered->held_bytes && buffered != reader->pool.live)
            snapshot_buffer_drop(buffered);
    }
}

/* The snapshots that come next are stashed on the way, so that a backlog of small ones takes few seeks. */
static void want_successors(struct input_reader *reader, const struct snapshot *first)
{
    size_t count, at = 0, planned_bytes = reader->pool.used_bytes;
    struct snapshot *const *pending = boundary_pending(reader->boundary, &count);

    while (at < count && pending[at] != first)
        at++;
    while (++at < count && reader->wanted_count < READ_AHEAD_SNAPSHOTS) {
        const struct snapshot_buffer *buffered = pending[at]->buffered;
        if (!buffered || !buffered->dropped || buffered->failure || pending[at]->flaw)
            continue;
        planned_bytes += 2 * buffered->seen_bytes;
        if (planned_bytes > reader->pool.limit_bytes)
            break;
        want(reader, pending[at]);
    }
}

static bool reread(struct input_reader *reader, struct snapshot *snapshot, struct error *err)
{
    for (size_t i = 0; i < reader->partitions; i++) {
        reader->from[i] = OFFSET_UNREAD;
        reader->until[i] = 0;
    }
    reader->wanted_recent = 0;
    drop_latest(reader, snapshot);
    want(reader, snapshot);
    want_successors(reader, snapshot);
    bool ok = pump_make_live(reader, snapshot->buffered, err) && seek_wanted(reader, err) &&
              pump_run(reader, err) &&
              reader->log->read(reader->log, reader->options->topic, (struct partition_offsets){0}, err);
    reader->wanted_count = 0;
    return ok;
}

static bool drain(struct input_reader *reader, struct snapshot_buffer *buffered, struct error *err)
{
    reader->ended = true;
    return pump_make_live(reader, buffered, err) && pump_run(reader, err);
}

static bool collect(struct input_reader *reader, struct snapshot *snapshot, struct collected *out,
                    struct error *err)
{
    struct snapshot_buffer *buffered = snapshot->buffered;
    if (!buffered || (buffered->dropped && !buffered->failure)) {
        if (!reread(reader, snapshot, err))
            return false;
    } else if (!buffered->failure && !drain(reader, buffered, err)) {
        return false;
    }
    buffered = snapshot->buffered;
    out->gone = buffered->rows != snapshot->rows;
    if (out->gone) {
        error_put(err, ERROR_INPUT, "only %" PRIu64 " of its %" PRIu64 " records are still in topic %s",
                  buffered->rows, snapshot->rows, reader->options->topic);
        return error_hint(err, "keep the topic's records for longer, and do not compact it");
    }
    if (buffered->failure) {
        *err = *buffered->failure;
        return false;
    }
    out->ts_ms = buffered->has_as_of ? buffered->as_of_ms : snapshot->first_ms;
    if (!snapshot_buffer_declare(buffered, reader->collector, err))
        return false;
    out->collector = reader->collector;
    reader->collector = NULL;
    return true;
}

bool input_reader_collect(struct input_reader *reader, struct snapshot *snapshot, struct collected *out,
                          struct error *err)
{
    *out = (struct collected){0};
    bool ok = collect(reader, snapshot, out, err);
    if (snapshot->buffered)
        snapshot_buffer_release(snapshot->buffered);
    snapshot->buffered = NULL;
    pump_reap(reader);
    return ok;
}

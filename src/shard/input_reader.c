/* The scan: forward through the input, round by round. */
#include "shard/pump.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"

#define LIVE_BYTES MIB           /* a snapshot with this much stashed goes live */
#define PARKED_BYTES (256 * KIB) /* the buffer pool that a parked shard may keep */

enum {
    UNFINISHED_LIMIT = 10000,
    OUTAGE_MS = 2000, /* a broker this slow to answer may have kept producers waiting too */
};

bool input_reader_ask(struct input_reader *reader, enum offset_edge edge, int64_t *out, bool *resized,
                      struct error *err)
{
    struct partition_offsets edges;
    if (!reader->log->edges(reader->log, reader->options->topic, edge, &edges, err))
        return false;
    if (edges.count == reader->partitions)
        memcpy(out, edges.items, edges.count * sizeof *out);
    else if (resized)
        *resized = true;
    else
        return error_set(err, ERROR_RETRY, "the partitions of topic %s changed", reader->options->topic);
    return true;
}

void input_reader_load_anchors(struct input_reader *reader, const json_t *anchors)
{
    anchor_tracker_init(&reader->anchors, reader->partitions, anchors);
}

json_t *input_reader_save_anchors(const struct input_reader *reader)
{
    return anchors_to_json(reader->anchors.confirmed, reader->anchors.count);
}

bool input_reader_confirm(struct input_reader *reader, struct error *err)
{
    const char *topic = reader->options->topic;
    bool remade;

    reader->scanning = reader->unconfirmed = false;
    return anchor_tracker_confirm(&reader->anchors, reader->log, &reader->options->hooks, topic, &remade,
                                  err) &&
           (!remade || error_set(err, ERROR_RETRY, "topic %s was deleted or cut back", topic));
}

bool input_reader_unconfirmed(const struct input_reader *reader)
{
    return reader->unconfirmed;
}

bool input_reader_find_behind(const struct input_reader *reader, int32_t *partition, int64_t *position)
{
    for (size_t lane = 0; lane < reader->lanes.count; lane++) {
        *partition = input_reader_partition_at(reader, lane);
        *position = boundary_position(reader->boundary, *partition);
        if (*position < reader->ends[*partition])
            return true;
    }
    return false;
}

/* Moves each position that is outside the log to the log's start. `ends` is fresh. */
static bool mend_positions(struct input_reader *reader, struct error *err)
{
    if (!input_reader_ask(reader, EDGE_START, reader->from, NULL, err))
        return false;
    for (size_t lane = 0; lane < reader->lanes.count; lane++) {
        int32_t partition = input_reader_partition_at(reader, lane);
        int64_t position = boundary_position(reader->boundary, partition), start = reader->from[partition];
        if (position >= start && position <= reader->ends[partition])
            continue;
        if (position >= start) {
            if (!input_reader_confirm(reader, err))
                return false;
            reader->anchors.newest[partition] = reader->anchors.confirmed[partition] = (struct anchor){0};
        }
        log_warning("%s partition %d: offset %" PRId64 " was %s before it was read; going on from %" PRId64,
                    reader->options->topic, partition, position,
                    position < start ? "removed by retention" : "truncated", start);
        boundary_lose(reader->boundary, partition, start);
    }
    reader->scanning = false;
    return true;
}

bool input_reader_begin_round(struct input_reader *reader, bool *resized, struct error *err)
{
    struct topic_log *log = reader->log;
    int64_t steady_ms = log->steady_ms(log), wall_ms = log->wall_ms(log);
    bool truncated = false;

    *resized = false;
    if (!input_reader_ask(reader, EDGE_END, reader->ends, resized, err))
        return false;
    if (*resized)
        return true;
    if (log->steady_ms(log) - steady_ms > OUTAGE_MS)
        boundary_stir(reader->boundary);
    for (size_t lane = 0; lane < reader->lanes.count; lane++) {
        int32_t partition = input_reader_partition_at(reader, lane);
        truncated |= boundary_position(reader->boundary, partition) > reader->ends[partition];
    }
    if (truncated && !mend_positions(reader, err))
        return false;
    boundary_begin_round(reader->boundary, reader->ends, steady_ms, wall_ms);
    return true;
}

bool input_reader_seek(struct input_reader *reader, struct error *err)
{
    reader->unconfirmed |= reader->wanted_count > 0;
    return reader->log->read(reader->log, reader->options->topic,
                             (struct partition_offsets){reader->from, reader->partitions}, err);
}

static bool resume_scan(struct input_reader *reader, struct error *err)
{
    for (size_t i = 0; i < reader->partitions; i++)
        reader->from[i] = OFFSET_UNREAD;
    for (size_t lane = 0; lane < reader->lanes.count; lane++)
        reader->from[input_reader_partition_at(reader, lane)] =
            boundary_position(reader->boundary, input_reader_partition_at(reader, lane));
    reader->scanning = true;
    return input_reader_seek(reader, err);
}

/* Ids that differ from row to row would make a snapshot of each, until memory ran out. */
static bool check_crowding(const struct input_reader *reader, struct error *err)
{
    size_t count, unfinished = 0;
    struct snapshot *const *pending = boundary_pending(reader->boundary, &count);

    if (reader->options->boundary.kind != BOUNDARY_COUNT || count % (UNFINISHED_LIMIT / 10))
        return true;
    for (size_t i = 0; i < count; i++)
        unfinished += !pending[i]->closed_round;
    if (unfinished < UNFINISHED_LIMIT)
        return true;
    error_put(err, ERROR_USAGE, "topic %s has %d unfinished snapshots, which is the limit",
              reader->options->topic, UNFINISHED_LIMIT);
    return error_hint(err, "every row of a snapshot needs the same id: check --snapshot-id, or mend the "
                           "producer and delete those records");
}

static bool buffer_record(struct input_reader *reader, struct snapshot *snapshot,
                          const struct record_info *info, struct batch *batch, struct error *err)
{
    struct snapshot_buffer *buffered = snapshot->buffered;
    if (snapshot->repeat || (!snapshot->name && reader->options->boundary.kind == BOUNDARY_COUNT))
        return true;
    if (!buffered) {
        buffered = snapshot_buffer_start(&reader->pool, snapshot);
        buffered->dropped = snapshot->rows + snapshot->markers > 1;
        if (!check_crowding(reader, err))
            return false;
    }
    if (!snapshot_buffer_add(buffered, info, batch, err))
        return false;
    if (!reader->pool.live && !reader->pool.tables &&
        buffered->held_bytes > MIN_OF(LIVE_BYTES, reader->pool.limit_bytes / 2))
        reader->rising = buffered;
    return true;
}

bool input_reader_classify(struct input_reader *reader, const struct topic_item *item,
                           struct record_info *info, struct error *err)
{
    return classify_record(&reader->options->boundary, &reader->options->pipeline->input.hidden,
                           reader->pool.records, item, info, err);
}

bool input_reader_scan_item(struct input_reader *reader, const struct topic_item *item, struct batch *batch,
                            struct error *err)
{
    struct boundary *boundary = reader->boundary;
    bool was_in_round = boundary_in_round(boundary);
    struct record_info info;

    if (item->kind == POLLED_LOST) {
        reader->ended = true;
        return input_reader_ask(reader, EDGE_END, reader->ends, NULL, err) && mend_positions(reader, err);
    }
    if (item->kind == POLLED_RECORD) {
        anchor_tracker_note(&reader->anchors, item);
        reader->unconfirmed = true;
        if (!input_reader_classify(reader, item, &info, err))
            return false;
        struct snapshot *snapshot = info.ignored ? NULL : boundary_note(boundary, &info.observation);
        if (snapshot && !buffer_record(reader, snapshot, &info, batch, err))
            return false;
        reader->got = true;
    }
    boundary_advance(boundary, item->origin.partition, item->origin.offset + (item->kind == POLLED_RECORD));
    if (!boundary_in_round(boundary) && (was_in_round || boundary_wants_round(boundary))) {
        reader->ended = reader->got = true;
        reader->rising = NULL; /* the round's end may have released it */
    }
    return true;
}

bool input_reader_read(struct input_reader *reader, int64_t wait_ms, int64_t deadline_ms, bool *got,
                       struct error *err)
{
    reader->ended = reader->got = false;
    reader->wait_ms = wait_ms;
    reader->deadline_ms = deadline_ms;
    if (!reader->scanning && !resume_scan(reader, err))
        return false;

    /* An idle shard starts no threads. */
    if (!pump_once(reader, NULL, err) || ((reader->got || !reader->ended) && !pump_run(reader, err)))
        return false;
    *got = reader->got;
    return true;
}

void input_reader_displace(struct input_reader *reader)
{
    reader->scanning = false;
}

bool input_reader_park(struct input_reader *reader, struct error *err)
{
    size_t count;
    struct snapshot *const *pending = boundary_pending(reader->boundary, &count);

    reader->scanning = false;
    pump_reap(reader);
    while (count-- > 0 && reader->pool.used_bytes > PARKED_BYTES)
        if (pending[count]->buffered && pending[count]->buffered != reader->pool.live)
            snapshot_buffer_drop(pending[count]->buffered);
    return !reader->collector || collector_park(reader->collector, err);
}

struct boundary *input_reader_boundary(const struct input_reader *reader)
{
    return reader->boundary;
}

struct lanes input_reader_lanes(const struct input_reader *reader)
{
    return reader->lanes;
}

size_t input_reader_partitions(const struct input_reader *reader)
{
    return reader->partitions;
}

int64_t input_reader_lag(const struct input_reader *reader)
{
    int64_t lag = 0;
    for (size_t lane = 0; lane < reader->lanes.count; lane++) {
        int32_t partition = input_reader_partition_at(reader, lane);
        lag += MAX_OF(reader->ends[partition] - boundary_position(reader->boundary, partition), 0);
    }
    return lag;
}

bool input_reader_open(const struct shard_options *options, struct topic_log *log,
                       const struct stream_meta *meta, struct reference *store, const json_t *saved,
                       struct input_reader **out, struct error *err)
{
    struct partition_offsets starts;
    if (!log->edges(log, options->topic, EDGE_START, &starts, err))
        return false;
    if (starts.count <= (size_t)options->shard)
        return error_set(err, ERROR_RETRY, "topic %s has no partition %d", options->topic, options->shard);

    struct input_reader *reader = *out = memory_new(1, sizeof *reader);
    reader->source.next = pump_next_batch;
    reader->options = options;
    reader->log = log;
    reader->meta = meta;
    reader->store = store;
    reader->partitions = starts.count;
    reader->lanes = (struct lanes){options->shard, options->boundary.by_partition ? 1 : starts.count};
    reader->ends = memory_new(starts.count, sizeof *reader->ends);
    reader->from = memory_new(starts.count, sizeof *reader->from);
    reader->until = memory_new(starts.count, sizeof *reader->until);
    reader->boundary =
        boundary_new(&options->boundary, reader->lanes, saved, starts.items, snapshot_buffer_release);
    reader->pool.tables = options->boundary.kind == BOUNDARY_MESSAGE;
    reader->pool.limit_bytes =
        options->buffer_bytes ? options->buffer_bytes : options->pipeline->workspace.memory_bytes / 4;
    return records_open(options->topic, &options->pipeline->input, &reader->pool.records, err);
}

void input_reader_close(struct input_reader *reader)
{
    if (!reader)
        return;
    boundary_free(reader->boundary);
    collector_close(reader->collector);
    records_close(reader->pool.records);
    free(reader->ends);
    free(reader->from);
    free(reader->until);
    anchor_tracker_free(&reader->anchors);
    free(reader);
}

/* The scan: forward through the input, round by round. */
#include "engine/pump.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"

#define LIVE_BYTES MIB           /* a snapshot with this much stashed goes live */
#define PARKED_BYTES (256 * KIB) /* the stash that a parked shard may keep */

enum {
    UNFINISHED_LIMIT = 10000,
    OUTAGE_MS = 2000, /* a broker this slow to answer may have kept producers waiting too */
};

bool intake_ask(struct intake *intake, enum log_edge edge, int64_t *out, bool *resized, struct error *err)
{
    struct log_offsets edges;
    if (!intake->log->edges(intake->log, intake->options->topic, edge, &edges, err))
        return false;
    if (edges.count == intake->partitions)
        memcpy(out, edges.items, edges.count * sizeof *out);
    else if (resized)
        *resized = true;
    else
        return error_set(err, ERROR_RETRY, "the partitions of topic %s changed", intake->options->topic);
    return true;
}

void intake_load_anchors(struct intake *intake, const json_t *anchors)
{
    anchor_tracker_init(&intake->anchors, intake->partitions, anchors);
}

json_t *intake_save_anchors(const struct intake *intake)
{
    return anchors_to_json(intake->anchors.confirmed, intake->anchors.count);
}

bool intake_confirm(struct intake *intake, struct error *err)
{
    const char *topic = intake->options->topic;
    bool remade;

    intake->scanning = intake->unconfirmed = false;
    return anchor_tracker_confirm(&intake->anchors, intake->log, &intake->options->hooks, topic, &remade,
                                  err) &&
           (!remade || error_set(err, ERROR_RETRY, "topic %s was deleted or cut back", topic));
}

bool intake_unconfirmed(const struct intake *intake)
{
    return intake->unconfirmed;
}

bool intake_find_behind(const struct intake *intake, int32_t *partition, int64_t *position)
{
    for (size_t lane = 0; lane < intake->lanes.count; lane++) {
        *partition = intake_partition_at(intake, lane);
        *position = boundary_position(intake->boundary, *partition);
        if (*position < intake->ends[*partition])
            return true;
    }
    return false;
}

/* Moves each position that is outside the log to the log's start. `ends` is fresh. */
static bool mend_positions(struct intake *intake, struct error *err)
{
    if (!intake_ask(intake, LOG_START, intake->from, NULL, err))
        return false;
    for (size_t lane = 0; lane < intake->lanes.count; lane++) {
        int32_t partition = intake_partition_at(intake, lane);
        int64_t position = boundary_position(intake->boundary, partition), start = intake->from[partition];
        if (position >= start && position <= intake->ends[partition])
            continue;
        if (position >= start) {
            if (!intake_confirm(intake, err))
                return false;
            intake->anchors.newest[partition] = intake->anchors.confirmed[partition] = (struct anchor){0};
        }
        log_warning("%s partition %d: offset %" PRId64 " was %s before it was read; going on from %" PRId64,
                    intake->options->topic, partition, position,
                    position < start ? "removed by retention" : "truncated", start);
        boundary_lose(intake->boundary, partition, start);
    }
    intake->scanning = false;
    return true;
}

bool intake_begin_round(struct intake *intake, bool *resized, struct error *err)
{
    struct log *log = intake->log;
    int64_t steady_ms = log->steady_ms(log), wall_ms = log->wall_ms(log);
    bool truncated = false;

    *resized = false;
    if (!intake_ask(intake, LOG_END, intake->ends, resized, err))
        return false;
    if (*resized)
        return true;
    if (log->steady_ms(log) - steady_ms > OUTAGE_MS)
        boundary_stir(intake->boundary);
    for (size_t lane = 0; lane < intake->lanes.count; lane++) {
        int32_t partition = intake_partition_at(intake, lane);
        truncated |= boundary_position(intake->boundary, partition) > intake->ends[partition];
    }
    if (truncated && !mend_positions(intake, err))
        return false;
    boundary_begin_round(intake->boundary, intake->ends, steady_ms, wall_ms);
    return true;
}

bool intake_seek(struct intake *intake, struct error *err)
{
    intake->unconfirmed |= intake->wanted_count > 0;
    return intake->log->read(intake->log, intake->options->topic,
                             (struct log_offsets){intake->from, intake->partitions}, err);
}

static bool resume_scan(struct intake *intake, struct error *err)
{
    for (size_t i = 0; i < intake->partitions; i++)
        intake->from[i] = LOG_UNREAD;
    for (size_t lane = 0; lane < intake->lanes.count; lane++)
        intake->from[intake_partition_at(intake, lane)] =
            boundary_position(intake->boundary, intake_partition_at(intake, lane));
    intake->scanning = true;
    return intake_seek(intake, err);
}

/* Ids that differ from row to row would make a snapshot of each, until memory ran out. */
static bool check_crowding(const struct intake *intake, struct error *err)
{
    size_t count, unfinished = 0;
    struct snapshot *const *pending = boundary_pending(intake->boundary, &count);

    if (intake->options->boundary.kind != BOUNDARY_COUNT || count % (UNFINISHED_LIMIT / 10))
        return true;
    for (size_t i = 0; i < count; i++)
        unfinished += !pending[i]->closed_round;
    if (unfinished < UNFINISHED_LIMIT)
        return true;
    error_put(err, ERROR_USAGE, "topic %s has %d unfinished snapshots, which is the limit",
              intake->options->topic, UNFINISHED_LIMIT);
    return error_hint(err, "every row of a snapshot needs the same id: check --snapshot-id, or mend the "
                           "producer and delete those records");
}

static bool stow(struct intake *intake, struct snapshot *snapshot, const struct sight *sight,
                 struct batch *batch, struct error *err)
{
    struct cargo *cargo = snapshot->cargo;
    if (snapshot->repeat || (!snapshot->name && intake->options->boundary.kind == BOUNDARY_COUNT))
        return true;
    if (!cargo) {
        cargo = cargo_start(&intake->stash, snapshot);
        cargo->dropped = snapshot->rows + snapshot->markers > 1;
        if (!check_crowding(intake, err))
            return false;
    }
    if (!cargo_add(cargo, sight, batch, err))
        return false;
    if (!intake->stash.live && !intake->stash.tables &&
        cargo->held_bytes > MIN_OF(LIVE_BYTES, intake->stash.limit_bytes / 2))
        intake->rising = cargo;
    return true;
}

bool intake_sight(struct intake *intake, const struct log_item *item, struct sight *sight, struct error *err)
{
    return sight_record(&intake->options->boundary, &intake->options->pipeline->input.hidden,
                        intake->stash.records, item, sight, err);
}

bool intake_scan_item(struct intake *intake, const struct log_item *item, struct batch *batch,
                      struct error *err)
{
    struct boundary *boundary = intake->boundary;
    bool was_in_round = boundary_in_round(boundary);
    struct sight sight;

    if (item->kind == LOG_LOST) {
        intake->ended = true;
        return intake_ask(intake, LOG_END, intake->ends, NULL, err) && mend_positions(intake, err);
    }
    if (item->kind == LOG_RECORD) {
        anchor_tracker_note(&intake->anchors, item);
        intake->unconfirmed = true;
        if (!intake_sight(intake, item, &sight, err))
            return false;
        struct snapshot *snapshot = sight.ignored ? NULL : boundary_note(boundary, &sight.sighting);
        if (snapshot && !stow(intake, snapshot, &sight, batch, err))
            return false;
        intake->got = true;
    }
    boundary_advance(boundary, item->origin.partition, item->origin.offset + (item->kind == LOG_RECORD));
    if (!boundary_in_round(boundary) && (was_in_round || boundary_wants_round(boundary))) {
        intake->ended = intake->got = true;
        intake->rising = NULL; /* the round's end may have released it */
    }
    return true;
}

bool intake_read(struct intake *intake, int64_t wait_ms, int64_t deadline_ms, bool *got, struct error *err)
{
    intake->ended = intake->got = false;
    intake->wait_ms = wait_ms;
    intake->deadline_ms = deadline_ms;
    if (!intake->scanning && !resume_scan(intake, err))
        return false;

    /* An idle shard starts no threads. */
    if (!pump_once(intake, NULL, err) || ((intake->got || !intake->ended) && !pump_run(intake, err)))
        return false;
    *got = intake->got;
    return true;
}

void intake_displace(struct intake *intake)
{
    intake->scanning = false;
}

bool intake_park(struct intake *intake, struct error *err)
{
    size_t count;
    struct snapshot *const *pending = boundary_pending(intake->boundary, &count);

    intake->scanning = false;
    pump_reap(intake);
    while (count-- > 0 && intake->stash.used_bytes > PARKED_BYTES)
        if (pending[count]->cargo && pending[count]->cargo != intake->stash.live)
            cargo_drop(pending[count]->cargo);
    return !intake->collector || collector_park(intake->collector, err);
}

struct boundary *intake_boundary(const struct intake *intake)
{
    return intake->boundary;
}

struct lanes intake_lanes(const struct intake *intake)
{
    return intake->lanes;
}

size_t intake_partitions(const struct intake *intake)
{
    return intake->partitions;
}

int64_t intake_lag(const struct intake *intake)
{
    int64_t lag = 0;
    for (size_t lane = 0; lane < intake->lanes.count; lane++) {
        int32_t partition = intake_partition_at(intake, lane);
        lag += MAX_OF(intake->ends[partition] - boundary_position(intake->boundary, partition), 0);
    }
    return lag;
}

bool intake_open(const struct shard_options *options, struct log *log, const struct ledger *ledger,
                 struct reference *store, const json_t *saved, struct intake **out, struct error *err)
{
    struct log_offsets starts;
    if (!log->edges(log, options->topic, LOG_START, &starts, err))
        return false;
    if (starts.count <= (size_t)options->shard)
        return error_set(err, ERROR_RETRY, "topic %s has no partition %d", options->topic, options->shard);

    struct intake *intake = *out = memory_new(1, sizeof *intake);
    intake->source.next = pump_next_batch;
    intake->options = options;
    intake->log = log;
    intake->ledger = ledger;
    intake->store = store;
    intake->partitions = starts.count;
    intake->lanes = (struct lanes){options->shard, options->boundary.by_partition ? 1 : starts.count};
    intake->ends = memory_new(starts.count, sizeof *intake->ends);
    intake->from = memory_new(starts.count, sizeof *intake->from);
    intake->until = memory_new(starts.count, sizeof *intake->until);
    intake->boundary = boundary_new(&options->boundary, intake->lanes, saved, starts.items, cargo_release);
    intake->stash.tables = options->boundary.kind == BOUNDARY_MESSAGE;
    intake->stash.limit_bytes =
        options->stash_bytes ? options->stash_bytes : options->pipeline->workspace.memory_bytes / 4;
    return records_open(options->topic, &options->pipeline->input, &intake->stash.records, err);
}

void intake_close(struct intake *intake)
{
    if (!intake)
        return;
    boundary_free(intake->boundary);
    collector_close(intake->collector);
    records_close(intake->stash.records);
    free(intake->ends);
    free(intake->from);
    free(intake->until);
    anchor_tracker_free(&intake->anchors);
    free(intake);
}

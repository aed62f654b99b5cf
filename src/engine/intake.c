/* There are two ways of reading, which share one pump: the scan, which goes forward and tells the
 * boundary of each record, and the second reading of known ranges. Either runs inside the collector's
 * source while a snapshot is live, so that fetching overlaps with decoding. */
#include "engine/intake.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "engine/cargo.h"
#include "engine/scan.h"

#define LIVE_BYTES MIB           /* a snapshot with this much stashed goes live */
#define PARKED_BYTES (256 * KIB) /* the stash that a parked shard may keep */

enum {
    READ_AHEAD_SNAPSHOTS = 256,
    OUTAGE_MS = 2000, /* a broker this slow to answer may have kept producers waiting too */
};

struct intake {
    struct source source; /* first, to be cast */
    const struct shard_options *options;
    struct log *log;
    const struct ledger *ledger;
    struct boundary *boundary;
    struct lanes lanes;
    size_t partitions;
    int64_t *ends; /* by partition, as are the next two */
    int64_t *from, *until;

    struct stash stash;
    struct collector *collector; /* of the live cargo, if there still is one */
    struct cargo *rising;        /* big enough to go live; only between a pump and its caller */

    bool scanning; /* the log's reading is the scan's */
    bool ended;    /* this spell of reading is over */
    bool got;      /* and something came in it */
    int64_t wait_ms, deadline_ms;
    uint64_t polls;
    struct error breakdown; /* of the reading, inside the collector's source */

    /* In a second reading. */
    struct snapshot *wanted[READ_AHEAD_SNAPSHOTS];
    size_t wanted_count, wanted_recent;
    size_t lanes_left;
};

static int32_t partition_at(const struct intake *intake, size_t lane)
{
    return intake->lanes.first + (int32_t)lane;
}

/* Copies one edge of each partition. */
static bool ask(struct intake *intake, enum log_edge edge, int64_t *out, bool *resized, struct error *err)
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

/* Moves each position that is outside the log to the log's start. `ends` is fresh. */
static bool mend_positions(struct intake *intake, struct error *err)
{
    if (!ask(intake, LOG_START, intake->from, NULL, err))
        return false;
    for (size_t lane = 0; lane < intake->lanes.count; lane++) {
        int32_t partition = partition_at(intake, lane);
        int64_t position = boundary_position(intake->boundary, partition), start = intake->from[partition];
        if (position >= start && position <= intake->ends[partition])
            continue;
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
    if (!ask(intake, LOG_END, intake->ends, resized, err))
        return false;
    if (*resized)
        return true;
    if (log->steady_ms(log) - steady_ms > OUTAGE_MS)
        boundary_stir(intake->boundary);
    for (size_t lane = 0; lane < intake->lanes.count; lane++) {
        int32_t partition = partition_at(intake, lane);
        truncated |= boundary_position(intake->boundary, partition) > intake->ends[partition];
    }
    if (truncated && !mend_positions(intake, err))
        return false;
    boundary_begin_round(intake->boundary, intake->ends, steady_ms, wall_ms);
    return true;
}

static bool seek(struct intake *intake, struct error *err)
{
    return intake->log->read(intake->log, intake->options->topic,
                             (struct log_offsets){intake->from, intake->partitions}, err);
}

static bool resume_scan(struct intake *intake, struct error *err)
{
    for (size_t i = 0; i < intake->partitions; i++)
        intake->from[i] = LOG_UNREAD;
    for (size_t lane = 0; lane < intake->lanes.count; lane++)
        intake->from[partition_at(intake, lane)] =
            boundary_position(intake->boundary, partition_at(intake, lane));
    intake->scanning = true;
    return seek(intake, err);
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
    }
    if (!cargo_add(cargo, sight, batch, err))
        return false;
    if (!intake->stash.live && !intake->stash.tables &&
        cargo->held_bytes > MIN_OF(LIVE_BYTES, intake->stash.limit_bytes / 2))
        intake->rising = cargo;
    return true;
}

static bool sight_item(struct intake *intake, const struct log_item *item, struct sight *sight,
                       struct error *err)
{
    return sight_record(&intake->options->boundary, &intake->options->pipeline->input.hidden,
                        intake->stash.records, item, sight, err);
}

static bool scan_item(struct intake *intake, const struct log_item *item, struct batch *batch,
                      struct error *err)
{
    struct boundary *boundary = intake->boundary;
    bool was_in_round = boundary_in_round(boundary);
    struct sight sight;

    if (item->kind == LOG_LOST) {
        intake->ended = true;
        return ask(intake, LOG_END, intake->ends, NULL, err) && mend_positions(intake, err);
    }
    if (item->kind == LOG_RECORD) {
        if (!sight_item(intake, item, &sight, err))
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

/* Narrows the second reading to what the log still has, and goes on with it. */
static bool seek_wanted(struct intake *intake, struct error *err)
{
    int64_t *starts = memory_new(intake->partitions, sizeof *starts);
    bool ok = ask(intake, LOG_START, starts, NULL, err) && ask(intake, LOG_END, intake->ends, NULL, err);

    intake->lanes_left = 0;
    for (size_t i = 0; ok && i < intake->partitions; i++) {
        if (intake->from[i] != LOG_UNREAD)
            intake->from[i] = MAX_OF(intake->from[i], starts[i]);
        intake->until[i] = MIN_OF(intake->until[i], intake->ends[i]);
        if (intake->from[i] >= intake->until[i])
            intake->from[i] = LOG_UNREAD;
        intake->lanes_left += intake->from[i] != LOG_UNREAD;
    }
    free(starts);
    intake->scanning = false;
    intake->ended = !intake->lanes_left;
    return ok && seek(intake, err);
}

static struct snapshot *find_wanted(struct intake *intake, const struct sighting *sighting)
{
    for (size_t tried = 0; tried < intake->wanted_count; tried++) {
        struct snapshot *snapshot = intake->wanted[intake->wanted_recent];
        if (snapshot_has(snapshot, sighting->name, &sighting->origin))
            return snapshot;
        intake->wanted_recent = (intake->wanted_recent + 1) % intake->wanted_count;
    }
    return NULL;
}

static bool reread_item(struct intake *intake, const struct log_item *item, struct batch *batch,
                        struct error *err)
{
    int64_t *from = &intake->from[item->origin.partition], until = intake->until[item->origin.partition];
    struct sight sight;

    if (*from == LOG_UNREAD)
        return true;
    if (item->kind == LOG_LOST)
        return seek_wanted(intake, err);
    if (item->origin.offset < *from)
        return true;
    if (item->kind == LOG_RECORD && item->origin.offset < until) {
        if (!sight_item(intake, item, &sight, err))
            return false;
        struct snapshot *snapshot = sight.ignored ? NULL : find_wanted(intake, &sight.sighting);
        if (snapshot && !cargo_add(snapshot->cargo, &sight, batch, err))
            return false;
    }
    *from = item->origin.offset + (item->kind == LOG_RECORD);
    if (*from >= until) {
        *from = LOG_UNREAD;
        intake->ended = --intake->lanes_left == 0;
    }
    return true;
}

/* Deals with one item of the log. The live snapshot's rows go to `batch`, if there is one. */
static bool pump(struct intake *intake, struct batch *batch, struct error *err)
{
    struct log *log = intake->log;
    bool awaited = intake->wanted_count || boundary_in_round(intake->boundary);
    struct log_item item;

    if (!log->poll(log, awaited ? SCAN_WAIT_MS : intake->wait_ms, &item, err))
        return false;
    if (item.kind != LOG_NOTHING &&
        !(intake->wanted_count ? reread_item : scan_item)(intake, &item, batch, err))
        return false;
    if (item.kind != LOG_NOTHING && ++intake->polls % SCAN_PULSE_RECORDS && (awaited || !intake->wait_ms))
        return true;
    if (!intake->wanted_count)
        intake->ended |= (item.kind == LOG_NOTHING && !awaited) || log->steady_ms(log) >= intake->deadline_ms;
    return (item.kind != LOG_NOTHING && intake->polls % SCAN_PULSE_RECORDS) ||
           scan_pulse(&intake->options->hooks, err);
}

static bool next_batch(struct source *source, struct batch *batch, struct error *err)
{
    struct intake *intake = (struct intake *)source;
    if (intake->stash.live && cargo_take(intake->stash.live, batch))
        return true;
    while (intake->stash.live && !intake->ended && batch->data.size < BATCH_BYTES)
        if (!pump(intake, batch, err)) {
            intake->breakdown = *err;
            return false;
        }
    return true;
}

static bool check_placement(void *context, struct bytes key, const struct origin *origin, struct error *err)
{
    const struct intake *intake = context;
    int32_t home = intake->log->partition_of(key, (int32_t)intake->partitions);
    if (home == origin->partition)
        return true;
    error_put(err, ERROR_INPUT, "key %.*s belongs in partition %d", BYTES_ARGS(text_clip(key, 200)), home);
    return error_hint(err,
                      "--shards partition needs rows keyed as `snapcdc send` does it, with the same --key, "
                      "and the same --type and --rename of its columns");
}

/* A cargo can stop being live at any moment, even inside the collector's own source. */
static void reap(struct intake *intake)
{
    if (intake->stash.live)
        return;
    collector_close(intake->collector);
    intake->collector = NULL;
}

void intake_recollect(struct intake *intake)
{
    if (intake->stash.live)
        cargo_drop(intake->stash.live);
    reap(intake);
}

static bool make_live(struct intake *intake, struct cargo *cargo, struct error *err)
{
    intake->rising = NULL;
    if (intake->stash.live == cargo)
        return true;
    intake_recollect(intake);
    if (!collector_open(intake->options->pipeline, intake->ledger, &intake->collector, err))
        return false;
    if (intake->options->boundary.by_partition)
        collector_tap(intake->collector,
                      &(struct collect_tap){.context = intake, .check_key = check_placement});
    intake->stash.live = cargo;
    return true;
}

/* Reads until `ended`, and leaves nothing of the live cargo in the stash. */
static bool run_pump(struct intake *intake, struct error *err)
{
    do {
        reap(intake);
        if (intake->rising && !make_live(intake, intake->rising, err))
            return false;
        if (!intake->stash.live) {
            if (!intake->ended && !pump(intake, NULL, err))
                return false;
        } else if (!collector_read(intake->collector, &intake->source, err)) {
            /* Of two failures the collector gives the earlier, but a bad row must not hide a lost record. */
            if (intake->breakdown.kind != ERROR_NONE)
                *err = intake->breakdown;
            if (err->kind != ERROR_INPUT)
                return false;
            if (intake->stash.live)
                cargo_fail(intake->stash.live, err);
        }
    } while (!intake->ended || intake->rising);
    reap(intake);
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
    if (!pump(intake, NULL, err) || ((intake->got || !intake->ended) && !run_pump(intake, err)))
        return false;
    *got = intake->got;
    return true;
}

static void want(struct intake *intake, struct snapshot *snapshot)
{
    intake->wanted[intake->wanted_count++] = snapshot;
    cargo_start(&intake->stash, snapshot);
    for (size_t lane = 0; lane < intake->lanes.count; lane++) {
        const struct part *part = &snapshot->parts[lane];
        int32_t partition = partition_at(intake, lane);
        if (!part->end)
            continue;
        if (intake->from[partition] == LOG_UNREAD || part->first < intake->from[partition])
            intake->from[partition] = part->first;
        intake->until[partition] = MAX_OF(intake->until[partition], part->end);
    }
}

/* The snapshots that come next are stashed on the way, so that a backlog of small ones takes few seeks. */
static void want_successors(struct intake *intake, const struct snapshot *first)
{
    size_t count, at = 0, planned_bytes = intake->stash.used_bytes;
    struct snapshot *const *pending = boundary_pending(intake->boundary, &count);

    while (at < count && pending[at] != first)
        at++;
    while (++at < count && intake->wanted_count < READ_AHEAD_SNAPSHOTS) {
        const struct cargo *cargo = pending[at]->cargo;
        if (!cargo || !cargo->dropped || cargo->failure || pending[at]->flaw)
            continue;
        planned_bytes += 2 * cargo->seen_bytes;
        if (planned_bytes > intake->stash.limit_bytes)
            break;
        want(intake, pending[at]);
    }
}

static bool reread(struct intake *intake, struct snapshot *snapshot, struct error *err)
{
    for (size_t i = 0; i < intake->partitions; i++) {
        intake->from[i] = LOG_UNREAD;
        intake->until[i] = 0;
    }
    intake->wanted_recent = 0;
    want(intake, snapshot);
    want_successors(intake, snapshot);
    bool ok = make_live(intake, snapshot->cargo, err) && seek_wanted(intake, err) && run_pump(intake, err) &&
              intake->log->read(intake->log, intake->options->topic, (struct log_offsets){0}, err);
    intake->wanted_count = 0;
    return ok;
}

static bool drain(struct intake *intake, struct cargo *cargo, struct error *err)
{
    intake->ended = true;
    return make_live(intake, cargo, err) && run_pump(intake, err);
}

static bool collect(struct intake *intake, struct snapshot *snapshot, struct collected *out,
                    struct error *err)
{
    struct cargo *cargo = snapshot->cargo;
    if (!cargo || (cargo->dropped && !cargo->failure)) {
        if (!reread(intake, snapshot, err))
            return false;
    } else if (!cargo->failure && !drain(intake, cargo, err)) {
        return false;
    }
    cargo = snapshot->cargo;
    out->gone = cargo->rows != snapshot->rows;
    if (out->gone) {
        error_put(err, ERROR_INPUT, "only %" PRIu64 " of its %" PRIu64 " records are still in topic %s",
                  cargo->rows, snapshot->rows, intake->options->topic);
        return error_hint(err, "keep the topic's records for longer, and do not compact it");
    }
    if (cargo->failure) {
        *err = *cargo->failure;
        return false;
    }
    out->ts_ms = cargo->has_as_of ? cargo->as_of_ms : snapshot->first_ms;
    if (!cargo_declare(cargo, intake->collector, err))
        return false;
    out->collector = intake->collector;
    intake->collector = NULL;
    return true;
}

bool intake_collect(struct intake *intake, struct snapshot *snapshot, struct collected *out,
                    struct error *err)
{
    *out = (struct collected){0};
    bool ok = collect(intake, snapshot, out, err);
    if (snapshot->cargo)
        cargo_release(snapshot->cargo);
    snapshot->cargo = NULL;
    reap(intake);
    return ok;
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
    reap(intake);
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
        int32_t partition = partition_at(intake, lane);
        lag += MAX_OF(intake->ends[partition] - boundary_position(intake->boundary, partition), 0);
    }
    return lag;
}

bool intake_open(const struct shard_options *options, struct log *log, const struct ledger *ledger,
                 const json_t *saved, struct intake **out, struct error *err)
{
    struct log_offsets starts;
    if (!log->edges(log, options->topic, LOG_START, &starts, err))
        return false;
    if (starts.count <= (size_t)options->shard)
        return error_set(err, ERROR_RETRY, "topic %s has no partition %d", options->topic, options->shard);

    struct intake *intake = *out = memory_new(1, sizeof *intake);
    intake->source.next = next_batch;
    intake->options = options;
    intake->log = log;
    intake->ledger = ledger;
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
    free(intake);
}

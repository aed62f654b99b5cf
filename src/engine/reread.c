/* Collecting a complete snapshot, by a second reading if its rows were not kept. */
#include "engine/pump.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"

/* Narrows the second reading to what the log still has, and goes on with it. */
static bool seek_wanted(struct intake *intake, struct error *err)
{
    int64_t *starts = memory_new(intake->partitions, sizeof *starts);
    bool ok = intake_ask(intake, LOG_START, starts, NULL, err) &&
              intake_ask(intake, LOG_END, intake->ends, NULL, err);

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
    return ok && intake_seek(intake, err);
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

bool reread_item(struct intake *intake, const struct log_item *item, struct batch *batch, struct error *err)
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
        if (!intake_sight(intake, item, &sight, err))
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

static void want(struct intake *intake, struct snapshot *snapshot)
{
    intake->wanted[intake->wanted_count++] = snapshot;
    cargo_start(&intake->stash, snapshot);
    for (size_t lane = 0; lane < intake->lanes.count; lane++) {
        const struct part *part = &snapshot->parts[lane];
        int32_t partition = intake_partition_at(intake, lane);
        if (!part->end)
            continue;
        if (intake->from[partition] == LOG_UNREAD || part->first < intake->from[partition])
            intake->from[partition] = part->first;
        intake->until[partition] = MAX_OF(intake->until[partition], part->end);
    }
}

/* A stash that is full of later snapshots would leave no room to read ahead, and each would need a seek. */
static void drop_latest(struct intake *intake, const struct snapshot *first)
{
    size_t count;
    struct snapshot *const *pending = boundary_pending(intake->boundary, &count);

    while (count-- > 0 && pending[count] != first &&
           intake->stash.used_bytes > intake->stash.limit_bytes / 2) {
        struct cargo *cargo = pending[count]->cargo;
        if (cargo && cargo->held_bytes && cargo != intake->stash.live)
            cargo_drop(cargo);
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
    drop_latest(intake, snapshot);
    want(intake, snapshot);
    want_successors(intake, snapshot);
    bool ok = pump_make_live(intake, snapshot->cargo, err) && seek_wanted(intake, err) &&
              pump_run(intake, err) &&
              intake->log->read(intake->log, intake->options->topic, (struct log_offsets){0}, err);
    intake->wanted_count = 0;
    return ok;
}

static bool drain(struct intake *intake, struct cargo *cargo, struct error *err)
{
    intake->ended = true;
    return pump_make_live(intake, cargo, err) && pump_run(intake, err);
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
    pump_reap(intake);
    return ok;
}

/* What each undecided snapshot has come to. */
#include "boundary/internal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "boundary/marks.h"

enum { NEIGHBOURS = 64 }; /* of a snapshot, among which one is sought that shares a partition with it */

#define HEALS "nothing was published; the next complete snapshot brings the table up to date"

/* Every checkpoint lists the decided snapshots that follow an unfinished one, so that one cannot wait for
 * more than this many. */
enum { PASSED_LIMIT = 1000 };

static bool is_quiet_for(const struct boundary *boundary, const struct snapshot *snapshot, int64_t span_ms)
{
    return !snapshot->stirred && boundary->round_steady_ms - snapshot->quiet_since_ms >= span_ms;
}

/* A run that ends at once can observe no silence, so it goes by the timestamps. */
static bool has_timed_out(const struct boundary *boundary, const struct snapshot *snapshot)
{
    int64_t timeout_ms = boundary->options.timeout_ms;
    return is_quiet_for(boundary, snapshot, timeout_ms) ||
           (boundary->options.once && !snapshot->stirred &&
            boundary->round_wall_ms - snapshot->last_ms >= timeout_ms);
}

/* Whether all of it that there will be has been read. */
static bool is_ripe(const struct boundary *boundary, const struct snapshot *snapshot)
{
    if (boundary->options.kind == BOUNDARY_DRAIN)
        return true;
    if (snapshot->closed_round)
        return snapshot->closed_round < boundary->round;
    return boundary->options.kind == BOUNDARY_GAP &&
           is_quiet_for(boundary, snapshot, boundary->options.gap_ms);
}

static bool is_stray(const struct boundary *boundary, const struct snapshot *snapshot)
{
    return boundary->options.kind == BOUNDARY_COUNT && snapshot->name == SNAPSHOT_UNNAMED;
}

static bool check_counts(const struct boundary *boundary, const struct snapshot *snapshot, struct error *err)
{
    if (snapshot->flaw)
        return error_set(err, ERROR_INPUT, "%s", snapshot->flaw);
    if (boundary->options.kind != BOUNDARY_COUNT)
        return true;
    if (!boundary->options.by_partition && (int64_t)snapshot->rows != snapshot->declared)
        return error_set(err, ERROR_INPUT, "it declares %" PRId64 " rows, but %" PRIu64 " came",
                         snapshot->declared, snapshot->rows);
    for (size_t i = 0; i < snapshot->lanes.count; i++) {
        const struct part *part = &snapshot->parts[i];
        if (part->declared >= 0 && (int64_t)part->rows != part->declared)
            return error_set(err, ERROR_INPUT,
                             "it declares %" PRId64 " rows in partition %zu, but %" PRIu64 " came",
                             part->declared, (size_t)snapshot->lanes.first + i, part->rows);
    }
    return true;
}

static bool lacks_partition_count(const struct boundary *boundary, const struct snapshot *snapshot)
{
    return boundary->options.by_partition && !snapshot->flaw && snapshot->parts[0].declared < 0;
}

/* Snapshots that carry no id are named for where they begin. */
static void give_id(const struct boundary *boundary, struct snapshot *snapshot)
{
    char *id = NULL;
    if (boundary->options.kind == BOUNDARY_GAP || boundary->options.kind == BOUNDARY_DRAIN)
        id = memory_format("%s-%" PRId64, boundary->options.kind == BOUNDARY_GAP ? "gap" : "drain",
                           snapshot->first_ms);
    for (size_t i = 0; boundary->options.kind == BOUNDARY_MESSAGE && i < snapshot->lanes.count; i++)
        if (!id && !*snapshot->id && snapshot->parts[i].end)
            id = memory_format("message-%zu-%" PRId64, i, snapshot->parts[i].first);
    if (id) {
        free(snapshot->id);
        snapshot->id = id;
    }
}

static bool rule(const struct boundary *boundary, struct snapshot *snapshot, enum verdict verdict,
                 struct ruling *ruling)
{
    give_id(boundary, snapshot);
    ruling->snapshot = snapshot;
    ruling->verdict = verdict;
    if (verdict == VERDICT_INCOMPLETE)
        error_put_hint(&ruling->cause, HEALS);
    return true;
}

static bool rule_stray(const struct boundary *boundary, struct snapshot *snapshot, struct ruling *ruling)
{
    const char *field = boundary->options.id_field;
    size_t lane = 0;
    while (!snapshot->parts[lane].end)
        lane++;
    error_put(&ruling->cause, ERROR_INPUT,
              "%" PRIu64 " records have no %s %s, starting at partition %zu offset %" PRId64,
              snapshot->rows + snapshot->markers, field ? "readable column" : "header",
              field ? field : MARK_SNAPSHOT, (size_t)snapshot->lanes.first + lane,
              snapshot->parts[lane].first);
    error_put_hint(&ruling->cause, "mark each snapshot as `snapcdc send` does, or choose another --boundary");
    return rule(boundary, snapshot, VERDICT_REJECTED, ruling);
}

static bool rule_repeat(const struct boundary *boundary, struct snapshot *snapshot, struct ruling *ruling)
{
    /* A snapshot may be judged on the first of its markers, before the rest are written. */
    bool has_own_markers = false;
    for (size_t i = 0; i < snapshot->lanes.count; i++)
        has_own_markers |= snapshot->parts[i].declared >= 0;
    bool echo = !snapshot->rows && snapshot->lanes.count > 1 && (has_own_markers || snapshot->declared != 0);

    error_put(&ruling->cause, ERROR_INPUT, "a snapshot with this id and attempt came before");
    error_put_hint(&ruling->cause, "to use an id again, give its records a new " MARK_ATTEMPT " header");
    return rule(boundary, snapshot, echo ? VERDICT_ECHO : VERDICT_SKIPPED, ruling);
}

/* For a snapshot whose records began before the winner's. Stated times count for more than timestamps: a
 * complete snapshot is left to --older, and an unfinished one is awaited if it may be the newer. */
static bool is_overtaken(const struct snapshot *snapshot, struct snapshot_time winner)
{
    if (snapshot->repeat || snapshot->name == SNAPSHOT_UNNAMED)
        return true;
    if (snapshot_time_orders(snapshot->time, winner) && snapshot->time.ms != winner.ms)
        return !snapshot->closed_round && snapshot->time.ms < winner.ms;
    return snapshot->closed_round || snapshot->time.source != TIME_UNKNOWN || winner.source != TIME_AS_OF;
}

static bool rule_overtaken(const struct boundary *boundary, struct snapshot *snapshot, const char *winner_id,
                           struct ruling *ruling)
{
    if (is_stray(boundary, snapshot))
        return rule_stray(boundary, snapshot, ruling);
    if (snapshot->repeat)
        return rule_repeat(boundary, snapshot, ruling);
    error_put(&ruling->cause, ERROR_INPUT, "a snapshot with a later timestamp was complete first%s%s",
              winner_id ? ": " : "", winner_id ? winner_id : "");
    return rule(boundary, snapshot, VERDICT_INCOMPLETE, ruling);
}

/* A new stream cannot know whether the oldest scans in its topic are whole. */
static bool takes_latest(const struct boundary *boundary)
{
    return boundary->options.latest || (boundary->options.kind == BOUNDARY_GAP && !boundary->newest_ms);
}

static bool yields_to_predecessor(const struct boundary *boundary, const struct snapshot *snapshot)
{
    return snapshot_time_yields(snapshot->time, boundary->before.applied.time) ||
           snapshot_time_yields(snapshot->time, boundary->before.held.time);
}

static const struct predecessor *last_predecessor(const struct boundary *boundary)
{
    return boundary->before.held.id ? &boundary->before.held : &boundary->before.applied;
}

static bool was_overtaken(const struct boundary *boundary, const struct snapshot *snapshot)
{
    return !snapshot->repeat && boundary_is_late(boundary, snapshot) &&
           is_overtaken(snapshot, last_predecessor(boundary)->time);
}

/* The one that would be applied last if each were taken in turn. */
static struct snapshot *find_newest_complete(const struct boundary *boundary)
{
    struct snapshot *newest = NULL;
    struct error ignored;
    for (size_t i = 0; i < boundary->pending.count; i++) {
        struct snapshot *later = boundary->pending.items[i];
        if (is_ripe(boundary, later) && !later->repeat && !is_stray(boundary, later) &&
            !was_overtaken(boundary, later) && !yields_to_predecessor(boundary, later) &&
            !(newest && snapshot_time_yields(later->time, newest->time)) &&
            !lacks_partition_count(boundary, later) && check_counts(boundary, later, &ignored))
            newest = later;
    }
    return newest;
}

/* The snapshot is the first complete one. If it is older than a predecessor, --older gives the reason. */
static bool has_complete_successor(struct boundary *boundary, const struct snapshot *snapshot)
{
    if (yields_to_predecessor(boundary, snapshot))
        return false;
    if (!boundary->newest_complete)
        boundary->newest_complete = find_newest_complete(boundary);
    return boundary->newest_complete != snapshot;
}

static bool rule_ripe(struct boundary *boundary, struct snapshot *snapshot, struct ruling *ruling)
{
    if (lacks_partition_count(boundary, snapshot)) {
        error_put(&ruling->cause, ERROR_INPUT, "its marker has no header " MARK_PARTITION_ROWS);
        error_put_hint(&ruling->cause, "--shards partition needs input marked as `snapcdc send` does it");
        return rule(boundary, snapshot, VERDICT_REJECTED, ruling);
    }
    if (!check_counts(boundary, snapshot, &ruling->cause))
        return rule(boundary, snapshot, VERDICT_INCOMPLETE, ruling);
    if (!takes_latest(boundary))
        return rule(boundary, snapshot, VERDICT_COMPLETE, ruling);
    if (has_complete_successor(boundary, snapshot)) {
        error_put(&ruling->cause, ERROR_INPUT, "a newer snapshot is waiting");
        return rule(boundary, snapshot, VERDICT_SKIPPED, ruling);
    }

    /* The last scan of a backlog is likely whole too, but only some quiet can show it. */
    const struct snapshot *last = boundary->pending.items[boundary->pending.count - 1];
    if (boundary->options.kind == BOUNDARY_GAP && last->born_round == 1 && !is_ripe(boundary, last))
        return false;
    return rule(boundary, snapshot, VERDICT_COMPLETE, ruling);
}

static bool rule_timed_out(const struct boundary *boundary, struct snapshot *snapshot, struct ruling *ruling)
{
    if (snapshot->repeat)
        return rule_repeat(boundary, snapshot, ruling);
    if (snapshot->declared >= 0)
        error_put(&ruling->cause, ERROR_INPUT,
                  "it was silent for --snapshot-timeout after %" PRIu64 " of its %" PRId64 " rows",
                  snapshot->rows, snapshot->declared);
    else
        error_put(&ruling->cause, ERROR_INPUT,
                  "it was silent for --snapshot-timeout after %" PRIu64 " rows, with no marker",
                  snapshot->rows);
    return rule(boundary, snapshot, VERDICT_INCOMPLETE, ruling);
}

static bool rule_passed(const struct boundary *boundary, struct snapshot *snapshot, struct ruling *ruling)
{
    if (snapshot->repeat)
        return rule_repeat(boundary, snapshot, ruling);
    error_put(&ruling->cause, ERROR_INPUT, "it was still unfinished after %d later snapshots", PASSED_LIMIT);
    return rule(boundary, snapshot, VERDICT_INCOMPLETE, ruling);
}

void boundary_follow(struct boundary *boundary, const struct predecessors *before)
{
    boundary->before = *before;
}

bool boundary_is_late(const struct boundary *boundary, const struct snapshot *snapshot)
{
    return snapshot->first_ms < boundary->newest_ms;
}

/* If two orders differ at all, they differ for some neighbours. Records that interleave have no order. */
const struct snapshot *boundary_logged_earlier(const struct boundary *boundary,
                                               const struct snapshot *snapshot)
{
    size_t at = 0;
    while (boundary->pending.items[at] != snapshot)
        at++;
    for (size_t i = at + 1; i < MIN_OF(boundary->pending.count, at + NEIGHBOURS); i++) {
        struct snapshot *next = boundary->pending.items[i];
        size_t shared = 0, earlier = 0;
        if (next->repeat || is_stray(boundary, next))
            continue;
        for (size_t lane = 0; lane < snapshot->lanes.count; lane++) {
            const struct part *ours = &snapshot->parts[lane], *theirs = &next->parts[lane];
            shared += ours->end && theirs->end;
            earlier += ours->end && theirs->end && theirs->end <= ours->first;
        }
        if (!shared)
            continue;
        if (earlier < shared)
            break;
        give_id(boundary, next);
        return next;
    }
    return NULL;
}

bool boundary_next(struct boundary *boundary, struct ruling *ruling)
{
    for (size_t i = 0; boundary->settled && i < boundary->pending.count; i++) {
        struct snapshot *snapshot = boundary->pending.items[i];
        if (is_stray(boundary, snapshot))
            return rule_stray(boundary, snapshot, ruling);
        if (was_overtaken(boundary, snapshot))
            return rule_overtaken(boundary, snapshot, last_predecessor(boundary)->id, ruling);
        if (is_ripe(boundary, snapshot))
            return snapshot->repeat ? rule_repeat(boundary, snapshot, ruling)
                                    : rule_ripe(boundary, snapshot, ruling);
        if (snapshot->closed_round || boundary->options.kind == BOUNDARY_GAP)
            return false;
        if (has_timed_out(boundary, snapshot))
            return rule_timed_out(boundary, snapshot, ruling);
        if (snapshot->passed_by >= PASSED_LIMIT)
            return rule_passed(boundary, snapshot, ruling);
    }
    return false;
}

bool boundary_overtake(struct boundary *boundary, const struct snapshot *winner, struct ruling *ruling)
{
    /* A timestamp from the future must not shut out the snapshots that follow it. */
    boundary->newest_ms = MAX_OF(MIN_OF(winner->first_ms, boundary->round_wall_ms), 1);
    for (size_t i = 0; boundary->pending.items[i] != winner; i++)
        if (is_overtaken(boundary->pending.items[i], winner->time))
            return rule_overtaken(boundary, boundary->pending.items[i], winner->id, ruling);
    return false;
}

bool boundary_finished(const struct boundary *boundary)
{
    if (!boundary->settled || boundary->round < (boundary->options.kind == BOUNDARY_DRAIN ? 1U : 2U))
        return false;
    for (size_t i = 0; i < boundary->pending.count; i++) {
        const struct snapshot *snapshot = boundary->pending.items[i];
        if (snapshot->born_round == 1 && (snapshot->closed_round || boundary->options.kind == BOUNDARY_GAP))
            return false;
    }
    return true;
}

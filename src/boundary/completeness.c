/* Finds whether each undecided snapshot is complete, incomplete, rejected or skipped. */
#include "boundary/internal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "boundary/marks.h"

enum { NEIGHBOURS = 64 }; /* how many later snapshots are searched for one in a shared partition */

enum { SCOPE_LOOKAHEAD = 2000 }; /* how many are searched for a newer one of the same scope */

#define INCOMPLETE_HINT "nothing was published; the next complete snapshot brings the table up to date"

/* Every checkpoint lists the decided snapshots that follow an unfinished one, so that one cannot wait for
 * more than this many. */
enum { LATER_DECIDED_LIMIT = 1000 };

static bool is_idle_for(const struct boundary *boundary, const struct snapshot *snapshot, int64_t span_ms)
{
    return !snapshot->active && boundary->pass_steady_ms - snapshot->idle_since_ms >= span_ms;
}

/* `run --once` does not last long enough to see a timeout pass, so it goes by the records' timestamps. */
static bool has_timed_out(const struct boundary *boundary, const struct snapshot *snapshot)
{
    int64_t timeout_ms = boundary->options.timeout_ms;
    return is_idle_for(boundary, snapshot, timeout_ms) ||
           (boundary->options.once && !snapshot->active &&
            boundary->pass_wall_ms - snapshot->last_ms >= timeout_ms);
}

/* Whether the snapshot has ended, and every record before its end has been read. */
static bool is_fully_read(const struct boundary *boundary, const struct snapshot *snapshot)
{
    if (boundary->options.kind == BOUNDARY_DRAIN)
        return true;
    if (snapshot->end_pass)
        return snapshot->end_pass < boundary->pass;
    return boundary->options.kind == BOUNDARY_GAP &&
           is_idle_for(boundary, snapshot, boundary->options.gap_ms);
}

static bool is_unmarked(const struct boundary *boundary, const struct snapshot *snapshot)
{
    return boundary->options.kind == BOUNDARY_COUNT && snapshot->name == SNAPSHOT_UNNAMED;
}

static bool check_counts(const struct boundary *boundary, const struct snapshot *snapshot, struct error *err)
{
    if (snapshot->defect)
        return error_set(err, ERROR_INPUT, "%s", snapshot->defect);
    if (boundary->options.kind != BOUNDARY_COUNT)
        return true;
    if (!boundary->options.by_partition && (int64_t)snapshot->rows != snapshot->declared)
        return error_set(err, ERROR_INPUT, "it declares %" PRId64 " rows, but %" PRIu64 " came",
                         snapshot->declared, snapshot->rows);
    for (size_t i = 0; i < snapshot->range.count; i++) {
        const struct partition_span *span = &snapshot->spans[i];
        if (span->declared >= 0 && (int64_t)span->rows != span->declared)
            return error_set(err, ERROR_INPUT,
                             "it declares %" PRId64 " rows in partition %zu, but %" PRIu64 " came",
                             span->declared, (size_t)snapshot->range.first + i, span->rows);
    }
    return true;
}

static bool lacks_partition_count(const struct boundary *boundary, const struct snapshot *snapshot)
{
    return boundary->options.by_partition && !snapshot->defect && snapshot->spans[0].declared < 0;
}

/* Snapshots that carry no id are named for where they begin. */
static void assign_id(const struct boundary *boundary, struct snapshot *snapshot)
{
    char *id = NULL;
    if (boundary->options.kind == BOUNDARY_GAP || boundary->options.kind == BOUNDARY_DRAIN)
        id = memory_format("%s-%" PRId64, boundary->options.kind == BOUNDARY_GAP ? "gap" : "drain",
                           snapshot->first_ms);
    for (size_t i = 0; boundary->options.kind == BOUNDARY_MESSAGE && i < snapshot->range.count; i++)
        if (!id && !*snapshot->id && snapshot->spans[i].end)
            id = memory_format("message-%zu-%" PRId64, i, snapshot->spans[i].first);
    if (id) {
        free(snapshot->id);
        snapshot->id = id;
    }
}

static bool resolve(const struct boundary *boundary, struct snapshot *snapshot, enum boundary_status status,
                    struct boundary_result *result)
{
    assign_id(boundary, snapshot);
    result->snapshot = snapshot;
    result->status = status;
    if (status == SNAPSHOT_INCOMPLETE)
        error_put_hint(&result->cause, INCOMPLETE_HINT);
    return true;
}

static bool resolve_unmarked(const struct boundary *boundary, struct snapshot *snapshot,
                             struct boundary_result *result)
{
    const char *field = boundary->options.id_field;
    size_t index = 0;
    while (!snapshot->spans[index].end)
        index++;
    error_put(&result->cause, ERROR_INPUT,
              "%" PRIu64 " records have no %s %s, starting at partition %zu offset %" PRId64,
              snapshot->rows + snapshot->markers, field ? "readable column" : "header",
              field ? field : MARK_SNAPSHOT, (size_t)snapshot->range.first + index,
              snapshot->spans[index].first);
    error_put_hint(&result->cause, "mark each snapshot as `snapcdc send` does, or choose another --boundary");
    return resolve(boundary, snapshot, SNAPSHOT_REJECTED, result);
}

static bool resolve_repeat(const struct boundary *boundary, struct snapshot *snapshot,
                           struct boundary_result *result)
{
    /* A snapshot may be decided on the first of its markers, before the rest are written. */
    bool has_own_markers = false;
    for (size_t i = 0; i < snapshot->range.count; i++)
        has_own_markers |= snapshot->spans[i].declared >= 0;
    bool only_markers =
        !snapshot->rows && snapshot->range.count > 1 && (has_own_markers || snapshot->declared != 0);

    error_put(&result->cause, ERROR_INPUT, "a snapshot with this id and attempt came before");
    error_put_hint(&result->cause, "to use an id again, give its records a new " MARK_ATTEMPT " header");
    return resolve(boundary, snapshot, only_markers ? SNAPSHOT_LATE_MARKERS : SNAPSHOT_SKIPPED, result);
}

/* Whether it is known that one makes the other needless. Where scopes are not declared, only their rows tell,
 * so the stream compares such snapshots scope by scope once each is complete. */
static bool have_same_scope(const struct boundary *boundary, const struct snapshot *a,
                            const struct snapshot *b)
{
    return !boundary->options.scoped || (a->covers && b->covers && strcmp(a->covers, b->covers) == 0);
}

/* For a snapshot whose records began before the winner's. Stated times count for more than timestamps: a
 * complete snapshot is left to --older, and an unfinished one is awaited if it may be the newer. */
static bool is_overtaken(const struct snapshot *snapshot, struct snapshot_time winner)
{
    if (snapshot->repeat || snapshot->name == SNAPSHOT_UNNAMED)
        return true;
    if (snapshot_time_orders(snapshot->time, winner) && snapshot->time.ms != winner.ms)
        return !snapshot->end_pass && snapshot->time.ms < winner.ms;
    return snapshot->end_pass || snapshot->time.source != TIME_UNKNOWN || winner.source != TIME_AS_OF;
}

static bool resolve_overtaken(const struct boundary *boundary, struct snapshot *snapshot,
                              const char *winner_id, struct boundary_result *result)
{
    if (is_unmarked(boundary, snapshot))
        return resolve_unmarked(boundary, snapshot, result);
    if (snapshot->repeat)
        return resolve_repeat(boundary, snapshot, result);
    error_put(&result->cause, ERROR_INPUT, "a snapshot with a later timestamp was complete first%s%s",
              winner_id ? ": " : "", winner_id ? winner_id : "");
    return resolve(boundary, snapshot, SNAPSHOT_INCOMPLETE, result);
}

/* A new stream cannot know whether the oldest scans in its topic are whole. */
static bool takes_latest(const struct boundary *boundary)
{
    return boundary->options.latest || (boundary->options.kind == BOUNDARY_GAP && !boundary->newest_ms);
}

static bool is_older_than_predecessor(const struct boundary *boundary, const struct snapshot *snapshot)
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

/* The one that would be applied last, if each that has the scope of `first` were taken in turn. */
static struct snapshot *find_newest_complete(const struct boundary *boundary, const struct snapshot *first)
{
    struct snapshot *newest = NULL;
    struct error ignored;
    size_t count =
        boundary->options.scoped ? MIN_OF(boundary->pending.count, SCOPE_LOOKAHEAD) : boundary->pending.count;
    for (size_t i = 0; i < count; i++) {
        struct snapshot *later = boundary->pending.items[i];
        if (have_same_scope(boundary, first, later) && is_fully_read(boundary, later) && !later->repeat &&
            !is_unmarked(boundary, later) && !was_overtaken(boundary, later) &&
            !is_older_than_predecessor(boundary, later) &&
            !(newest && snapshot_time_yields(later->time, newest->time)) &&
            !lacks_partition_count(boundary, later) && check_counts(boundary, later, &ignored))
            newest = later;
    }
    return newest;
}

/* The snapshot is the first complete one. If it is older than a predecessor, --older gives the reason. */
static bool has_complete_successor(struct boundary *boundary, const struct snapshot *snapshot)
{
    if (is_older_than_predecessor(boundary, snapshot))
        return false;
    if (boundary->options.scoped) {
        const struct snapshot *newest = find_newest_complete(boundary, snapshot);
        return newest && newest != snapshot;
    }
    if (!boundary->newest_complete)
        boundary->newest_complete = find_newest_complete(boundary, snapshot);
    return boundary->newest_complete != snapshot;
}

static bool resolve_fully_read(struct boundary *boundary, struct snapshot *snapshot,
                               struct boundary_result *result)
{
    if (lacks_partition_count(boundary, snapshot)) {
        error_put(&result->cause, ERROR_INPUT, "its marker has no header " MARK_PARTITION_ROWS);
        error_put_hint(&result->cause, "--shards partition needs input marked as `snapcdc send` does it");
        return resolve(boundary, snapshot, SNAPSHOT_REJECTED, result);
    }
    if (!check_counts(boundary, snapshot, &result->cause))
        return resolve(boundary, snapshot, SNAPSHOT_INCOMPLETE, result);
    if (!takes_latest(boundary))
        return resolve(boundary, snapshot, SNAPSHOT_COMPLETE, result);
    if (has_complete_successor(boundary, snapshot)) {
        error_put(&result->cause, ERROR_INPUT, "a newer snapshot is waiting");
        return resolve(boundary, snapshot, SNAPSHOT_SKIPPED, result);
    }

    /* The last scan of a backlog is likely whole too, but that is known only once --gap has passed. */
    const struct snapshot *last = boundary->pending.items[boundary->pending.count - 1];
    if (boundary->options.kind == BOUNDARY_GAP && last->first_pass == 1 && !is_fully_read(boundary, last))
        return false;
    return resolve(boundary, snapshot, SNAPSHOT_COMPLETE, result);
}

static bool resolve_timed_out(const struct boundary *boundary, struct snapshot *snapshot,
                              struct boundary_result *result)
{
    if (snapshot->repeat)
        return resolve_repeat(boundary, snapshot, result);
    if (snapshot->declared >= 0)
        error_put(&result->cause, ERROR_INPUT,
                  "it was silent for --snapshot-timeout after %" PRIu64 " of its %" PRId64 " rows",
                  snapshot->rows, snapshot->declared);
    else
        error_put(&result->cause, ERROR_INPUT,
                  "it was silent for --snapshot-timeout after %" PRIu64 " rows, with no marker",
                  snapshot->rows);
    return resolve(boundary, snapshot, SNAPSHOT_INCOMPLETE, result);
}

static bool resolve_left_behind(const struct boundary *boundary, struct snapshot *snapshot,
                                struct boundary_result *result)
{
    if (snapshot->repeat)
        return resolve_repeat(boundary, snapshot, result);
    error_put(&result->cause, ERROR_INPUT, "it was still unfinished after %d later snapshots",
              LATER_DECIDED_LIMIT);
    return resolve(boundary, snapshot, SNAPSHOT_INCOMPLETE, result);
}

void boundary_set_predecessors(struct boundary *boundary, const struct predecessors *before)
{
    boundary->before = *before;
}

bool boundary_is_late(const struct boundary *boundary, const struct snapshot *snapshot)
{
    return !boundary->options.scoped && snapshot->first_ms < boundary->newest_ms;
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
        if (next->repeat || is_unmarked(boundary, next) || !have_same_scope(boundary, snapshot, next))
            continue;
        for (size_t index = 0; index < snapshot->range.count; index++) {
            const struct partition_span *ours = &snapshot->spans[index], *theirs = &next->spans[index];
            shared += ours->end && theirs->end;
            earlier += ours->end && theirs->end && theirs->end <= ours->first;
        }
        if (!shared)
            continue;
        if (earlier < shared)
            break;
        assign_id(boundary, next);
        return next;
    }
    return NULL;
}

bool boundary_next(struct boundary *boundary, struct boundary_result *result)
{
    for (size_t i = 0; boundary->ordered && i < boundary->pending.count; i++) {
        struct snapshot *snapshot = boundary->pending.items[i];
        if (is_unmarked(boundary, snapshot))
            return resolve_unmarked(boundary, snapshot, result);
        if (was_overtaken(boundary, snapshot))
            return resolve_overtaken(boundary, snapshot, last_predecessor(boundary)->id, result);
        if (is_fully_read(boundary, snapshot))
            return snapshot->repeat ? resolve_repeat(boundary, snapshot, result)
                                    : resolve_fully_read(boundary, snapshot, result);
        if (snapshot->end_pass || boundary->options.kind == BOUNDARY_GAP)
            return false;
        if (has_timed_out(boundary, snapshot))
            return resolve_timed_out(boundary, snapshot, result);
        if (snapshot->later_decided >= LATER_DECIDED_LIMIT)
            return resolve_left_behind(boundary, snapshot, result);
    }
    return false;
}

bool boundary_overtake(struct boundary *boundary, const struct snapshot *winner,
                       struct boundary_result *result)
{
    /* A timestamp from the future must not shut out the snapshots that follow it. */
    boundary->newest_ms = MAX_OF(MIN_OF(winner->first_ms, boundary->pass_wall_ms), 1);
    for (size_t i = 0; boundary->pending.items[i] != winner; i++)
        if (have_same_scope(boundary, boundary->pending.items[i], winner) &&
            is_overtaken(boundary->pending.items[i], winner->time))
            return resolve_overtaken(boundary, boundary->pending.items[i], winner->id, result);
    return false;
}

bool boundary_finished(const struct boundary *boundary)
{
    if (!boundary->ordered || boundary->pass < (boundary->options.kind == BOUNDARY_DRAIN ? 1U : 2U))
        return false;
    for (size_t i = 0; i < boundary->pending.count; i++) {
        const struct snapshot *snapshot = boundary->pending.items[i];
        if (snapshot->first_pass == 1 && (snapshot->end_pass || boundary->options.kind == BOUNDARY_GAP))
            return false;
    }
    return true;
}

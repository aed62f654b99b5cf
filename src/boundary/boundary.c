/* Rounds, and sorting records into snapshots. */
#include "boundary/internal.h"

#include <stdlib.h>

#include "base/memory.h"

/* How many of the newest snapshots are searched for one that a record lies in the middle of. */
enum { NEAR_SNAPSHOTS = 64 };

static struct snapshot **allocation_of(const struct snapshots *list)
{
    return list->items ? list->items - list->removed : NULL;
}

void snapshots_add(struct snapshots *list, struct snapshot *snapshot)
{
    struct snapshot **all = allocation_of(list);
    if (all && list->removed > list->count) {
        memcpy(all, list->items, list->count * sizeof(struct snapshot *));
        list->removed = 0;
    }
    all = memory_grow(all, &list->capacity, list->removed + list->count + 1, sizeof(struct snapshot *));
    list->items = all + list->removed;
    list->items[list->count++] = snapshot;
}

void snapshots_remove(struct snapshots *list, size_t index)
{
    memmove(list->items + 1, list->items, index * sizeof(struct snapshot *));
    list->items++;
    list->removed++;
    list->count--;
}

void boundary_drop_buffer(const struct boundary *boundary, struct snapshot *snapshot)
{
    if (snapshot->buffered)
        boundary->release(snapshot->buffered);
    snapshot->buffered = NULL;
}

struct boundary *boundary_new(const struct boundary_options *options, struct lanes lanes, const json_t *saved,
                              const int64_t *starts, void (*release)(void *buffered))
{
    struct boundary *boundary = memory_new(1, sizeof *boundary);
    boundary->options = *options;
    boundary->lanes = lanes;
    boundary->release = release;
    boundary->lane = memory_new(lanes.count, sizeof *boundary->lane);
    for (size_t i = 0; i < lanes.count; i++)
        boundary->lane[i] = (struct lane){.position = starts[(size_t)lanes.first + i], .lost_from = -1};
    boundary_load(boundary, saved);

    /* The oldest scan that retention has left to a new stream may lack its beginning. */
    for (size_t i = 0; !saved && options->kind == BOUNDARY_GAP && i < lanes.count; i++) {
        struct lane *lane = &boundary->lane[i];
        lane->lost_from = lane->position - 1;
        lane->survivor_ms = INT64_MAX;
    }
    return boundary;
}

static void free_all(const struct boundary *boundary, struct snapshots *list)
{
    for (size_t i = 0; i < list->count; i++) {
        boundary_drop_buffer(boundary, list->items[i]);
        snapshot_free(list->items[i]);
    }
    free(allocation_of(list));
}

void boundary_free(struct boundary *boundary)
{
    if (!boundary)
        return;
    for (size_t i = 0; i < boundary->pending.count; i++)
        pending_unindex(boundary, boundary->pending.items[i]);
    free_all(boundary, &boundary->pending);
    free_all(boundary, &boundary->decided);
    free(boundary->lane);
    free(boundary);
}

static struct lane *lane_of(const struct boundary *boundary, int32_t partition)
{
    return &boundary->lane[partition - boundary->lanes.first];
}

int64_t boundary_position(const struct boundary *boundary, int32_t partition)
{
    return lane_of(boundary, partition)->position;
}

struct snapshot *const *boundary_pending(const struct boundary *boundary, size_t *count)
{
    *count = boundary->pending.count;
    return boundary->pending.items;
}

void boundary_begin_round(struct boundary *boundary, const int64_t *ends, int64_t steady_ms, int64_t wall_ms)
{
    /* A round that is not over only takes the new ends, so that round 1 is all that was there at the start.
     */
    if (!boundary_in_round(boundary)) {
        boundary->round++;
        boundary->urgent = false;
    }
    boundary->round_steady_ms = steady_ms;
    boundary->round_wall_ms = wall_ms;
    boundary->settled = false;
    boundary->lanes_behind = 0;
    for (size_t i = 0; i < boundary->lanes.count; i++) {
        struct lane *lane = &boundary->lane[i];
        lane->horizon = ends[(size_t)boundary->lanes.first + i];
        boundary->lanes_behind += lane->position < lane->horizon;
    }
    for (size_t i = 0; i < boundary->pending.count; i++) {
        struct snapshot *snapshot = boundary->pending.items[i];
        if (snapshot->stirred)
            snapshot->quiet_since_ms = steady_ms;
        snapshot->stirred = false;
    }
    if (!boundary->lanes_behind)
        boundary_settle(boundary);
}

bool boundary_in_round(const struct boundary *boundary)
{
    return boundary->lanes_behind > 0;
}

bool boundary_wants_round(const struct boundary *boundary)
{
    if (boundary->lanes_behind)
        return false;
    if (boundary->options.kind == BOUNDARY_DRAIN)
        return !boundary->settled;
    return boundary->urgent || boundary->round < (boundary->options.once ? 2U : 1U);
}

void boundary_stir(struct boundary *boundary)
{
    for (size_t i = 0; i < boundary->pending.count; i++)
        boundary->pending.items[i]->stirred = true;
}

/* A drain ends where the topic did when the run began. */
static bool is_past_drain(const struct boundary *boundary, const struct lane *lane, int64_t offset)
{
    return boundary->options.kind == BOUNDARY_DRAIN && offset >= lane->horizon;
}

void boundary_advance(struct boundary *boundary, int32_t partition, int64_t offset)
{
    struct lane *lane = lane_of(boundary, partition);
    if (is_past_drain(boundary, lane, offset))
        offset = lane->horizon;
    if (offset <= lane->position)
        return;
    bool arrives = lane->position < lane->horizon && offset >= lane->horizon;
    lane->position = offset;
    if (arrives && boundary->lanes_behind && --boundary->lanes_behind == 0)
        boundary_settle(boundary);
}

void boundary_lose(struct boundary *boundary, int32_t partition, int64_t start)
{
    struct lane *lane = lane_of(boundary, partition);
    size_t index = (size_t)(partition - boundary->lanes.first);

    if (lane->lost_from < 0)
        lane->lost_from = MIN_OF(lane->position, start);
    lane->survivor_ms = INT64_MAX;
    boundary->settled = false;
    if (start >= lane->position) {
        boundary_advance(boundary, partition, start);
        return;
    }

    /* The partition was cut back or made anew, so its offsets no longer mean what they did. */
    for (size_t i = 0; i < boundary->pending.count; i++)
        if (boundary->pending.items[i]->parts[index].end)
            boundary->pending.items[i]->flaw = "its topic was truncated";
    for (size_t i = 0; i < boundary->decided.count; i++)
        boundary->decided.items[i]->parts[index].end = 0;
    boundary->lanes_behind = 0;
    boundary->urgent = true;
    lane->position = start;
    lane->decided_end = 0;
}

static struct snapshot *start_snapshot(struct boundary *boundary, uint64_t name, struct bytes id,
                                       uint64_t index_key)
{
    struct snapshot *snapshot = snapshot_new(boundary->lanes, name, id);
    snapshot->born_round = boundary->round;
    pending_add(boundary, snapshot, index_key);
    return snapshot;
}

static void close_snapshot(struct boundary *boundary, struct snapshot *snapshot)
{
    if (snapshot->closed_round)
        return;
    snapshot->closed_round = boundary->round;
    boundary->urgent = true;
}

/* A marker ends a snapshot in its partition: what follows it under the same name is a repeat. So a record
 * belongs to the oldest of its name that is not marked there, and all newer ones are not marked either. */
static struct snapshot *find_named(struct boundary *boundary, const struct observation *observation,
                                   size_t index)
{
    struct snapshot *found = boundary->lane[index].recent;
    if (found && found->name == observation->name) {
        found = found->parts[index].marked ? found->newer : found;
        if (found && !found->parts[index].marked)
            return found;
    }

    struct snapshot *newest = pending_find(boundary, observation->name);
    found = NULL;
    for (struct snapshot *same = newest; same && !same->parts[index].marked; same = same->older)
        found = same;
    if (found)
        return found;
    if (observation->name == SNAPSHOT_UNNAMED)
        return start_snapshot(boundary, SNAPSHOT_UNNAMED, BYTES("unnamed"), SNAPSHOT_UNNAMED);
    found = start_snapshot(boundary, observation->name, observation->id, observation->name);
    found->repeat = newest || boundary_recalls_name(boundary, observation->name);
    return found;
}

static bool is_near(const struct snapshot *snapshot, int64_t time_ms, int64_t gap_ms)
{
    return snapshot && time_ms - snapshot->last_ms < gap_ms && snapshot->first_ms - time_ms < gap_ms;
}

/* Two that grow together later are joined by boundary_settle(), as is one that this search misses. */
static struct snapshot *find_near(struct boundary *boundary, const struct lane *lane)
{
    const struct snapshots *pending = &boundary->pending;
    int64_t gap_ms = boundary->options.gap_ms;
    if (lane->recent && lane->high_ms - lane->recent->last_ms < gap_ms)
        return lane->recent;
    for (size_t i = 1; i <= MIN_OF(pending->count, NEAR_SNAPSHOTS); i++)
        if (is_near(pending->items[pending->count - i], lane->high_ms, gap_ms))
            return pending->items[pending->count - i];

    uint64_t interval = (uint64_t)(lane->high_ms / MAX_OF(gap_ms, 1));
    for (uint64_t i = 0; i < 3; i++) {
        struct snapshot *snapshot = pending_find(boundary, interval + i - 1);
        if (is_near(snapshot, lane->high_ms, gap_ms))
            return snapshot;
    }
    return start_snapshot(boundary, SNAPSHOT_UNNAMED, BYTES(""), interval);
}

static struct snapshot *find(struct boundary *boundary, const struct observation *observation, size_t index)
{
    switch (boundary->options.kind) {
    case BOUNDARY_COUNT:
        return find_named(boundary, observation, index);
    case BOUNDARY_GAP:
        return find_near(boundary, &boundary->lane[index]);
    case BOUNDARY_DRAIN:
        if (boundary->pending.count)
            return boundary->pending.items[0];
        break;
    case BOUNDARY_MESSAGE:
        break;
    }
    struct snapshot *snapshot = start_snapshot(boundary, SNAPSHOT_UNNAMED, observation->id, 0);
    close_snapshot(boundary, snapshot);
    return snapshot;
}

static void note_count(struct snapshot *snapshot, struct bytes text, int64_t *declared)
{
    int64_t count;
    if (!text_to_int64(text_trim(text), &count) || count < 0)
        snapshot->flaw = "its row count is not a whole number";
    else if (*declared >= 0 && *declared != count)
        snapshot->flaw = "its records give different row counts";
    else
        *declared = count;
}

static void note_counts(struct boundary *boundary, struct snapshot *snapshot, struct part *part,
                        const struct observation *observation)
{
    if (observation->rows.data)
        note_count(snapshot, observation->rows, &snapshot->declared);
    if (observation->partition_rows.data)
        note_count(snapshot, observation->partition_rows, &part->declared);
    /* A row only gives notice of the time. The marker has the last word. */
    if (observation->marker || (!snapshot->markers && observation->time.source != TIME_UNKNOWN))
        snapshot->time = observation->time;
    part->marked = observation->marker;
    if (observation->marker || (observation->rows.data && (int64_t)snapshot->rows >= snapshot->declared))
        close_snapshot(boundary, snapshot);
}

static struct snapshot *take(struct boundary *boundary, const struct observation *observation, size_t index)
{
    struct lane *lane = &boundary->lane[index];
    int64_t time_ms = MAX_OF(observation->origin.timestamp_ms, 1); /* those with no timestamp all tie */

    if (boundary->options.kind == BOUNDARY_GAP)
        time_ms = lane->high_ms = MAX_OF(lane->high_ms, time_ms);
    struct snapshot *snapshot = lane->recent = find(boundary, observation, index);
    struct part *part = &snapshot->parts[index];

    if (!part->end)
        part->first = observation->origin.offset;
    part->end = observation->origin.offset + 1;
    part->rows += !observation->marker;
    snapshot->rows += !observation->marker;
    snapshot->markers += observation->marker;
    snapshot->first_ms = MIN_OF(snapshot->first_ms, time_ms);
    snapshot->last_ms = MAX_OF(snapshot->last_ms, time_ms);
    snapshot->stirred = true;
    if (snapshot->name != SNAPSHOT_UNNAMED)
        note_counts(boundary, snapshot, part, observation);
    boundary->settled = false;
    return snapshot;
}

struct snapshot *boundary_note(struct boundary *boundary, const struct observation *observation)
{
    size_t index = (size_t)(observation->origin.partition - boundary->lanes.first);
    struct lane *lane = &boundary->lane[index];
    int64_t offset = observation->origin.offset;

    if (offset < lane->position || is_past_drain(boundary, lane, offset))
        return NULL;
    if (lane->survivor_ms == INT64_MAX)
        lane->survivor_ms = observation->origin.timestamp_ms;
    if (offset < lane->decided_end && boundary_recalls_record(boundary, observation))
        return NULL;
    return take(boundary, observation, index);
}

/* Passes, and sorting records into snapshots. */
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

struct boundary *boundary_new(const struct boundary_options *options, struct partition_range range,
                              const json_t *saved, const int64_t *starts, void (*release)(void *buffered))
{
    struct boundary *boundary = memory_new(1, sizeof *boundary);
    boundary->options = *options;
    boundary->range = range;
    boundary->release = release;
    boundary->partitions = memory_new(range.count, sizeof *boundary->partitions);
    for (size_t i = 0; i < range.count; i++)
        boundary->partitions[i] =
            (struct partition_state){.position = starts[(size_t)range.first + i], .lost_from = -1};
    boundary_load(boundary, saved);

    /* The oldest scan that retention has left to a new stream may lack its beginning. */
    for (size_t i = 0; !saved && options->kind == BOUNDARY_GAP && i < range.count; i++) {
        struct partition_state *state = &boundary->partitions[i];
        state->lost_from = state->position - 1;
        state->after_loss_ms = INT64_MAX;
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
    free(boundary->partitions);
    free(boundary);
}

static struct partition_state *partition_state_of(const struct boundary *boundary, int32_t partition)
{
    return &boundary->partitions[partition - boundary->range.first];
}

int64_t boundary_position(const struct boundary *boundary, int32_t partition)
{
    return partition_state_of(boundary, partition)->position;
}

struct snapshot *const *boundary_pending(const struct boundary *boundary, size_t *count)
{
    *count = boundary->pending.count;
    return boundary->pending.items;
}

void boundary_begin_pass(struct boundary *boundary, const int64_t *ends, int64_t steady_ms, int64_t wall_ms)
{
    /* A pass that is not over only takes the new ends, so that pass 1 is all that was there at the start.
     */
    if (!boundary_in_pass(boundary)) {
        boundary->pass++;
        boundary->needs_pass = false;
    }
    boundary->pass_steady_ms = steady_ms;
    boundary->pass_wall_ms = wall_ms;
    boundary->ordered = false;
    boundary->partitions_behind = 0;
    for (size_t i = 0; i < boundary->range.count; i++) {
        struct partition_state *state = &boundary->partitions[i];
        state->end_offset = ends[(size_t)boundary->range.first + i];
        boundary->partitions_behind += state->position < state->end_offset;
    }
    for (size_t i = 0; i < boundary->pending.count; i++) {
        struct snapshot *snapshot = boundary->pending.items[i];
        if (snapshot->active)
            snapshot->idle_since_ms = steady_ms;
        snapshot->active = false;
    }
    if (!boundary->partitions_behind)
        boundary_end_pass(boundary);
}

bool boundary_in_pass(const struct boundary *boundary)
{
    return boundary->partitions_behind > 0;
}

bool boundary_wants_pass(const struct boundary *boundary)
{
    if (boundary->partitions_behind)
        return false;
    if (boundary->options.kind == BOUNDARY_DRAIN)
        return !boundary->ordered;
    return boundary->needs_pass || boundary->pass < (boundary->options.once ? 2U : 1U);
}

void boundary_reset_idle_time(struct boundary *boundary)
{
    for (size_t i = 0; i < boundary->pending.count; i++)
        boundary->pending.items[i]->active = true;
}

/* A drain ends where the topic did when the run began. */
static bool is_past_drain(const struct boundary *boundary, const struct partition_state *state,
                          int64_t offset)
{
    return boundary->options.kind == BOUNDARY_DRAIN && offset >= state->end_offset;
}

void boundary_advance(struct boundary *boundary, int32_t partition, int64_t offset)
{
    struct partition_state *state = partition_state_of(boundary, partition);
    if (is_past_drain(boundary, state, offset))
        offset = state->end_offset;
    if (offset <= state->position)
        return;
    bool arrives = state->position < state->end_offset && offset >= state->end_offset;
    state->position = offset;
    if (arrives && boundary->partitions_behind && --boundary->partitions_behind == 0)
        boundary_end_pass(boundary);
}

void boundary_skip_lost(struct boundary *boundary, int32_t partition, int64_t start)
{
    struct partition_state *state = partition_state_of(boundary, partition);
    size_t index = (size_t)(partition - boundary->range.first);

    if (state->lost_from < 0)
        state->lost_from = MIN_OF(state->position, start);
    state->after_loss_ms = INT64_MAX;
    boundary->ordered = false;
    if (start >= state->position) {
        boundary_advance(boundary, partition, start);
        return;
    }

    /* The partition was cut back or made anew, so its offsets no longer mean what they did. */
    for (size_t i = 0; i < boundary->pending.count; i++)
        if (boundary->pending.items[i]->spans[index].end)
            boundary->pending.items[i]->defect = "its topic was truncated";
    for (size_t i = 0; i < boundary->decided.count; i++)
        boundary->decided.items[i]->spans[index].end = 0;
    boundary->partitions_behind = 0;
    boundary->needs_pass = true;
    state->position = start;
    state->decided_end = 0;
}

static struct snapshot *start_snapshot(struct boundary *boundary, uint64_t name, struct bytes id,
                                       uint64_t index_key)
{
    struct snapshot *snapshot = snapshot_new(boundary->range, name, id);
    snapshot->first_pass = boundary->pass;
    pending_add(boundary, snapshot, index_key);
    return snapshot;
}

static void note_end(struct boundary *boundary, struct snapshot *snapshot)
{
    if (snapshot->end_pass)
        return;
    snapshot->end_pass = boundary->pass;
    boundary->needs_pass = true;
}

/* A marker ends a snapshot in its partition: what follows it under the same name is a repeat. So a record
 * belongs to the oldest of its name that is not marked there, and all newer ones are not marked either. */
static struct snapshot *find_named(struct boundary *boundary, const struct observation *observation,
                                   size_t index)
{
    struct snapshot *found = boundary->partitions[index].recent;
    if (found && found->name == observation->name) {
        found = found->spans[index].marked ? found->newer : found;
        if (found && !found->spans[index].marked)
            return found;
    }

    struct snapshot *newest = pending_find(boundary, observation->name);
    found = NULL;
    for (struct snapshot *same = newest; same && !same->spans[index].marked; same = same->older)
        found = same;
    if (found)
        return found;
    if (observation->name == SNAPSHOT_UNNAMED)
        return start_snapshot(boundary, SNAPSHOT_UNNAMED, BYTES("unnamed"), SNAPSHOT_UNNAMED);
    found = start_snapshot(boundary, observation->name, observation->id, observation->name);
    found->repeat = newest || decided_has_name(boundary, observation->name);
    return found;
}

static bool is_near(const struct snapshot *snapshot, int64_t time_ms, int64_t gap_ms)
{
    return snapshot && time_ms - snapshot->last_ms < gap_ms && snapshot->first_ms - time_ms < gap_ms;
}

/* Two that grow together later are joined by boundary_end_pass(), as is one that this search misses. */
static struct snapshot *find_near(struct boundary *boundary, const struct partition_state *state)
{
    const struct snapshots *pending = &boundary->pending;
    int64_t gap_ms = boundary->options.gap_ms;
    if (state->recent && state->high_ms - state->recent->last_ms < gap_ms)
        return state->recent;
    for (size_t i = 1; i <= MIN_OF(pending->count, NEAR_SNAPSHOTS); i++)
        if (is_near(pending->items[pending->count - i], state->high_ms, gap_ms))
            return pending->items[pending->count - i];

    uint64_t interval = (uint64_t)(state->high_ms / MAX_OF(gap_ms, 1));
    for (uint64_t i = 0; i < 3; i++) {
        struct snapshot *snapshot = pending_find(boundary, interval + i - 1);
        if (is_near(snapshot, state->high_ms, gap_ms))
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
        return find_near(boundary, &boundary->partitions[index]);
    case BOUNDARY_DRAIN:
        if (boundary->pending.count)
            return boundary->pending.items[0];
        break;
    case BOUNDARY_MESSAGE:
        break;
    }
    struct snapshot *snapshot = start_snapshot(boundary, SNAPSHOT_UNNAMED, observation->id, 0);
    note_end(boundary, snapshot);
    return snapshot;
}

static void note_count(struct snapshot *snapshot, struct bytes text, int64_t *declared)
{
    int64_t count;
    if (!text_to_int64(text_trim(text), &count) || count < 0)
        snapshot->defect = "its row count is not a whole number";
    else if (*declared >= 0 && *declared != count)
        snapshot->defect = "its records give different row counts";
    else
        *declared = count;
}

static void note_counts(struct boundary *boundary, struct snapshot *snapshot, struct partition_span *span,
                        const struct observation *observation)
{
    if (observation->rows.data)
        note_count(snapshot, observation->rows, &snapshot->declared);
    if (observation->partition_rows.data)
        note_count(snapshot, observation->partition_rows, &span->declared);
    /* A row's time header is used only until the marker comes, which overrides it. */
    if (observation->marker || (!snapshot->markers && observation->time.source != TIME_UNKNOWN))
        snapshot->time = observation->time;
    span->marked = observation->marker;
    if (observation->marker || (observation->rows.data && (int64_t)snapshot->rows >= snapshot->declared))
        note_end(boundary, snapshot);
}

static struct snapshot *add_record(struct boundary *boundary, const struct observation *observation,
                                   size_t index)
{
    struct partition_state *state = &boundary->partitions[index];
    int64_t time_ms = MAX_OF(observation->origin.timestamp_ms, 1); /* those with no timestamp all tie */

    if (boundary->options.kind == BOUNDARY_GAP)
        time_ms = state->high_ms = MAX_OF(state->high_ms, time_ms);
    struct snapshot *snapshot = state->recent = find(boundary, observation, index);
    struct partition_span *span = &snapshot->spans[index];

    if (!span->end)
        span->first = observation->origin.offset;
    span->end = observation->origin.offset + 1;
    span->rows += observation_rows(observation);
    snapshot->rows += observation_rows(observation);
    snapshot->markers += observation->marker;
    snapshot->first_ms = MIN_OF(snapshot->first_ms, time_ms);
    snapshot->last_ms = MAX_OF(snapshot->last_ms, time_ms);
    snapshot->active = true;
    if (observation->covers.data || observation->since.data)
        snapshot_note_part(snapshot, observation->covers, observation->since);
    if (snapshot->name != SNAPSHOT_UNNAMED)
        note_counts(boundary, snapshot, span, observation);
    boundary->ordered = false;
    return snapshot;
}

struct snapshot *boundary_note(struct boundary *boundary, const struct observation *observation)
{
    size_t index = (size_t)(observation->origin.partition - boundary->range.first);
    struct partition_state *state = &boundary->partitions[index];
    int64_t offset = observation->origin.offset;

    if (offset < state->position || is_past_drain(boundary, state, offset))
        return NULL;
    if (state->after_loss_ms == INT64_MAX)
        state->after_loss_ms = observation->origin.timestamp_ms;
    if (offset < state->decided_end && decided_has_record(boundary, observation))
        return NULL;
    return add_record(boundary, observation, index);
}

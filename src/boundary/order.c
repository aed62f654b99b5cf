/* Puts the undecided snapshots in order at the end of a pass. */
#include "boundary/internal.h"

#include <stdlib.h>

#include "base/memory.h"

static size_t first_partition(const struct snapshot *snapshot)
{
    size_t index = 0;
    while (!snapshot->spans[index].end)
        index++;
    return index;
}

/* Nothing in it depends on the order of arrival. */
static int compare_starts(const void *left, const void *right)
{
    const struct snapshot *a = *(struct snapshot *const *)left, *b = *(struct snapshot *const *)right;
    if (a->first_ms != b->first_ms)
        return a->first_ms < b->first_ms ? -1 : 1;
    size_t index = first_partition(a), other = first_partition(b);
    if (index != other)
        return index < other ? -1 : 1;
    return (a->spans[index].first > b->spans[index].first) - (a->spans[index].first < b->spans[index].first);
}

/* Snapshots with the same timestamp that have records in one partition, in the order of those. */
struct partition_order {
    struct snapshot **items;
    size_t count, at;
};

static int compare_offsets(const void *left, const void *right, void *index)
{
    int64_t a = (*(struct snapshot *const *)left)->spans[*(size_t *)index].first;
    int64_t b = (*(struct snapshot *const *)right)->spans[*(size_t *)index].first;
    return (a > b) - (a < b);
}

static struct snapshot *first_unplaced(struct partition_order *order)
{
    while (order->items[order->at]->placed)
        order->at++;
    return order->items[order->at];
}

/* Walks back to a snapshot that is first in all its partitions. The bound on steps ends a cycle, which
 * interleaved producers can make. */
static struct snapshot *walk_back(struct snapshot *from, struct partition_order *orders)
{
    for (size_t index = 0, steps = 0; index < from->range.count && steps < from->range.count;) {
        struct snapshot *first = from->spans[index].end ? first_unplaced(&orders[index]) : from;
        if (snapshot_precedes(first, from)) {
            from = first;
            steps++;
            index = 0;
        } else {
            index++;
        }
    }
    return from;
}

/* Log order is only partial, so qsort() cannot give it. */
static void order_ties(struct snapshot **tied, size_t count)
{
    size_t partitions = tied[0]->range.count;
    struct partition_order *orders = memory_new(partitions, sizeof *orders);
    struct snapshot **room = memory_new((partitions + 1) * count, sizeof(struct snapshot *));
    struct partition_order all = {memcpy(room, tied, count * sizeof(struct snapshot *)), count, 0};

    for (size_t index = 0; index < partitions; index++) {
        struct partition_order *order = &orders[index];
        order->items = room + (index + 1) * count;
        for (size_t i = 0; i < count; i++)
            if (tied[i]->spans[index].end)
                order->items[order->count++] = tied[i];
        qsort_r(order->items, order->count, sizeof(struct snapshot *), compare_offsets, &index);
    }
    for (size_t i = 0; i < count; i++) {
        tied[i] = walk_back(first_unplaced(&all), orders);
        tied[i]->placed = true;
    }
    for (size_t i = 0; i < count; i++)
        tied[i]->placed = false;
    free(room);
    free(orders);
}

static void sort_pending(struct snapshots *pending)
{
    if (pending->count > 1)
        qsort(pending->items, pending->count, sizeof(struct snapshot *), compare_starts);
    for (size_t start = 0, end = 0; start < pending->count; start = end) {
        while (end < pending->count && pending->items[end]->first_ms == pending->items[start]->first_ms)
            end++;
        if (end - start > 1)
            order_ties(pending->items + start, end - start);
    }
}

static void join(struct boundary *boundary, struct snapshot *into, struct snapshot *from)
{
    snapshot_absorb(into, from);
    boundary_drop_buffer(boundary, into);
    boundary_drop_buffer(boundary, from);
    for (size_t i = 0; i < boundary->range.count; i++)
        if (boundary->partitions[i].recent == from)
            boundary->partitions[i].recent = into;
    pending_unindex(boundary, from);
    snapshot_free(from);
}

/* A snapshot's end is seen when a later one begins. */
static void find_gaps(struct boundary *boundary)
{
    struct snapshots *pending = &boundary->pending;
    size_t kept = 0;

    for (size_t i = 0; i < pending->count; i++) {
        struct snapshot *snapshot = pending->items[i], *last = kept ? pending->items[kept - 1] : NULL;
        if (last && snapshot->first_ms - last->last_ms < boundary->options.gap_ms)
            join(boundary, last, snapshot);
        else
            pending->items[kept++] = snapshot;
    }
    pending->count = kept;
    for (size_t i = 0; i < kept; i++) {
        struct snapshot *snapshot = pending->items[i];
        snapshot->end_pass = i + 1 < kept ? pending->items[i + 1]->first_pass : 0;
        boundary->needs_pass |= snapshot->end_pass == boundary->pass;
    }
}

/* Without a row count, any snapshot that began before the first surviving record may lack rows. Its
 * range is stretched over the hole, so that a new owner finds the loss too. */
static void mark_losses(struct boundary *boundary, size_t index)
{
    struct partition_state *state = &boundary->partitions[index];
    bool uncounted = boundary->options.kind == BOUNDARY_GAP || boundary->options.kind == BOUNDARY_DRAIN;

    for (size_t i = 0; uncounted && i < boundary->pending.count; i++) {
        struct snapshot *snapshot = boundary->pending.items[i];
        struct partition_span *span = &snapshot->spans[index];
        if (snapshot->first_ms > state->after_loss_ms)
            continue;
        snapshot->defect = "retention removed records that may have been part of it";
        span->first = span->end ? MIN_OF(span->first, state->lost_from) : state->lost_from;
        span->end = MAX_OF(span->end, state->lost_from + 1);
    }
    state->lost_from = -1;
    state->after_loss_ms = 0;
}

void boundary_end_pass(struct boundary *boundary)
{
    sort_pending(&boundary->pending);
    if (boundary->options.kind == BOUNDARY_GAP)
        find_gaps(boundary);
    for (size_t i = 0; i < boundary->range.count; i++)
        if (boundary->partitions[i].lost_from >= 0)
            mark_losses(boundary, i);
    pending_find_restarts(boundary, boundary->pending.count);
    boundary->newest_complete = NULL;
    boundary->ordered = true;
}

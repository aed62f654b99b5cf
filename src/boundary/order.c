/* Putting the undecided snapshots in order, once a round has shown all there is to see. */
#include "boundary/internal.h"

#include <stdlib.h>

#include "base/memory.h"

static size_t first_lane(const struct snapshot *snapshot)
{
    size_t lane = 0;
    while (!snapshot->parts[lane].end)
        lane++;
    return lane;
}

/* Nothing in it depends on the order of arrival. */
static int compare_starts(const void *left, const void *right)
{
    const struct snapshot *a = *(struct snapshot *const *)left, *b = *(struct snapshot *const *)right;
    if (a->first_ms != b->first_ms)
        return a->first_ms < b->first_ms ? -1 : 1;
    size_t lane = first_lane(a), other = first_lane(b);
    if (lane != other)
        return lane < other ? -1 : 1;
    return (a->parts[lane].first > b->parts[lane].first) - (a->parts[lane].first < b->parts[lane].first);
}

/* Snapshots with the same timestamp that have records in one partition, in the order of those. */
struct lane_order {
    struct snapshot **items;
    size_t count, at;
};

static int compare_offsets(const void *left, const void *right, void *lane)
{
    int64_t a = (*(struct snapshot *const *)left)->parts[*(size_t *)lane].first;
    int64_t b = (*(struct snapshot *const *)right)->parts[*(size_t *)lane].first;
    return (a > b) - (a < b);
}

static struct snapshot *first_unplaced(struct lane_order *order)
{
    while (order->items[order->at]->placed)
        order->at++;
    return order->items[order->at];
}

/* Walks back to a snapshot that is first in all its partitions. The bound on steps ends a cycle, which
 * interleaved producers can make. */
static struct snapshot *walk_back(struct snapshot *from, struct lane_order *orders)
{
    for (size_t lane = 0, steps = 0; lane < from->lanes.count && steps < from->lanes.count;) {
        struct snapshot *first = from->parts[lane].end ? first_unplaced(&orders[lane]) : from;
        if (snapshot_precedes(first, from)) {
            from = first;
            steps++;
            lane = 0;
        } else {
            lane++;
        }
    }
    return from;
}

/* Log order is only partial, so qsort() cannot give it. */
static void order_ties(struct snapshot **tied, size_t count)
{
    size_t lanes = tied[0]->lanes.count;
    struct lane_order *orders = memory_new(lanes, sizeof *orders);
    struct snapshot **room = memory_new((lanes + 1) * count, sizeof(struct snapshot *));
    struct lane_order all = {memcpy(room, tied, count * sizeof(struct snapshot *)), count, 0};

    for (size_t lane = 0; lane < lanes; lane++) {
        struct lane_order *order = &orders[lane];
        order->items = room + (lane + 1) * count;
        for (size_t i = 0; i < count; i++)
            if (tied[i]->parts[lane].end)
                order->items[order->count++] = tied[i];
        qsort_r(order->items, order->count, sizeof(struct snapshot *), compare_offsets, &lane);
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
    for (size_t i = 0; i < boundary->lanes.count; i++)
        if (boundary->lane[i].recent == from)
            boundary->lane[i].recent = into;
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
        snapshot->closed_round = i + 1 < kept ? pending->items[i + 1]->born_round : 0;
        boundary->urgent |= snapshot->closed_round == boundary->round;
    }
}

/* With no count to tell, any snapshot that began before the first surviving record may lack rows. Its
 * range is stretched over the hole, so that a new owner finds the loss too. */
static void mark_losses(struct boundary *boundary, size_t index)
{
    struct lane *lane = &boundary->lane[index];
    bool uncounted = boundary->options.kind == BOUNDARY_GAP || boundary->options.kind == BOUNDARY_DRAIN;

    for (size_t i = 0; uncounted && i < boundary->pending.count; i++) {
        struct snapshot *snapshot = boundary->pending.items[i];
        struct part *part = &snapshot->parts[index];
        if (snapshot->first_ms > lane->survivor_ms)
            continue;
        snapshot->flaw = "retention removed records that may have been part of it";
        part->first = part->end ? MIN_OF(part->first, lane->lost_from) : lane->lost_from;
        part->end = MAX_OF(part->end, lane->lost_from + 1);
    }
    lane->lost_from = -1;
    lane->survivor_ms = 0;
}

void boundary_settle(struct boundary *boundary)
{
    sort_pending(&boundary->pending);
    if (boundary->options.kind == BOUNDARY_GAP)
        find_gaps(boundary);
    for (size_t i = 0; i < boundary->lanes.count; i++)
        if (boundary->lane[i].lost_from >= 0)
            mark_losses(boundary, i);
    pending_find_restarts(boundary, boundary->pending.count);
    boundary->newest_complete = NULL;
    boundary->settled = true;
}

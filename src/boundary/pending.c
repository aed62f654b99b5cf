/* The undecided snapshots. A backlog holds many thousands, so neither noting a record nor deciding the oldest
 * snapshot may visit them all. */
#include "boundary/internal.h"

#include <search.h>
#include <stdlib.h>

#include "base/memory.h"

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = ((const struct snapshot *)left)->index_key, b = ((const struct snapshot *)right)->index_key;
    return (a > b) - (a < b);
}

void pending_add(struct boundary *boundary, struct snapshot *snapshot, uint64_t index_key)
{
    snapshot->index_key = index_key;
    struct snapshot **newest = memory_checked(tsearch(snapshot, &boundary->pending_index, compare_keys));
    if (*newest != snapshot) {
        snapshot->older = *newest;
        snapshot->older->newer = snapshot;
        *newest = snapshot;
    }
    snapshots_add(&boundary->pending, snapshot);
}

struct snapshot *pending_find(const struct boundary *boundary, uint64_t index_key)
{
    struct snapshot **newest =
        tfind(&(struct snapshot){.index_key = index_key}, &boundary->pending_index, compare_keys);
    return newest ? *newest : NULL;
}

void pending_unindex(struct boundary *boundary, struct snapshot *snapshot)
{
    if (snapshot->older)
        snapshot->older->newer = snapshot->newer;
    if (snapshot->newer)
        snapshot->newer->older = snapshot->older;
    else if (snapshot->older)
        *(struct snapshot **)tfind(snapshot, &boundary->pending_index, compare_keys) = snapshot->older;
    else
        tdelete(snapshot, &boundary->pending_index, compare_keys);
}

void pending_find_restarts(struct boundary *boundary, size_t count)
{
    const struct snapshots *pending = &boundary->pending;
    for (size_t i = count; i-- > 0;)
        for (size_t index = 0; index < boundary->range.count; index++) {
            struct partition_span *span = &pending->items[i]->spans[index];
            int64_t later = i + 1 < pending->count ? pending->items[i + 1]->spans[index].restart : INT64_MAX;
            span->restart = span->end ? MIN_OF(span->first, later) : later;
        }
}

void pending_remove(struct boundary *boundary, struct snapshot *snapshot)
{
    size_t index = 0;
    while (boundary->pending.items[index] != snapshot)
        boundary->pending.items[index++]->later_decided++;
    snapshots_remove(&boundary->pending, index);
    pending_unindex(boundary, snapshot);
    pending_find_restarts(boundary, index);
}

int64_t pending_first_offset(const struct boundary *boundary, size_t index)
{
    const struct snapshots *pending = &boundary->pending;
    if (boundary->ordered && pending->count)
        return pending->items[0]->spans[index].restart;
    int64_t first = INT64_MAX;
    for (size_t i = 0; i < pending->count; i++)
        if (pending->items[i]->spans[index].end)
            first = MIN_OF(first, pending->items[i]->spans[index].first);
    return first;
}

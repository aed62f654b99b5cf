#include "apply/offsets.h"

#include "base/digest.h"
#include "base/memory.h"

struct last_record offsets_describe(const struct record *record)
{
    uint64_t digest = digest_quick(record->key, (uint64_t)record->origin.timestamp_ms);
    return (struct last_record){.known = true,
                                .offset = record->origin.offset,
                                .timestamp_ms = record->origin.timestamp_ms,
                                .digest = digest_quick(record->value, digest)};
}

struct partition_offset *offsets_at(struct offsets *offsets, size_t partition)
{
    if (partition >= offsets->count)
        offsets->items = memory_resize(offsets->items, partition + 1, sizeof *offsets->items);
    while (offsets->count <= partition)
        offsets->items[offsets->count++] = (struct partition_offset){.last = NO_LAST_RECORD};
    return &offsets->items[partition];
}

struct partition_offset offsets_get(const struct offsets *offsets, size_t partition)
{
    return partition < offsets->count ? offsets->items[partition]
                                      : (struct partition_offset){.last = NO_LAST_RECORD};
}

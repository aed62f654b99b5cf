/* How far a table has had each partition of a topic. */
#pragma once

#include "source/records.h"

/* The last record before a position, by which its topic is told from a later one of the same name. */
struct last_record {
    bool known;     /* false for a position that format 1 stored */
    int64_t offset; /* -1 if there was no record */
    int64_t timestamp_ms;
    uint64_t digest;
};

struct partition_offset {
    int64_t next; /* of the first record that is not applied, or 0 */
    struct last_record last;
};

/* By partition. A zeroed struct is empty. */
struct offsets {
    struct partition_offset *items;
    size_t count;
};

#define NO_LAST_RECORD ((struct last_record){.known = true, .offset = -1})

struct last_record offsets_describe(const struct record *record);

/* Adds the partition if need be. The result lasts until the next call. */
struct partition_offset *offsets_at(struct offsets *offsets, size_t partition);
struct partition_offset offsets_get(const struct offsets *offsets, size_t partition);

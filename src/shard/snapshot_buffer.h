/* The rows of undecided snapshots, on their way to a collector.
 *
 * One snapshot at a time is live: its rows go to the collector as they are read. The others' wait in
 * a buffer pool of bounded size: small ones in memory, and large ones on disk. What does not fit there is
 * dropped, and read again when its turn comes. */
#pragma once

#include "boundary/snapshot.h"
#include "diff/collect.h"
#include "diff/spool.h"
#include "shard/classify.h"

struct buffer_pool {
    struct records *records;
    bool tables; /* each record holds a whole table */
    size_t limit_bytes;
    size_t used_bytes;
    struct snapshot_buffer *live; /* or NULL */
    struct spool spool;           /* emptied whenever no batch is left in it */
    size_t spilled_batches;
};

struct buffered_batch {
    struct batch batch; /* once it is spilled, it has no data, and its offset is in the pool's spool */
    size_t spilled_bytes;
};

struct snapshot_buffer {
    struct buffer_pool *pool;
    const struct snapshot *snapshot;
    bool is_covered; /* its collector was told which scope it covers */
    struct buffered_batch *batches;
    size_t count, capacity, taken;
    size_t spilled;        /* the batches below this are on disk, or taken */
    size_t held_bytes;     /* its share of the buffer pool */
    size_t seen_bytes;     /* about what it would take to buffer all of it */
    uint64_t rows;         /* added so far */
    bool dropped;          /* some are missing, so none is kept */
    struct error *failure; /* why it will be rejected, or NULL; no more rows are kept */

    /* From its markers. */
    struct buffer columns, masked;
    bool caseless;
    bool has_as_of;
    int64_t as_of_ms;
};

/* Gives the snapshot an empty buffer, in place of any that it has. */
struct snapshot_buffer *snapshot_buffer_start(struct buffer_pool *pool, struct snapshot *snapshot);
void snapshot_buffer_release(void *buffered);

/* A row of the live snapshot goes to `batch`, if that is not NULL. A bad record
 * fails the snapshot, and not the call. */
bool snapshot_buffer_add(struct snapshot_buffer *buffered, const struct record_info *info,
                         struct batch *batch, struct error *err);

/* Moves its oldest buffered batch to *batch, which is left with no codec if there is none. */
bool snapshot_buffer_take(struct snapshot_buffer *buffered, struct batch *batch, struct error *err);

/* Frees its memory: spills the rest of one that is partly on disk, and drops any other. */
void snapshot_buffer_evict(struct snapshot_buffer *buffered);

/* After either, it is no longer live. */
void snapshot_buffer_drop(struct snapshot_buffer *buffered);
void snapshot_buffer_fail(struct snapshot_buffer *buffered, const struct error *cause);

/* Tells the collector of the columns that the markers declared. */
bool snapshot_buffer_declare(const struct snapshot_buffer *buffered, struct collector *collector,
                             struct error *err);

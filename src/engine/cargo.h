/* The rows of undecided snapshots, on their way to a collector.
 *
 * One snapshot at a time is live: its rows go to the collector as they are read. The others' wait in
 * a stash of bounded size. What does not fit there is dropped, and read again when its turn comes. */
#pragma once

#include "boundary/snapshot.h"
#include "diff/collect.h"
#include "engine/sight.h"

struct stash {
    struct records *records;
    bool tables; /* each record holds a whole table */
    size_t limit_bytes;
    size_t used_bytes;
    struct cargo *live; /* or NULL */
};

struct cargo {
    struct stash *stash;
    struct batch *batches;
    size_t count, capacity, taken;
    size_t held_bytes;     /* its share of the stash */
    size_t seen_bytes;     /* about what it would take to stash it whole */
    uint64_t rows;         /* records added */
    bool dropped;          /* some are missing, so none is kept */
    struct error *failure; /* why it will be rejected, or NULL; no more rows are kept */

    /* From its markers. */
    struct buffer columns;
    bool caseless;
    bool has_as_of;
    int64_t as_of_ms;
};

/* Gives the snapshot an empty cargo, in place of any that it has. */
struct cargo *cargo_start(struct stash *stash, struct snapshot *snapshot);
void cargo_release(void *cargo);

/* A row of the live cargo goes to `batch`, if that is not NULL. A fault of the record's own
 * fails the cargo, and not the call. */
bool cargo_add(struct cargo *cargo, const struct sight *sight, struct batch *batch, struct error *err);

/* Moves its oldest stashed batch to *batch. False if there is none. */
bool cargo_take(struct cargo *cargo, struct batch *batch);

/* After either, it is no longer live. */
void cargo_drop(struct cargo *cargo);
void cargo_fail(struct cargo *cargo, const struct error *cause);

/* Tells the collector of the columns that the markers declared. */
bool cargo_declare(const struct cargo *cargo, struct collector *collector, struct error *err);

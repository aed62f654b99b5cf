/* The intake's parts, shared by intake.c, pump.c and reread.c only.
 *
 * There are two ways of reading, which share one pump: the scan, which goes forward and tells the
 * boundary of each record, and the second reading of known ranges. Either runs inside the collector's
 * source while a snapshot is live, so that fetching overlaps with decoding. */
#pragma once

#include "engine/anchor.h"
#include "engine/cargo.h"
#include "engine/intake.h"

enum { READ_AHEAD_SNAPSHOTS = 256 };

struct intake {
    struct source source; /* first, to be cast */
    const struct shard_options *options;
    struct log *log;
    const struct ledger *ledger;
    struct reference *store;
    struct boundary *boundary;
    struct lanes lanes;
    size_t partitions;
    int64_t *ends; /* by partition, as are the next two */
    int64_t *from, *until;

    struct anchor_tracker anchors;
    bool unconfirmed; /* records were read since the last intake_confirm() */

    struct stash stash;
    struct collector *collector; /* of the live cargo, if there still is one */
    struct cargo *rising;        /* big enough to go live; only between a pump and its caller */

    bool scanning; /* the log's reading is the scan's */
    bool ended;    /* this spell of reading is over */
    bool got;      /* and something came in it */
    int64_t wait_ms, deadline_ms;
    uint64_t polls;
    struct error breakdown; /* of the reading, inside the collector's source */

    /* In a second reading. */
    struct snapshot *wanted[READ_AHEAD_SNAPSHOTS];
    size_t wanted_count, wanted_recent;
    size_t lanes_left;
};

static inline int32_t intake_partition_at(const struct intake *intake, size_t lane)
{
    return intake->lanes.first + (int32_t)lane;
}

/* intake.c */

/* Copies one edge of each partition. If their number has changed it sets *resized, or without that fails. */
bool intake_ask(struct intake *intake, enum log_edge edge, int64_t *out, bool *resized, struct error *err);

/* Reads on from `from`. */
bool intake_seek(struct intake *intake, struct error *err);
bool intake_sight(struct intake *intake, const struct log_item *item, struct sight *sight, struct error *err);

/* Each way of reading takes one item. The live snapshot's rows go to `batch`, if there is one. */
bool intake_scan_item(struct intake *intake, const struct log_item *item, struct batch *batch,
                      struct error *err);
bool reread_item(struct intake *intake, const struct log_item *item, struct batch *batch, struct error *err);

/* pump.c */

/* Polls the log once, for whichever reading is under way. */
bool pump_once(struct intake *intake, struct batch *batch, struct error *err);
bool pump_next_batch(struct source *source, struct batch *batch, struct error *err);

/* Reads until `ended`, and leaves nothing of the live cargo in the stash. */
bool pump_run(struct intake *intake, struct error *err);

/* Drops the cargo that was live, if it is another. */
bool pump_make_live(struct intake *intake, struct cargo *cargo, struct error *err);

/* Closes a collector whose cargo is no longer live. That can happen at any moment, even inside the
 * collector's own source, so the closing has to wait. */
void pump_reap(struct intake *intake);

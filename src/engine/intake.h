/* A shard's input: records in, rulings and collected snapshots out.
 *
 * A shard that keeps up fetches each record once. Under a backlog the log is read to its end first,
 * and a snapshot whose rows did not fit in memory is read again when its turn comes. */
#pragma once

#include "boundary/boundary.h"
#include "diff/collect.h"
#include "engine/shard.h"

struct intake;

/* `saved` is from boundary_save(), or NULL to start at the beginning of the topic. The other
 * arguments outlive the intake. The ledger is consulted whenever a snapshot begins to be collected. */
bool intake_open(const struct shard_options *options, struct log *log, const struct ledger *ledger,
                 struct reference *store, const json_t *saved, struct intake **out, struct error *err);
void intake_close(struct intake *intake); /* accepts NULL */

/* Anchors, as JSON, tie the positions to this topic and not to a later one of its name. Load them, or
 * NULL, before the first read. */
void intake_load_anchors(struct intake *intake, const json_t *anchors);
json_t *intake_save_anchors(const struct intake *intake);

/* Proves that all that was read so far came from one topic. ERROR_RETRY if it was made again meanwhile. */
bool intake_confirm(struct intake *intake, struct error *err);
bool intake_unconfirmed(const struct intake *intake); /* whether anything was read since */

/* The first partition that is not read to the end last asked for. False if there is none. */
bool intake_find_behind(const struct intake *intake, int32_t *partition, int64_t *position);

struct boundary *intake_boundary(const struct intake *intake);
struct lanes intake_lanes(const struct intake *intake);
size_t intake_partitions(const struct intake *intake);
int64_t intake_lag(const struct intake *intake);

/* Asks for the ends, and begins a round; unless *resized, when the topic has other partitions than it
 * had, and the intake must be opened again. */
bool intake_begin_round(struct intake *intake, bool *resized, struct error *err);

/* Reads until a round ends or is wanted, or `deadline_ms` passes, or nothing comes for `wait_ms`.
 * Sets *got if anything came. */
bool intake_read(struct intake *intake, int64_t wait_ms, int64_t deadline_ms, bool *got, struct error *err);

struct collected {
    struct collector *collector; /* the caller's to close */
    int64_t ts_ms;
    bool gone; /* on failure: its records are no longer all in the topic */
};

/* Collects a complete snapshot, pending or from a checkpoint. What is wrong with it is ERROR_INPUT. */
bool intake_collect(struct intake *intake, struct snapshot *snapshot, struct collected *out,
                    struct error *err);

/* Someone else has used the log's reading. */
void intake_displace(struct intake *intake);

/* The ledger has changed, so rows that were collected under the old one must be read again. */
void intake_recollect(struct intake *intake);

bool intake_park(struct intake *intake, struct error *err);

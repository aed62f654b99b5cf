/* Bringing the local store up to date with the state topic, of which it is a cache. */
#pragma once

#include "shard/checkpoint.h"
#include "shard/partition_read.h"
#include "state/store.h"

/* Locks the store. One that is damaged gives NULL, for restore_run() to rebuild. */
bool restore_open(const char *dir, struct store **out, struct error *err);

/* Replays the state partition that `source` names, up to `edge`, and checks the result against the last
 * checkpoint. Failing that it rebuilds the store beside the old one, and replaces *store. The caller
 * frees *store and *out, even on failure. */
bool restore_run(const struct partition_read *source, enum offset_edge edge, const char *dir,
                 struct store **store, struct checkpoint *out, struct error *err);

/* Commits the store, with a note of the checkpoint that is at `offset` in the state partition. */
bool restore_commit(struct store *store, const struct checkpoint *checkpoint, int64_t offset,
                    struct error *err);

/* Bringing the local store level with the state topic, which rules. */
#pragma once

#include "shard/checkpoint.h"
#include "shard/scan.h"
#include "state/store.h"

/* Locks the store. One that is damaged gives NULL, for restore_run() to rebuild. */
bool restore_open(const char *dir, struct store **out, struct error *err);

/* Replays the state partition that `source` names, up to `edge`, and proves the result against the last
 * checkpoint. Failing that it rebuilds the store beside the old one, and replaces *store. The caller
 * frees *store and *out, even on failure. */
bool restore_run(const struct scan *source, enum offset_edge edge, const char *dir, struct store **store,
                 struct checkpoint *out, struct error *err);

/* Commits the store, with a note of the checkpoint that is at `offset` in the state partition. */
bool restore_commit(struct store *store, const struct checkpoint *checkpoint, int64_t offset,
                    struct error *err);

/* The join of a scoped stream, and the removal of every scope when a reset changes the key. */
#pragma once

#include "diff/merge_join.h"

/* As merge_join_bins(). The bins divide the scopes, so each scope is one thread's. Only the scopes that the
 * snapshot covers are read, and each is checked against its record. */
bool scope_join_bins(struct merge_join *join, size_t range, size_t first_bin, size_t last_bin,
                     struct error *err);

/* For a plan that sweeps, after its last bin: deletes the entries from scope `first` on, and the records. */
bool scope_join_sweep_rest(struct merge_join *join, uint64_t first, struct error *err);

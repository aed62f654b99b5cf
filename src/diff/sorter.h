/* The items of all bin sets, in order, for a range of bins. */
#pragma once

#include "diff/bin_set.h"

/* For one thread. Several may read the same bin sets. */
struct sorter;

struct sorter *sorter_new(struct bin_set *const *bin_sets, size_t bin_set_count, const char *dir,
                          size_t memory_bytes);
void sorter_free(struct sorter *sorter); /* accepts NULL */

/* From now on, items come in any order. */
void sorter_skip_sorting(struct sorter *sorter);

void sorter_seek(struct sorter *sorter, size_t first_bin, size_t last_bin);

/* *item is NULL at the end, and otherwise borrowed until the next call.
 * *repeats says that the next item has the same position. */
bool sorter_next(struct sorter *sorter, const struct item **item, bool *repeats, struct error *err);

/* The items of all shelves, in order, for a range of bins. */
#pragma once

#include "diff/shelf.h"

/* For one thread. Several may read the same shelves. */
struct sorted;

struct sorted *sorted_new(struct shelf *const *shelves, size_t shelf_count, const char *dir,
                          size_t memory_bytes);
void sorted_free(struct sorted *sorted); /* accepts NULL */

void sorted_seek(struct sorted *sorted, size_t first_bin, size_t last_bin);

/* *item is NULL at the end, and otherwise borrowed until the next call.
 * *repeats says that the next item has the same position. */
bool sorted_next(struct sorted *sorted, const struct item **item, bool *repeats, struct error *err);

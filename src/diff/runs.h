/* Sorted runs of items on disk, merged as they are read: for a bin too large to sort in memory. */
#pragma once

#include "diff/bin_set.h"

struct runs;

/* By position, and equal positions in the order in which they were read. */
static inline int item_compare(const struct item *a, const struct item *b)
{
    int order = position_compare(item_position(a), item_position(b));
    return order ? order : (a->address > b->address) - (a->address < b->address);
}

struct runs *runs_new(const char *dir);
void runs_free(struct runs *runs); /* accepts NULL */

/* Add one run's items in order, then end it. */
bool runs_add(struct runs *runs, const struct item *item, struct error *err);
bool runs_end_run(struct runs *runs, struct error *err);

bool runs_start(struct runs *runs, size_t memory_bytes, struct error *err);

/* The lowest item, or NULL. */
const struct item *runs_peek(const struct runs *runs);
bool runs_advance(struct runs *runs, struct error *err);

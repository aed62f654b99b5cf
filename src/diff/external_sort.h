/* Sorted runs of items on disk, merged as they are read: for a bin too large to sort in memory. */
#pragma once

#include "diff/bin_set.h"

struct external_sort;

/* By position, and equal positions in the order in which they were read. A dead letter has no scope, so it
 * may stand between two scopes, but never within one. */
static inline int item_compare(const struct item *a, const struct item *b)
{
    if (a->digest != b->digest)
        return a->digest < b->digest ? -1 : 1;
    int order = position_compare(item_position(a), item_position(b));
    return order ? order : (a->address > b->address) - (a->address < b->address);
}

struct external_sort *external_sort_new(const char *dir);
void external_sort_free(struct external_sort *runs); /* accepts NULL */

/* Add one run's items in order, then end it. */
bool external_sort_add(struct external_sort *runs, const struct item *item, struct error *err);
bool external_sort_end_run(struct external_sort *runs, struct error *err);

bool external_sort_start(struct external_sort *runs, size_t memory_bytes, struct error *err);

/* The lowest item, or NULL. */
const struct item *external_sort_peek(const struct external_sort *runs);
bool external_sort_advance(struct external_sort *runs, struct error *err);

/* A collected snapshot in order, with one item for each key: --duplicates is applied here. */
#pragma once

#include "diff/fetch.h"
#include "diff/sorter.h"

/* For one thread. */
struct dedup {
    struct sorter *sorter;
    struct fetcher fetcher; /* free for the caller's use between items */
    struct buffer winner;
    struct buffer ranks; /* for --duplicates max and min */
    uint64_t duplicates;
};

void dedup_init(struct dedup *dedup, const struct collector *collector);
void dedup_free(struct dedup *dedup);

bool dedup_resolve(struct dedup *dedup, const struct item **item, struct error *err);

/* *item is NULL at the end of what sorter_seek() chose, and otherwise borrowed until the next call. */
static inline bool dedup_next(struct dedup *dedup, const struct item **item, struct error *err)
{
    bool repeats = false;
    if (!sorter_next(dedup->sorter, item, &repeats, err))
        return false;
    /* Only real keys, which are objects, can repeat. */
    return !repeats || (*item)->data[0] != '{' || dedup_resolve(dedup, item, err);
}

/* Reads it all, only to find a rejected duplicate. */
bool dedup_check(const struct collector *collector, struct error *err);

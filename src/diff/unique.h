/* A collected snapshot in order, with one item for each key: --duplicates is settled here. */
#pragma once

#include "diff/fetch.h"
#include "diff/sorted.h"

/* For one thread. */
struct unique {
    struct sorted *sorted;
    struct fetcher fetcher; /* free for the caller's use between items */
    struct buffer winner;
    uint64_t duplicates;
};

void unique_init(struct unique *unique, const struct collector *collector);
void unique_free(struct unique *unique);

bool unique_settle(struct unique *unique, const struct item **item, struct error *err);

/* *item is NULL at the end of what sorted_seek() chose, and otherwise borrowed until the next call. */
static inline bool unique_next(struct unique *unique, const struct item **item, struct error *err)
{
    bool repeats = false;
    if (!sorted_next(unique->sorted, item, &repeats, err))
        return false;
    /* Only real keys, which are objects, can repeat. */
    return !repeats || (*item)->data[0] != '{' || unique_settle(unique, item, err);
}

/* Reads it all, only to find a rejected duplicate. */
bool unique_check(const struct collector *collector, struct error *err);

/* Finds the rows in which two sides differ, from as few of their fingerprints as it can.
 *
 * The new side is a database. The old side is another, or the state. */
#pragma once

#include "codec/pushdown.h"
#include "source/query.h"

struct bucket_search {
    struct source *older; /* query sources that have been described; this one may be NULL */
    struct source *newer;
    size_t memory_bytes;

    /* With no old source: the state, and zeroed buckets for it. */
    const struct stored_fingerprints *stored;
    struct buckets *stored_buckets;

    /* The outcome. If it is found, the sources will give only their wanted rows, and each side's chosen
     * buckets are those that differ. Otherwise they give every row. */
    bool is_found;
    uint64_t shared_rows;
};

bool bucket_search_run(struct bucket_search *search, struct error *err);

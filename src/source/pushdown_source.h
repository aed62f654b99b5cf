/* --pushdown: a table or query that gives only the rows which the other side may lack. */
#pragma once

#include "source/query.h"

struct pushdown_options {
    struct query_options query; /* with its terms */
    const char *label;          /* for messages */
    int64_t full_every_ms;      /* 0 for never */
};

/* Compares with the state; see codec/pushdown.h. As query_source_open(). */
bool pushdown_source_open(const struct pushdown_options *options, struct source **out, struct error *err);

/* Compares two query sources whose terms have one shared seed, before either is read. Each will then give
 * its rows but for *shared_rows, which both have. */
bool pushdown_compare_sources(struct source *older, struct source *newer, size_t memory_bytes,
                              uint64_t *shared_rows, struct error *err);

/* Foretells whether many of a snapshot's rows will have to be read again, by looking a few up in the state.
 *
 * Such rows are read in the order of their keys' digests, so at random. When they are many, as in a first
 * load, it is cheaper for each item to carry its row, and far cheaper once the input outgrows the page
 * cache. A wrong forecast costs only time. */
#pragma once

#include "diff/entry.h"
#include "event/event.h"

/* For one thread. A zeroed one never expects it. */
struct change_sampler {
    struct cursor *cursor; /* or NULL */
    unsigned ops;          /* 1 << op, for rows that are read again */
    uint64_t offers;
    uint16_t needed; /* a bit for each of the last rows looked up */
};

/* The store, which may be NULL, does not change until change_sampler_end(). */
void change_sampler_begin(struct change_sampler *sampler, struct reference *store, unsigned ops);
void change_sampler_end(struct change_sampler *sampler);

/* Offers one of the latest rows, and gives the forecast. */
bool change_sampler_expects_many(struct change_sampler *sampler, struct position at, struct bytes hash);

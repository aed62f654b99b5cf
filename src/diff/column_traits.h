/* Keeps the inferred columns of a snapshot exact when some of its rows are not decoded.
 *
 * A column's traits are what its rows tell about it: that it exists, and which kinds of value it has. The
 * stream records the traits of all rows that have a fingerprint. Rows are decoded until they have shown each
 * of those traits, since after that a row with a known fingerprint can add nothing. How many digits a number
 * has is no trait: a number's type never narrows from one snapshot to the next. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "row/schema_inference.h"

/* Adds to `traits`, which has a byte for each of the columns. */
void column_traits_add(const struct schema_inference *inference, const struct columns *columns,
                       unsigned char *traits);

/* Which traits, and which columns that options name, no row has shown yet. Threads share it. */
struct missing_traits {
    _Atomic uint64_t shown_by; /* the rows before this address have shown them all; UINT64_MAX until then */
    pthread_mutex_t lock;      /* over the rest */
    struct columns columns;
    unsigned char *traits;
    bool *rule_seen;
    size_t rule_count;
    uint64_t last_address;
};

/* `traits` has a byte for each column. Both are copied. */
void missing_traits_init(struct missing_traits *missing, const struct columns *columns, struct bytes traits,
                         size_t rule_count);
void missing_traits_free(struct missing_traits *missing); /* accepts a zeroed struct */

/* `inference` is a thread's, of rows that lie before `address`. */
void missing_traits_update(struct missing_traits *missing, const struct schema_inference *inference,
                           uint64_t address);

/* Whether some trait of a column has not been shown. */
bool missing_traits_any(const struct missing_traits *missing);

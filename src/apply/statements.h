/* The SQL that moves staged rows into a table. It needs no unique index.
 *
 * The staged rows all have nulls in the same parts of their keys, so that every join is a plain
 * equality, which an index or a hash can serve. */
#pragma once

#include "apply/mapping.h"

struct staging {
    const struct dialect *dialect;
    const struct mapping *mapping;
    struct table_name stage;
    const struct cell *key; /* of any staged row */
};

/* The stage has all of the mapping's columns. */
void statements_upsert(const struct staging *staging, struct buffer *sql);

/* The stage has the key's columns and, with history, valid_from. */
void statements_delete(const struct staging *staging, struct buffer *sql);

/* For history, and events that are older than their key's newest: each takes the time from its valid_from
 * to its valid_to away from the version that had it. The stages are as above, with valid_to last. */
void statements_late_upsert(const struct staging *staging, struct buffer *sql);
void statements_late_delete(const struct staging *staging, struct buffer *sql);

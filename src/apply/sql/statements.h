/* The SQL that moves staged rows into a table. It needs no unique index. Throughout, t is the table and s is
 * the stage, a temporary table.
 *
 * The staged rows all have nulls in the same parts of their keys, so that every join is a plain
 * equality, which an index or a hash can serve. */
#pragma once

#include "apply/sql/mapping.h"
#include "apply/sql/sql.h"

struct staging {
    const struct mapping *mapping;
    struct table_name stage;
    const struct cell *key; /* of any staged row */
};

/* For a table without history. The stage has all of the mapping's columns, or for deletes the key's. */
void statements_upsert(const struct staging *staging, struct sql *sql);
void statements_delete(const struct staging *staging, struct sql *sql);

/* Deletes under --deleted-column. The stage has all of the mapping's columns. */
void statements_mark_deleted(const struct staging *staging, struct sql *sql);

/* The rest are parts of those, which history.c uses too. */

/* The condition that t and s have the same key. */
void statements_add_same_key(const struct staging *staging, struct sql *sql);

/* An UPDATE of the table from the stage has three parts: the head, the assignments, and what leads to its
 * condition. Call statements_add_assignment() for each column, with `index` counting from 0. */
void statements_add_assignment(const struct staging *staging, size_t index, const char *column,
                               const char *from_column, struct sql *sql);
void statements_add_update_where(const struct staging *staging, struct sql *sql);

/* Inserts the columns of `alias`, and leaves the FROM clause open. With history, a version lasts from the
 * stage's column `start` to the valid_to of `alias`; with no `start` it is a current one. */
void statements_add_insert(const struct staging *staging, const char *alias, const char *start,
                           struct sql *sql);

/* Inserts the staged rows whose key has no row in the table or, with history, no current version. It may
 * delete the others from the stage. */
void statements_add_insert_missing(const struct staging *staging, struct sql *sql);

/* A column of `alias`, in a form that is equal only to the very same value. */
void statements_add_exact(const char *alias, const struct table_column *column, struct sql *sql);

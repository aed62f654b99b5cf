/* The tables in which apply keeps its own records, in the schema of the table that they are about.
 * They are a stored format: docs/apply.md describes it, and META_FORMAT numbers it.
 *
 * Whatever writes to them does so in the caller's transaction, which holds meta_lock(). */
#pragma once

#include "apply/sql/sql.h"

enum {
    META_FORMAT = 2,
    META_MARK_SIZE = 17,
    META_LISTED_IDS = 2000, /* in one statement */
};

/* Format 1 had the first four. */
enum meta_table {
    META_TABLES,
    META_POSITIONS,
    META_SEGMENTS,
    META_FAILED,
    META_LAST_RECORDS,
    META_VERSIONS,
    META_COUNT
};

struct meta_tables {
    struct connection *connection;
    struct table_name table; /* whose records these are */
};

bool meta_is_own_name(const char *name);
struct table_name meta_name(const struct meta_tables *meta, enum meta_table which);

/* Starts a statement on the table's records: "`verb` FROM ... WHERE table_name = ...". The verb is DELETE,
 * or SELECT with its columns. */
struct sql meta_statement(const struct meta_tables *meta, const char *verb, enum meta_table which);

/* Runs a query and frees it. *number is its first cell, or 0. */
bool meta_number(struct sql *sql, int64_t *number, struct error *err);

/* Adds an edit's id to a list for meta_run_on_ids(). */
void meta_list_id(struct buffer *ids, const char *id);

/* Runs meta_statement() on the records that have these ids, and empties the list. `out` may be NULL. */
bool meta_run_on_ids(const struct meta_tables *meta, const char *verb, enum meta_table which,
                     struct buffer *ids, struct db_result *out, struct error *err);

/* Says whether the tables exist. ERROR_STATE if they are of a later format. */
bool meta_check(const struct meta_tables *meta, bool *exist, struct error *err);

/* Creates those that are missing, which is all that a move from format 1 takes. Call it first in a
 * transaction, since the database may commit. */
bool meta_create(const struct meta_tables *meta, struct error *err);

/* Locks the table's row in snapcdc_tables, and gives its mark and layout; no row if it has none. */
bool meta_lock(const struct meta_tables *meta, struct db_result *out, struct error *err);

/* Removes all records of the table and the position of its pattern, and gives it a row with no layout.
 * `pattern` is the --table that named it. */
bool meta_reset(const struct meta_tables *meta, const char *pattern, const char *mark, struct error *err);
bool meta_update(const struct meta_tables *meta, const char *pattern, const char *mark, const char *layout,
                 struct error *err);

/* Appends the tables that `meta->table.name` has named, as a pattern or as itself. */
bool meta_list(const struct meta_tables *meta, struct strings *names, struct error *err);

/* The SQL of --history: tables that keep every version of a row, from its valid_from to its valid_to. */
#pragma once

#include "apply/sql/statements.h"

/* As statements_upsert() and statements_delete(). The stage of deletes has valid_from after the key. */
void history_upsert(const struct staging *staging, struct sql *sql);
void history_delete(const struct staging *staging, struct sql *sql);

/* For events that are older than their key's newest. The stages have valid_to as a last column. Each event
 * takes the time from its valid_from to its valid_to away from the version that had it. */
void history_late_upsert(const struct staging *staging, struct sql *sql);
void history_late_delete(const struct staging *staging, struct sql *sql);

/* Appends " AND ", and the condition that t is a current version. */
void history_add_is_current(const struct mapping *mapping, struct sql *sql);

/* ERROR_USAGE if the table has rows whose current versions could not be told from the others: it lacks
 * one of the two columns, or ends its current versions at a far date. It may scan the table. */
bool history_check(const struct mapping *mapping, struct error *err);

/* Whether any version began or ended at this time or later. It may scan the table. */
bool history_changed_since(const struct sql_destination *destination, struct table_name table, int64_t ts_ms,
                           bool *changed, struct error *err);

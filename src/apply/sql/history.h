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

/* Deletes under --deleted-column, which add a version. The stage has all of the mapping's columns, with null
 * in all of the stream's but the key, and in the deleted column. */
void history_mark_deleted(const struct staging *staging, struct sql *sql);
void history_late_mark_deleted(const struct staging *staging, struct sql *sql);

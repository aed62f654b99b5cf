/* Writes a batch of edits to its table in bulk, and finds the rows that the database refuses. */
#pragma once

#include "apply/mapping.h"

/* Puts the edits in the order that merge_edits() needs. It takes no connection, so it can be done ahead. */
void merge_sort(struct edits *edits);

/* Within a transaction. Sets the `refusal` of every edit, and passes over the stale ones. */
bool merge_edits(struct database *db, const struct mapping *mapping, struct edits *edits, struct error *err);

/* A time as a column of this form gets it: milliseconds, or text that sorts by time. */
struct value merge_time_value(int64_t ts_ms, enum form form, struct arena *arena);

/* Writes a batch of edits to its table in bulk, and finds the rows that the database refuses. */
#pragma once

#include "apply/mapping.h"

/* Puts the edits in the order that merge_edits() needs. It takes no connection, so it can be done ahead. */
void merge_sort(struct edits *edits);

/* Within a transaction. Sets the `refusal` of every edit. */
bool merge_edits(struct database *db, const struct mapping *mapping, struct edits *edits, struct error *err);

/* A temporary table with these columns, and none of their constraints. It replaces the last one. */
bool merge_make_stage(struct database *db, const struct table_column *columns, size_t count,
                      struct table_name *out, struct error *err);

/* Writes a batch of edits to its table in bulk, and finds the rows that the database refuses. */
#pragma once

#include "apply/sql/mapping.h"

/* Within a transaction. Sets the `refusal` of every edit, and passes over the stale ones. */
bool row_writer_write(const struct mapping *mapping, struct edits *edits, struct error *err);

/* A sheet declares no types. A column is declared as dates, timestamps or times for as long as every cell in
 * it has been one, so its type changes with its first value and with the first that differs. */
#pragma once

#include "codec/xlsx/header.h"

/* A zeroed struct has seen no row. */
struct column_types {
    bool *has_value; /* by column */
    unsigned changes;
};

/* Updates the types of the header's columns for a row, and returns whether any changed. */
bool column_types_update(struct column_types *types, struct sheet_header *header, const struct sheet_row *row,
                         const struct input_options *options);
void column_types_free(struct column_types *types);

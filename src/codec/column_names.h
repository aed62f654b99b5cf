/* Declared columns, from the names in a header or in --columns. */
#pragma once

#include "row/columns.h"

/* Trims the name. An empty one becomes column_N. */
void column_names_add(struct columns *columns, struct bytes name, enum type_kind kind);

/* A name that an earlier column has too, in any case; or NULL. */
const char *column_names_repeated(const struct columns *columns);

/* Adds all of --columns. A failure is ERROR_USAGE. */
bool column_names_take(const struct strings *names, enum type_kind kind, struct columns *out,
                       struct error *err);

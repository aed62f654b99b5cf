/* Declared columns, from the names in a header or in --columns. */
#pragma once

#include "row/columns.h"

/* A header may stand below this many rows that have only one filled cell. */
enum { MOST_TITLE_ROWS = 20 };

/* Trims the name. An empty one becomes column_N. */
void column_names_add(struct columns *columns, struct bytes name, enum type_kind kind);

/* ERROR_INPUT, with no place, if a header has a name twice, in any letter case. */
bool column_names_check_header(const struct columns *columns, struct error *err);

/* Adds all the names that an option, such as "--columns", gives. A failure is ERROR_USAGE. */
bool column_names_take(const char *option, const struct strings *names, enum type_kind kind,
                       struct columns *out, struct error *err);

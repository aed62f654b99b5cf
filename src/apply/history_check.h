/* Whether a table that is there already can be kept as history. */
#pragma once

#include "apply/catalog.h"

/* ERROR_USAGE if the table has rows whose current versions could not be told from the others: it lacks
 * one of the two columns, or ends its current versions at a far date. It may scan the table. */
bool history_check(struct database *db, struct table_name table, const struct catalog *catalog,
                   const char *valid_from, const char *valid_to, struct error *err);

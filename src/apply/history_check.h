/* Questions about the versions that a history table holds already. */
#pragma once

#include "apply/catalog.h"

/* ERROR_USAGE if the table has rows whose current versions could not be told from the others: it lacks
 * one of the two columns, or ends its current versions at a far date. It may scan the table. */
bool history_check(struct database *db, struct table_name table, const struct catalog *catalog,
                   const char *valid_from, const char *valid_to, struct error *err);

/* Whether any version began or ended at this time or later. It may scan the table. */
bool history_changed_since(struct database *db, struct table_name table, const char *valid_from,
                           const char *valid_to, int64_t ts_ms, bool *changed, struct error *err);

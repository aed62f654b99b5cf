/* What a history table's columns say about its versions, and whether an existing table can be taken over. */
#pragma once

#include "apply/sql/mapping.h"
#include "apply/sql/sql.h"

/* ERROR_USAGE if the options contradict each other. */
bool history_table_check_options(const struct apply_options *options, struct error *err);

/* ERROR_USAGE if the table has rows whose current versions could not be told from the others: it lacks one of
 * the two columns, or ends versions at a far date that is not --open-end. It scans the table when the options
 * differ from those that the layout records. */
bool history_table_check(struct mapping *mapping, struct error *err);

/* Sets the mapping's `valid_from`, `valid_to`, `open_end` and `open_from`, by its catalog. */
bool history_table_place(struct mapping *mapping, struct error *err);

/* Appends " AND ", and the condition that t is a current version. */
void history_table_add_is_current(const struct mapping *mapping, struct sql *sql);

/* Appends a name and a value, each after a comma, for the columns that dbt or dlt fills in each version.
 * `start` is the stage's column that has the version's start. */
void history_table_add_tool_columns(const struct mapping *mapping, const char *start, struct sql *names,
                                    struct sql *values);
bool history_table_is_tool_column(const char *name);

/* Whether any version began or ended at this time or later. It may scan the table. */
bool history_table_changed_since(const struct sql_destination *destination, struct table_name table,
                                 int64_t ts_ms, bool *changed, struct error *err);

/* Counts the current versions, other than those of deleted rows. */
bool history_table_count_live(const struct sql_destination *destination, struct table_name table,
                              int64_t *count, struct error *err);

/* True and false in the column of --deleted-column, which may be a boolean, a number, or text as dbt's is. */
#pragma once

#include "apply/sql/sql.h"

/* A value to load, and the same as SQL. */
struct value deleted_column_value(const struct table_column *column, bool is_deleted);
const char *deleted_column_literal(const struct table_column *column, bool is_deleted);

/* Appends " AND ", and the condition that t is not marked as deleted. A NULL column appends nothing. */
void deleted_column_add_is_live(const struct table_column *column, struct sql *sql);

/* The DDL that gives a table the columns and types of its mapping. */
#pragma once

#include "apply/sql/mapping.h"

/* Before mapping_bind(): if the layout has a plan, takes over the part of it that the table shows. */
bool alter_recover(struct mapping *mapping, struct error *err);

bool alter_is_needed(const struct mapping *mapping);

/* Creates the table, or adds and widens columns. A column that cannot be widened, as when a view uses it,
 * keeps its type, and the rows that do not fit are refused later. */
bool alter_table(struct mapping *mapping, struct error *err);

/* Follows alter_table(), in the transaction that stores the layout. Reads the catalog again. */
bool alter_finish(struct mapping *mapping, struct error *err);

/* One table as a target, and the transactions that change it.
 *
 * Every transaction replaces a random mark in the table's row of snapcdc_tables. So after a lost
 * connection the mark tells whether a commit went through. A mark that this process did
 * not write means that another is at work, which is ERROR_LOCKED. */
#pragma once

#include "apply/destination.h"

/* The `open` of a database. If the table has been dropped, its records in the meta tables are dropped too. */
bool sql_target_open(struct destination *base, const char *name, struct target **out, struct error *err);

/* The virtual table through which SQLite reads the row at hand.
 *
 * It never ends, so one statement runs for a whole snapshot and takes one step for each row. A statement that
 * is reset for each row builds its constants again, and for `IN (...)` that takes many times as long. */
#pragma once

#include <sqlite3.h>

#include "base/bytes.h"

#define FILTER_TABLE "snapcdc_row"

/* Value N of the row is two columns: `number_N` is a number whenever the value reads as one, and `text_N` is
 * always text. */
struct filter_row {
    struct bytes *values; /* no data for null */
    size_t count;
};

/* Returns an SQLite status. `row` outlives the database. */
int filter_table_create(sqlite3 *db, const struct filter_row *row);

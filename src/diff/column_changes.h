/* Counts the changed rows by column, from their events' diffs, and applies --tolerance to those diffs. */
#pragma once

#include "base/error.h"
#include "row/columns.h"
#include "json/doc.h"
#include "json/parse.h"

/* For one thread. */
struct column_changes;

/* `tolerances` have passed tolerance_parse(). */
struct column_changes *column_changes_new(const struct strings *tolerances);
void column_changes_free(struct column_changes *changes); /* accepts NULL */

/* Takes the columns that are within their tolerance out of *diff, and counts the others. Sets *all_near if
 * it took some out and none is left. */
bool column_changes_add(struct column_changes *changes, struct buffer *diff, bool *all_near,
                        struct error *err);

/* Adds its counts to an object of counts by column. */
void column_changes_add_to(const struct column_changes *changes, json_t *totals);

/* A new object with the same counts: the highest first, and equal ones by name. */
json_t *column_changes_sorted(json_t *totals);

/* ERROR_USAGE if a tolerance is for a key column, or for one that neither snapshot has. */
bool column_changes_check(const struct strings *tolerances, const struct strings *key,
                          const struct columns *columns, const struct columns *previous, struct error *err);

/* --flatten: a row in which the members of some objects have become columns.
 *
 * It acts before every other rule, so they can all name the new columns. The new shape has the input's
 * columns without the flattened ones, and then each member in the order in which rows brought it. */
#pragma once

#include "row/compiled_rules.h"
#include "row/schema_inference.h"

/* For one thread. What it returns lasts until its next use. */
struct flattener;

/* Both arguments outlive it. `inference` may be NULL. */
struct flattener *flattener_new(const struct compiled_rules *compiled, struct schema_inference *inference);
void flattener_free(struct flattener *self); /* accepts NULL */

/* Replaces *row. A value that is no object, or a name that is taken, is ERROR_INPUT. */
bool flattener_apply(struct flattener *self, const struct row **row, struct json_parser *parser,
                     struct arena *arena, struct error *err);

/* The new shape of a header or schema, with the members that have been met so far. */
const struct shape *flattener_shape(struct flattener *self, const struct shape *shape);

/* A bad row in the new shape. Only cells that are not flattened stay trusted. */
const struct row *flattener_trusted_cells(struct flattener *self, const struct row *row);

/* Whether a column of this name can come from --flatten, directly or by a --rename. */
bool flatten_may_make(const struct compiled_rules *compiled, struct bytes name);

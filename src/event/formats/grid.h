/* The fixed columns of a format that has them, and the way from a row's members to those. */
#pragma once

#include "row/columns.h"
#include "json/value.h"

/* A zeroed struct is empty. Any thread may read one that no longer changes. */
struct grid {
    struct columns columns;
    json_t *index; /* name to position */
};

/* Returns the column of that name, which is appended if it is new. */
struct column *grid_add(struct grid *grid, const struct column *column);
void grid_add_all(struct grid *grid, const struct columns *columns); /* accepts NULL */
void grid_add_names(struct grid *grid, const struct strings *names); /* accepts NULL */
void grid_free(struct grid *grid);

/* NULL if there is none. */
struct column *grid_find(const struct grid *grid, struct bytes name);

/* Copies each member of `object` that is not null to its column's cell, and leaves the other
 * cells alone. Returns the first such member that has no column, or NULL. */
const struct member *grid_spread(const struct grid *grid, const struct value *object, struct value *cells);

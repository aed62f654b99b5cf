/* The fixed columns of a format that has them, and the way from a row's members to those. */
#pragma once

#include "row/columns.h"
#include "json/value.h"

/* A zeroed struct is empty. Any thread may read one that no longer changes. */
struct layout {
    struct columns columns;
    json_t *index; /* name to position */
};

/* Returns the column of that name, which is appended if it is new. */
struct column *layout_add(struct layout *layout, const struct column *column);
void layout_add_all(struct layout *layout, const struct columns *columns); /* accepts NULL */
void layout_add_names(struct layout *layout, const struct strings *names); /* accepts NULL */
void layout_free(struct layout *layout);

/* NULL if there is none. */
struct column *layout_find(const struct layout *layout, struct bytes name);

/* Copies each member of `object` that is not null to its column's cell, and leaves the other
 * cells alone. Returns the first such member that has no column, or NULL. */
const struct member *layout_spread(const struct layout *layout, const struct value *object,
                                   struct value *cells);

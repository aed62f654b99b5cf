/* The fixed columns of a format that has them, and an index that finds them by name. */
#pragma once

#include "base/hash_map.h"
#include "row/columns.h"
#include "json/value.h"

/* A zeroed struct is empty. Any thread may read one that no longer changes. */
struct column_map {
    struct columns columns;
    struct hash_map index; /* name to position */
};

/* Returns the column of that name, which is appended if it is new. */
struct column *column_map_add(struct column_map *map, const struct column *column);
void column_map_add_all(struct column_map *map, const struct columns *columns); /* accepts NULL */
void column_map_add_names(struct column_map *map, const struct strings *names); /* accepts NULL */
void column_map_free(struct column_map *map);

/* NULL if there is none. */
struct column *column_map_find(const struct column_map *map, struct bytes name);

/* The column that a member of a diff names, or that it is a path into; or NULL. */
const struct column *column_map_find_holder(const struct column_map *map, struct bytes name);

/* Copies each member of `object` that is not null to its column's cell, and leaves the other
 * cells alone. Returns the first such member that has no column, or NULL. */
const struct member *column_map_spread(const struct column_map *map, const struct value *object,
                                       struct value *cells);

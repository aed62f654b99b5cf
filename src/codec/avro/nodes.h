/* Schema nodes for formats whose types are not written in Avro, so that schema_columns() can describe
 * their columns too. */
#pragma once

#include "codec/avro/schema.h"

/* A node that stands for values of the type. TYPE_JSON gives a string that holds JSON. */
struct schema_node *schema_new_node(struct type type, struct arena *arena);

/* The union of null and a node that is no union. */
const struct schema_node *schema_nullable(const struct schema_node *node, struct arena *arena);

/* Rows as Kafka Connect's JsonConverter reads them, with Connect's and Debezium's logical types. */
#pragma once

#include "event/formats/format.h"

/* A field's schema, without its name. None has a default, which Connect would put in place of null. */
json_t *connect_field_schema(struct type type);

/* An optional struct named snapcdc.STREAM.NAME. Columns that never had a value are left
 * out, since a sink would create them with the wrong type. */
json_t *connect_struct_schema(const struct writer *writer, const char *name, const struct column_map *map);

/* Appends the payload of a row or key, with null for what does not fit. It fails if any value does not. */
bool connect_add_row(struct renderer *renderer, const struct column_map *map, struct bytes json,
                     struct buffer *out, struct error *err);

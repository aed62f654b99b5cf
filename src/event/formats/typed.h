/* Rows under a schema, for the formats that have one: which columns, of which types. */
#pragma once

#include "event/formats/format.h"

/* Fills the writer's `typed` column maps. In them, `declared` means by --output-schema, and a
 * TYPE_NUMBER or TYPE_DECIMAL has the precision and scale that it is written with. */
bool typed_lay_out(struct writer *writer, struct error *err);

/* The first part of that: the rows' types, as they would be if none were pinned. */
bool typed_lay_out_rows(struct writer *writer, struct error *err);

/* The narrowest size that a number with no declared scale is written with. */
extern const struct type typed_usual_number;

/* Spells a type for a message, as in decimal(38,9) or timestamp(6), and returns `name`. */
enum { TYPED_NAME_BYTES = 48 };
const char *typed_name(struct type type, char name[TYPED_NAME_BYTES]);

/* Adds a key's member with the type of its column in `row`. Paths and nested values are JSON text. */
void typed_add_key(const struct column_map *row, struct bytes name, struct column_map *key);

/* Parses a row or key to one cell for each column. *unknown is a member that has none, or NULL. */
bool typed_cells(struct renderer *renderer, const struct column_map *map, struct bytes json,
                 struct value **cells, const struct member **unknown, struct error *err);

/* Sets the ERROR_INPUT for a value that its column cannot hold; `type` is NULL if there is no column. */
bool typed_refuse_value(struct bytes name, const struct type *type, struct error *err);

/* Appends "snapcdc.STREAM", with the stream's name made legal for Avro. */
void typed_add_namespace(const struct writer *writer, struct buffer *out);

/* Each of these is false, rather than round, if the value is not exactly one of the type. */

/* TYPE_INT32, TYPE_INT64, or a date or time as its count of units. */
bool typed_integer(struct type type, const struct value *value, int64_t *out);

/* TYPE_FLOAT or TYPE_DOUBLE. The value must be the shortest decimal of the result. */
bool typed_real(struct type type, const struct value *value, struct arena *arena, double *out);

/* Appends value * 10^scale as the shortest big-endian two's complement integer. */
bool typed_decimal(struct type type, const struct value *value, struct buffer *out);

/* Values to Avro's binary encoding, through Avro C. Avro C does not know logical
 * types, so the compiled schema is walked beside its values. Nothing is ever rounded. */
#pragma once

#include "codec/avro/schema.h"
#include "event/formats/column_map.h"

/* A record schema, compiled by Avro C and by schema_compile(). Safe to share between threads. */
struct avro_class;

/* A schema that either of them refuses is ERROR_INPUT. */
bool avro_class_open(struct bytes schema, struct avro_class **out, struct error *err);
void avro_class_close(struct avro_class *value_class); /* accepts NULL */

/* Holds one record, for one thread. A field keeps its value until it is set again. */
struct avro_encoder;

struct avro_encoder *avro_encoder_new(const struct avro_class *value_class);
void avro_encoder_free(struct avro_encoder *encoder); /* accepts NULL */

/* False if the field's type cannot hold the value. */
bool avro_encoder_set(struct avro_encoder *encoder, size_t field, const struct value *value);

enum { AVRO_WHOLE_RECORD = -1 };

/* Sets a field that is null or a record, or else the whole record, from one cell for each of its nullable
 * fields. A cell that does not fit is left null; returns the index of the first, or -1. */
int avro_encoder_set_cells(struct avro_encoder *encoder, int field, const struct value *cells);

bool avro_encoder_write(struct avro_encoder *encoder, struct buffer *out, struct error *err);

/* A long that is not negative, and bytes after their length, outside any record. */
static inline void avro_add_count(struct buffer *out, size_t count)
{
    buffer_add_varint(out, (uint64_t)count << 1); /* zigzag */
}

static inline void avro_add_counted(struct buffer *out, struct bytes data)
{
    avro_add_count(out, data.size);
    buffer_add_bytes(out, data);
}

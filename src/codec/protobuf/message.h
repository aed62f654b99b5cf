/* Protobuf's wire format to values, spelled as Avro's are.
 *
 * The limits of json/value.h bound time and memory. BUFFER_SLACK_BYTES after the data must be readable.
 * Values borrow from the data, the schema and the arena. Every failure is ERROR_INPUT. */
#pragma once

#include "codec/avro/schema.h"

/* `schema` is from proto_file_select(), and `data` is exactly one message. */
bool proto_decode(const struct schema *schema, struct bytes data, struct arena *arena, struct value *out,
                  struct error *err);

/* The same, as the cells of the schema's shape. */
bool proto_decode_row(const struct schema *schema, struct bytes data, struct arena *arena, struct row *row,
                      struct error *err);

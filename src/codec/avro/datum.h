/* Avro's binary encoding to values, with logical types as the row model spells them.
 *
 * No claimed length or count is believed, and the limits of json/value.h bound time and memory.
 * BUFFER_SLACK_BYTES after the data must be readable. Values borrow from the data, the schema and
 * the arena. Every failure is ERROR_INPUT. */
#pragma once

#include "codec/avro/schema.h"
#include "json/parse.h"

/* `data` is exactly one datum. A union gives its branch's value; a record or map, an object.
 * It may nest as deep as an event does. */
bool datum_decode(const struct schema *schema, struct bytes data, struct json_parser *parser,
                  struct arena *arena, struct value *out, struct error *err);

/* The same, as the cells of the schema's shape. */
bool datum_decode_row(const struct schema *schema, struct bytes data, struct json_parser *parser,
                      struct arena *arena, struct row *row, struct error *err);

enum datum_extent {
    DATUM_WHOLE,
    DATUM_CUT, /* the data ends inside it */
    DATUM_BAD,
};

/* Finds the size of the datum that `data` starts with. Sets *err unless it is whole. */
enum datum_extent datum_measure(const struct schema *schema, struct bytes data, size_t *size,
                                struct error *err);

/* PostgreSQL's types, and its text for their values under POSTGRES_TEXT_SETTINGS. */
#pragma once

#include "base/arena.h"
#include "row/columns.h"
#include "json/parse.h"

/* For a transaction, whatever the server, the role or the environment would have. */
#define POSTGRES_TEXT_SETTINGS                                                                               \
    "SET LOCAL DateStyle = ISO; SET LOCAL TimeZone = UTC; SET LOCAL IntervalStyle = iso_8601; "              \
    "SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL quote_all_identifiers = off"

/* In COPY's text, stands for the rest of a row that is past LIMIT_ROW_BYTES. No value is written so. */
#define POSTGRES_CUT_CELL "\\!"

enum { POSTGRES_MONEY_OID = 790 };

struct postgres_type {
    enum type_kind kind; /* of the value or, for an array, of its items */
    char delimiter;      /* between an array's items; 0 for no array */
    uint32_t oid;        /* of the base type */
};

/* For a type that is no domain and no array. One with no counterpart is text. */
struct type postgres_base_type(uint32_t oid, int32_t modifier);

/* Appends the Avro schema of an array with up to that many dimensions. Nothing, if it has none. */
void postgres_add_array_schema(struct buffer *out, struct type item, int dimensions);

/* Respells a value as it would come from Avro. `text` is UTF-8 in a buffer or an arena, and *out borrows
 * from it or lives in the arena. What the type's spelling has no place for, such as infinity, stays text. */
void postgres_read_value(struct postgres_type type, struct bytes text, struct json_parser *parser,
                         struct arena *arena, struct value *out);

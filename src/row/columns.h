/* Named, typed columns: of a header or schema, or of a whole snapshot. */
#pragma once

#include "json/doc.h"

/* What a column's values mean. The values themselves are always JSON's kinds. */
enum type_kind {
    TYPE_UNKNOWN, /* nothing declared; for a snapshot, only nulls seen */
    TYPE_TEXT,
    TYPE_BOOLEAN,
    TYPE_INT32,
    TYPE_INT64, /* also undeclared numbers that are all whole and fit */
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_DECIMAL,         /* precision (0 if unknown) and scale */
    TYPE_NUMBER,          /* any exact decimal; if undeclared, precision and scale hold all that were seen */
    TYPE_DATE,            /* text, as calendar.h spells these four */
    TYPE_TIME,            /* scale is the digits of a second: 3, 6 or 9 */
    TYPE_TIMESTAMP,       /* an instant; scale likewise */
    TYPE_LOCAL_TIMESTAMP, /* no zone; scale likewise */
    TYPE_UUID,
    TYPE_BYTES, /* base64 text */
    TYPE_JSON,  /* arrays, objects, or a mix of kinds */
};

/* By kind; ends in NULL. */
extern const char *const type_names[];

struct type {
    enum type_kind kind;
    int32_t precision;
    int32_t scale;
    const char *avro; /* for TYPE_JSON from Avro or Connect: a self-contained Avro schema, or NULL */
};

/* SQL's NUMERIC with no size. Its values decide precision and scale, but never make it an integer. */
#define TYPE_OF_ANY_SCALE ((struct type){.kind = TYPE_NUMBER, .scale = 1})

struct column {
    struct bytes name; /* terminated */
    struct type type;
    bool declared; /* by a header or schema, rather than only met in a row */
};

/* Owns its names and schemas. A zeroed struct is empty. */
struct columns {
    struct column *items;
    size_t count;
    size_t capacity;
};

void columns_add(struct columns *columns, const struct column *column);

/* Appends all of `from`. */
void columns_copy(struct columns *to, const struct columns *from);
void columns_free(struct columns *columns);

/* NULL if there is none. A linear search. */
const struct column *columns_find(const struct columns *columns, struct bytes name);

/* The narrowest type that holds the values of both. Its `avro` borrows from one of them. */
struct type type_widen(struct type a, struct type b);

/* [{"name","type","precision","scale","avro","declared"}], as checkpoints and markers hold it. */
json_t *columns_to_json(const struct columns *columns);
void columns_from_json(const json_t *json, struct columns *out);

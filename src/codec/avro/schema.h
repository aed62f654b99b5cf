/* An Avro schema, compiled to a graph that keeps its logical types, which Avro C drops.
 * Connect's and Debezium's types are recognised by the property "connect.name".
 *
 * A schema never changes once compiled, and is safe to share between threads. */
#pragma once

#include "base/arena.h"
#include "row/row.h"

/* The property that holds a field's real name, where Avro forbids that name. */
#define SCHEMA_REAL_NAME "snapcdc.name"

/* How a value is stored. */
enum wire {
    WIRE_NULL,
    WIRE_BOOLEAN,
    WIRE_INT,
    WIRE_LONG,
    WIRE_FLOAT,
    WIRE_DOUBLE,
    WIRE_BYTES,
    WIRE_STRING,
    WIRE_RECORD,
    WIRE_ENUM,
    WIRE_FIXED,
    WIRE_ARRAY,
    WIRE_MAP,
    WIRE_UNION,
};

/* By wire; ends in NULL. */
extern const char *const wire_names[];

/* A record's field, a union's branch (no name) or an enum's symbol (no node). */
struct schema_part {
    struct bytes name; /* terminated; the real name, if the field has one */
    const struct schema_node *node;
};

struct schema_node {
    enum wire wire;

    /* What it means; `avro` is NULL. Beyond Avro's standard pairs with `wire`, there are: TYPE_NUMBER on
     * bytes (big-decimal) or on a record (Debezium's VariableScaleDecimal), TYPE_TEXT on a fixed
     * (duration), TYPE_TIMESTAMP on a string, and TYPE_JSON on a string (logical type "json"). */
    struct type type;
    const char *name;                /* the full name of a record, enum or fixed */
    const struct schema_part *parts; /* of a record, union or enum */
    uint32_t count;                  /* of parts, or of a fixed's bytes */
    const struct schema_node *items; /* of an array or map */
};

struct schema {
    const struct schema_node *root; /* may be recursive */
    const struct schema_node *row;  /* the record that the root is, but for null; or NULL */
    struct shape shape;             /* the columns of `row` */
    struct arena arena;
    const struct proto_message
        *protobuf; /* if set, the data is this message, and the nodes only give types */
};

/* `references`, which may be NULL, are the schemas that define names it uses, each after
 * those that it uses itself. A schema that is not valid is ERROR_INPUT. */
bool schema_compile(struct bytes text, const struct strings *references, struct schema **out,
                    struct error *err);

/* The same from parsed JSON, which it releases. */
bool schema_compile_json(json_t *json, const struct strings *references, struct schema **out,
                         struct error *err);

/* From the file that an option names, checked by Avro C too. Any failure is ERROR_USAGE. */
bool schema_load(const char *path, struct schema **out, struct error *err);
void schema_free(struct schema *schema); /* accepts NULL */

/* The schema for Avro C, which refuses the valid escape \u0000 anywhere in one. That can stand only in text
 * that Avro C has no use for, such as a default, and so is replaced. The caller frees the result. */
struct buffer schema_without_nul(struct bytes text);

/* ERROR_INPUT unless it has a `row`. */
bool schema_has_rows(const struct schema *schema, struct error *err);

/* The other branch of a union with null, the only branch of a union, or else the node itself. */
const struct schema_node *schema_not_null(const struct schema_node *node);

/* The type of a column that holds this node, without `avro`. */
struct type schema_column_type(const struct schema_node *node);

/* Appends a record's fields as declared columns. A nested column's `avro` is without the outer null,
 * has only legal names and standard logical types, and keeps its named types in a namespace
 * of the column's own, so that the schemas of several columns can stand in one record. */
void schema_columns(const struct schema_node *record, struct columns *out);

/* Appends a name with an underscore for each character that Avro forbids, and one before a leading digit. */
void schema_add_legal_name(struct buffer *out, struct bytes name);

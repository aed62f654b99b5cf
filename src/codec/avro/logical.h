/* What logical types mean: Avro's own, Connect's and Debezium's.
 * The Avro and Connect readers both come here, so that they cannot disagree. */
#pragma once

#include "codec/avro/schema.h"
#include "row/calendar.h"
#include "row/duration.h"
#include "json/number.h"
#include "json/parse.h"

/* Sets the type of a node, complete but for that, from the JSON that defined it. As Avro
 * asks, a logical type that is unknown or does not suit the node is ignored. */
void logical_recognise(struct schema_node *node, const json_t *json);

/* The standard "logicalType" of a date, time or timestamp, with its wire; NULL if there is none. */
const char *logical_standard_name(struct type type, enum wire *wire);

static inline struct value logical_from_integer(const struct schema_node *node, int64_t number,
                                                struct arena *arena)
{
    if (node->type.kind == TYPE_INT32 || node->type.kind == TYPE_INT64)
        return number_from_int64(number, arena);
    return calendar_text(node->type, number, arena);
}

/* For bytes and fixed. */
bool logical_from_bytes(const struct schema_node *node, struct bytes data, struct arena *arena,
                        struct value *out, struct error *err);

/* A decimal's two's complement digits. */
bool logical_decimal(struct bytes unscaled, int64_t scale, struct arena *arena, struct value *out,
                     struct error *err);

/* Respells a timestamp in UTC, or parses JSON that stands inside `depth` levels. Text that is
 * neither, such as PostgreSQL's "infinity", stays as it is. */
void logical_from_text(const struct schema_node *node, int depth, struct json_parser *parser,
                       struct arena *arena, struct value *text);

/* Whether it has at most that many levels of arrays and objects. */
bool logical_nests_within(const struct value *value, int levels);

/* Spells 16 bytes. */
void logical_add_uuid(struct buffer *text, struct bytes data);

/* Reads the 12 bytes of Avro's duration, which Parquet calls an interval. */
struct duration logical_duration(const char *data);

#include "codec/avro/logical.h"

#include "base/memory.h"
#include "codec/avro/zigzag.h"
#include "row/convert.h"

enum { UUID_BYTES = 16, DURATION_BYTES = 12, SCALE_LIMIT = 1000000 };

struct logical {
    const char *name;
    enum wire wire;
    enum type_kind kind;
    int32_t scale;
    uint32_t size; /* that a fixed must have, or 0 */
};

static const struct logical standard[] = {
    {"date", WIRE_INT, TYPE_DATE, 0, 0},
    {"time-millis", WIRE_INT, TYPE_TIME, 3, 0},
    {"time-micros", WIRE_LONG, TYPE_TIME, 6, 0},
    {"timestamp-millis", WIRE_LONG, TYPE_TIMESTAMP, 3, 0},
    {"timestamp-micros", WIRE_LONG, TYPE_TIMESTAMP, 6, 0},
    {"timestamp-nanos", WIRE_LONG, TYPE_TIMESTAMP, 9, 0},
    {"local-timestamp-millis", WIRE_LONG, TYPE_LOCAL_TIMESTAMP, 3, 0},
    {"local-timestamp-micros", WIRE_LONG, TYPE_LOCAL_TIMESTAMP, 6, 0},
    {"local-timestamp-nanos", WIRE_LONG, TYPE_LOCAL_TIMESTAMP, 9, 0},
    {"decimal", WIRE_BYTES, TYPE_DECIMAL, 0, 0},
    {"decimal", WIRE_FIXED, TYPE_DECIMAL, 0, 0},
    {"big-decimal", WIRE_BYTES, TYPE_NUMBER, 0, 0},
    {"uuid", WIRE_STRING, TYPE_UUID, 0, 0},
    {"uuid", WIRE_FIXED, TYPE_UUID, 0, UUID_BYTES},
    {"json", WIRE_STRING, TYPE_JSON, 0, 0},
    {"duration", WIRE_FIXED, TYPE_TEXT, 0, DURATION_BYTES},
    {0},
};

static const struct logical connect_names[] = {
    {"org.apache.kafka.connect.data.Date", WIRE_INT, TYPE_DATE, 0, 0},
    {"org.apache.kafka.connect.data.Time", WIRE_INT, TYPE_TIME, 3, 0},
    {"org.apache.kafka.connect.data.Timestamp", WIRE_LONG, TYPE_TIMESTAMP, 3, 0},
    {"org.apache.kafka.connect.data.Decimal", WIRE_BYTES, TYPE_DECIMAL, 0, 0},
    {"io.debezium.time.Date", WIRE_INT, TYPE_DATE, 0, 0},
    {"io.debezium.time.Time", WIRE_INT, TYPE_TIME, 3, 0},
    {"io.debezium.time.MicroTime", WIRE_LONG, TYPE_TIME, 6, 0},
    {"io.debezium.time.NanoTime", WIRE_LONG, TYPE_TIME, 9, 0},
    {"io.debezium.time.Timestamp", WIRE_LONG, TYPE_LOCAL_TIMESTAMP, 3, 0},
    {"io.debezium.time.MicroTimestamp", WIRE_LONG, TYPE_LOCAL_TIMESTAMP, 6, 0},
    {"io.debezium.time.NanoTimestamp", WIRE_LONG, TYPE_LOCAL_TIMESTAMP, 9, 0},
    /* Text has no unit, so the schema inference takes it from the values. */
    {"io.debezium.time.ZonedTimestamp", WIRE_STRING, TYPE_TIMESTAMP, 0, 0},
    {"io.debezium.time.IsoTimestamp", WIRE_STRING, TYPE_TIMESTAMP, 0, 0},
    {"io.debezium.data.Json", WIRE_STRING, TYPE_JSON, 0, 0},
    {"io.debezium.data.Uuid", WIRE_STRING, TYPE_UUID, 0, 0},
    {"io.debezium.data.VariableScaleDecimal", WIRE_RECORD, TYPE_NUMBER, 0, 0},
    {0},
};

static const enum type_kind plain_kinds[] = {
    [WIRE_NULL] = TYPE_UNKNOWN, [WIRE_BOOLEAN] = TYPE_BOOLEAN, [WIRE_INT] = TYPE_INT32,
    [WIRE_LONG] = TYPE_INT64,   [WIRE_FLOAT] = TYPE_FLOAT,     [WIRE_DOUBLE] = TYPE_DOUBLE,
    [WIRE_BYTES] = TYPE_BYTES,  [WIRE_STRING] = TYPE_TEXT,     [WIRE_RECORD] = TYPE_JSON,
    [WIRE_ENUM] = TYPE_TEXT,    [WIRE_FIXED] = TYPE_BYTES,     [WIRE_ARRAY] = TYPE_JSON,
    [WIRE_MAP] = TYPE_JSON,     [WIRE_UNION] = TYPE_JSON,
};

static bool suits(const struct logical *logical, const struct schema_node *node)
{
    if (node->wire == WIRE_RECORD && logical->wire == WIRE_RECORD)
        return node->count == 2 && node->parts[0].node->wire == WIRE_INT &&
               node->parts[1].node->wire == WIRE_BYTES;
    return logical->wire == node->wire && (!logical->size || logical->size == node->count);
}

static const struct logical *find(const struct logical *table, const char *name,
                                  const struct schema_node *node)
{
    for (; name && table->name; table++)
        if (strcmp(table->name, name) == 0 && suits(table, node))
            return table;
    return NULL;
}

/* Avro has it as a number beside the type; Connect, as text among the parameters. */
static int32_t decimal_setting(const json_t *json, const char *avro_name, const char *connect_name)
{
    const json_t *setting = json_object_get(json, avro_name);
    if (!setting)
        setting = json_object_get(json_object_get(json, "connect.parameters"), connect_name);
    int64_t number = json_integer_value(setting);
    if (json_is_string(setting) && !text_to_int64(bytes_of(json_string_value(setting)), &number))
        return INT32_MAX;
    return number < -SCALE_LIMIT || number > SCALE_LIMIT ? INT32_MAX : (int32_t)number;
}

void logical_recognise(struct schema_node *node, const json_t *json)
{
    node->type = (struct type){.kind = plain_kinds[node->wire]};
    const struct logical *logical = find(standard, json_doc_get_string(json, "logicalType"), node);
    if (!logical)
        logical = find(connect_names, json_doc_get_string(json, "connect.name"), node);
    if (!logical)
        return;

    struct type type = {.kind = logical->kind, .scale = logical->scale};
    if (type.kind == TYPE_DECIMAL) {
        type.scale = decimal_setting(json, "scale", "scale");
        type.precision = decimal_setting(json, "precision", "connect.decimal.precision");
        if (type.scale == INT32_MAX)
            return;
        if (type.precision == INT32_MAX || type.precision < MAX_OF(type.scale, 0))
            type.precision = 0;
    }
    node->type = type;
}

const char *logical_standard_name(struct type type, enum wire *wire)
{
    if (type.kind == TYPE_TIMESTAMP && !type.scale)
        type.scale = 6;
    for (const struct logical *logical = standard; logical->name; logical++)
        if (logical->kind == type.kind && logical->scale == type.scale) {
            *wire = logical->wire;
            return logical->name;
        }
    return NULL;
}

bool logical_decimal(struct bytes unscaled, int64_t scale, struct arena *arena, struct value *out,
                     struct error *err)
{
    if (scale < -SCALE_LIMIT || scale > SCALE_LIMIT)
        return error_set(err, ERROR_INPUT, "a decimal's scale is beyond the limit of %d", SCALE_LIMIT);
    if (!unscaled.size)
        return error_set(err, ERROR_INPUT, "a decimal has no digits");
    return number_from_unscaled(unscaled, (int32_t)scale, arena, out) ||
           error_set(err, ERROR_INPUT, "a decimal of %zu bytes is too long", unscaled.size);
}

/* Only for text that is sure to fit, since such a buffer cannot grow. */
static struct buffer buffer_in(struct arena *arena, size_t capacity)
{
    return (struct buffer){.data = arena_alloc(arena, capacity), .capacity = capacity};
}

void logical_add_uuid(struct buffer *text, struct bytes data)
{
    static const size_t groups[] = {4, 2, 2, 2, 6};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (i)
            buffer_add_char(text, '-');
        text_add_hex(text, (struct bytes){data.data, groups[i]});
        data = bytes_from(data, groups[i]);
    }
}

struct duration logical_duration(const char *data)
{
    uint32_t parts[3];
    memcpy(parts, data, sizeof parts);
    struct duration duration = duration_of_units(le32toh(parts[2]), 3);
    duration.months = le32toh(parts[0]);
    duration.days = le32toh(parts[1]);
    return duration;
}

bool logical_from_bytes(const struct schema_node *node, struct bytes data, struct arena *arena,
                        struct value *out, struct error *err)
{
    if (node->type.kind == TYPE_DECIMAL)
        return logical_decimal(data, node->type.scale, arena, out, err);
    if (node->type.kind == TYPE_NUMBER) {
        struct bytes unscaled;
        int64_t scale;
        if (!zigzag_take_sized(&data, &unscaled) || !zigzag_take(&data, &scale) || data.size)
            return error_set(err, ERROR_INPUT, "a big-decimal is malformed");
        return logical_decimal(unscaled, scale, arena, out, err);
    }

    bool plain = node->type.kind == TYPE_BYTES;
    struct buffer text = buffer_in(arena, plain ? data.size / 3 * 4 + 8 : 512);
    if (plain)
        text_add_base64(&text, data);
    else if (node->type.kind == TYPE_UUID)
        logical_add_uuid(&text, data);
    else
        text.size = duration_text(logical_duration(data.data), text.data).size;
    *out = value_of(VALUE_TEXT, buffer_bytes(&text));
    return true;
}

bool logical_nests_within(const struct value *value, int levels)
{
    if (value->kind != VALUE_ARRAY && value->kind != VALUE_OBJECT)
        return true;
    for (uint32_t i = 0; levels && i < value->size; i++)
        if (!logical_nests_within(value->kind == VALUE_ARRAY ? &value->items[i] : &value->members[i].value,
                                  levels - 1))
            return false;
    return levels > 0;
}

void logical_from_text(const struct schema_node *node, int depth, struct json_parser *parser,
                       struct arena *arena, struct value *text)
{
    struct value read = *text;
    struct error unread;
    bool ok = false;
    if (node->type.kind == TYPE_JSON)
        ok = json_parse(parser, value_bytes(text), arena, &read, &unread) &&
             logical_nests_within(&read, LIMIT_NESTING - depth);
    else if (node->type.kind == TYPE_TIMESTAMP)
        ok = convert_value(&read, TYPE_TIMESTAMP, &(struct convert_options){0}, parser, arena, &unread) &&
             read.kind == VALUE_TEXT;
    if (ok)
        *text = read;
}

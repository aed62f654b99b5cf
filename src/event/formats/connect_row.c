#include "event/formats/connect_row.h"

#include "base/memory.h"
#include "event/formats/typed.h"
#include "json/write.h"

/* The first matching row is used. A scale of 0 matches any scale. */
static const struct {
    enum type_kind kind;
    int32_t scale;
    const char *type, *name;
} connect_types[] = {
    {TYPE_TEXT, 0, "string", NULL},
    {TYPE_BOOLEAN, 0, "boolean", NULL},
    {TYPE_INT32, 0, "int32", NULL},
    {TYPE_INT64, 0, "int64", NULL},
    {TYPE_FLOAT, 0, "float", NULL},
    {TYPE_DOUBLE, 0, "double", NULL},
    {TYPE_DECIMAL, 0, "bytes", "org.apache.kafka.connect.data.Decimal"},
    {TYPE_NUMBER, 0, "bytes", "org.apache.kafka.connect.data.Decimal"},
    {TYPE_DATE, 0, "int32", "org.apache.kafka.connect.data.Date"},
    {TYPE_TIME, 3, "int32", "org.apache.kafka.connect.data.Time"},
    {TYPE_TIME, 6, "int64", "io.debezium.time.MicroTime"},
    {TYPE_TIME, 0, "int64", "io.debezium.time.NanoTime"},
    {TYPE_TIMESTAMP, 0, "string", "io.debezium.time.ZonedTimestamp"},
    {TYPE_LOCAL_TIMESTAMP, 3, "int64", "io.debezium.time.Timestamp"},
    {TYPE_LOCAL_TIMESTAMP, 6, "int64", "io.debezium.time.MicroTimestamp"},
    {TYPE_LOCAL_TIMESTAMP, 0, "int64", "io.debezium.time.NanoTimestamp"},
    {TYPE_UUID, 0, "string", "io.debezium.data.Uuid"},
    {TYPE_BYTES, 0, "bytes", NULL},
    {TYPE_JSON, 0, "string", "io.debezium.data.Json"},
};

json_t *connect_field_schema(struct type type)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(connect_types) &&
           (connect_types[i].kind != type.kind ||
            (connect_types[i].scale && connect_types[i].scale != type.scale)))
        i++;
    json_t *schema = json_pack("{sssbss*}", "type", connect_types[i].type, "optional", true, "name",
                               connect_types[i].name);
    if (connect_types[i].name)
        json_object_set_new(schema, "version", json_integer(1));
    if (type.kind == TYPE_DECIMAL || type.kind == TYPE_NUMBER)
        json_object_set_new(schema, "parameters",
                            json_pack("{soso}", "scale", json_sprintf("%d", type.scale),
                                      "connect.decimal.precision", json_sprintf("%d", type.precision)));
    return schema;
}

json_t *connect_struct_schema(const struct writer *writer, const char *name, const struct column_map *map)
{
    json_t *fields = json_array();
    for (size_t i = 0; i < map->columns.count; i++) {
        const struct column *column = &map->columns.items[i];
        if (column->type.kind == TYPE_UNKNOWN)
            continue;
        json_t *field = connect_field_schema(column->type);
        json_object_set_new(field, "field", json_stringn(column->name.data, column->name.size));
        json_array_append_new(fields, field);
    }
    struct buffer full_name = {0};
    typed_add_namespace(writer, &full_name);
    buffer_format(&full_name, ".%s", name);
    json_t *schema = json_pack("{sssosbss}", "type", "struct", "fields", fields, "optional", true, "name",
                               buffer_string(&full_name));
    buffer_free(&full_name);
    return schema;
}

static bool add_decimal(struct renderer *renderer, struct type type, const struct value *value,
                        struct buffer *out)
{
    if (!typed_decimal(type, value, &renderer->scratch))
        return false;
    buffer_add_char(out, '"');
    text_add_base64(out, buffer_bytes(&renderer->scratch));
    buffer_add_char(out, '"');
    return true;
}

/* For the types whose payload is the value itself. */
static bool fits_as_it_is(struct renderer *renderer, struct type type, const struct value *value)
{
    int64_t integer;
    double real;
    switch (type.kind) {
    case TYPE_BOOLEAN:
        return value->kind == VALUE_TRUE || value->kind == VALUE_FALSE;
    case TYPE_INT32:
    case TYPE_INT64:
        return typed_integer(type, value, &integer);
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        /* JsonConverter would read NaN and the infinities as 0. */
        return value->kind == VALUE_NUMBER && typed_real(type, value, &renderer->arena, &real);
    case TYPE_BYTES:
        return value->kind == VALUE_TEXT && text_from_base64(&renderer->scratch, value_bytes(value));
    default:
        return value->kind == VALUE_TEXT;
    }
}

/* Appends nothing if the value does not fit. */
static bool add_payload(struct renderer *renderer, struct type type, const struct value *value,
                        struct buffer *out)
{
    int64_t units;
    renderer->scratch.size = 0;
    switch (type.kind) {
    case TYPE_DECIMAL:
    case TYPE_NUMBER:
        return add_decimal(renderer, type, value, out);
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_LOCAL_TIMESTAMP:
        if (!typed_integer(type, value, &units))
            return false;
        text_add_int64(out, units);
        return true;
    case TYPE_JSON:
        json_write(&renderer->scratch, value);
        json_write_text(out, buffer_bytes(&renderer->scratch));
        return true;
    default:
        if (!fits_as_it_is(renderer, type, value))
            return false;
        json_write(out, value);
        return true;
    }
}

bool connect_add_row(struct renderer *renderer, const struct column_map *map, struct bytes json,
                     struct buffer *out, struct error *err)
{
    struct value *cells;
    const struct member *unknown;
    if (!json.size || !typed_cells(renderer, map, json, &cells, &unknown, err)) {
        add_literal(out, "null");
        return !json.size;
    }
    const struct column *misfit = NULL;
    buffer_add_char(out, '{');
    size_t start = out->size;
    for (size_t i = 0; i < map->columns.count; i++) {
        const struct column *column = &map->columns.items[i];
        bool written = false;
        if (column->type.kind != TYPE_UNKNOWN) {
            buffer_add_string(out, out->size > start ? "," : "");
            json_write_text(out, column->name);
            buffer_add_char(out, ':');
            written = cells[i].kind != VALUE_NULL && add_payload(renderer, column->type, &cells[i], out);
            buffer_add_string(out, written ? "" : "null");
        }
        if (!written && !misfit && cells[i].kind != VALUE_NULL)
            misfit = column;
    }
    buffer_add_char(out, '}');
    if (misfit)
        return typed_refuse_value(misfit->name, &misfit->type, err);
    return !unknown || typed_refuse_value(unknown->name, NULL, err);
}

#include "codec/connect/schema.h"

#include "base/memory.h"

static const struct {
    const char *name;
    enum wire wire;
} types[] = {
    {"int8", WIRE_INT},      {"int16", WIRE_INT},       {"int32", WIRE_INT},     {"int64", WIRE_LONG},
    {"float", WIRE_FLOAT},   {"float32", WIRE_FLOAT},   {"double", WIRE_DOUBLE}, {"float64", WIRE_DOUBLE},
    {"string", WIRE_STRING}, {"boolean", WIRE_BOOLEAN}, {"bytes", WIRE_BYTES},   {"array", WIRE_ARRAY},
    {"struct", WIRE_RECORD}, {"map", WIRE_MAP},
};

static bool text_member(const struct value *object, const char *name, struct bytes *text)
{
    const struct value *member = value_member(object, bytes_of(name));
    if (!member || member->kind != VALUE_TEXT)
        return false;
    *text = value_bytes(member);
    return true;
}

/* WIRE_NULL if it has none of Connect's types. */
static enum wire wire_of(const struct value *schema)
{
    struct bytes type;
    if (text_member(schema, "type", &type))
        for (size_t i = 0; i < COUNT_OF(types); i++)
            if (bytes_equal(type, bytes_of(types[i].name)))
                return types[i].wire;
    return WIRE_NULL;
}

bool connect_is_schema(const struct value *value)
{
    return wire_of(value) != WIRE_NULL;
}

/* Text is copied, and so is a number, as text. */
static void copy_member(json_t *to, const char *to_name, const struct value *from, const char *from_name)
{
    const struct value *member = value_member(from, bytes_of(from_name));
    if (member && (member->kind == VALUE_TEXT || member->kind == VALUE_NUMBER))
        json_object_set_new(to, to_name, json_stringn(member->text, member->size));
}

/* What is missing or unknown is passed on, for the compiler to refuse. */
static json_t *to_avro(const struct value *schema);

static json_t *fields_to_avro(const struct value *fields)
{
    if (!fields || fields->kind != VALUE_ARRAY)
        return json_null();
    json_t *list = json_array();
    for (uint32_t i = 0; i < fields->size; i++) {
        json_t *field = json_pack("{so}", "type", to_avro(&fields->items[i]));
        copy_member(field, "name", &fields->items[i], "field");
        json_array_append_new(list, field);
    }
    return list;
}

static json_t *map_to_avro(const struct value *keys, const struct value *values)
{
    if (wire_of(keys) == WIRE_STRING)
        return json_pack("{ssso}", "type", "map", "values", to_avro(values));
    return json_pack("{sss{sssss[{ssso}{ssso}]}}", "type", "array", "items", "type", "record", "name",
                     CONNECT_MAP_ENTRY, "fields", "name", "key", "type", to_avro(keys), "name", "value",
                     "type", to_avro(values));
}

static json_t *to_avro(const struct value *schema)
{
    enum wire wire = wire_of(schema);
    json_t *json;
    if (wire == WIRE_NULL) {
        json = json_object();
        copy_member(json, "type", schema, "type");
        return json;
    }
    if (wire == WIRE_RECORD)
        json = json_pack("{ssssso}", "type", "record", "name", "Struct", "fields",
                         fields_to_avro(value_member(schema, BYTES("fields"))));
    else if (wire == WIRE_ARRAY)
        json = json_pack("{ssso}", "type", "array", "items", to_avro(value_member(schema, BYTES("items"))));
    else if (wire == WIRE_MAP)
        json = map_to_avro(value_member(schema, BYTES("keys")), value_member(schema, BYTES("values")));
    else
        json = json_pack("{ss}", "type", wire_names[wire]);

    json_t *parameters = json_object();
    copy_member(parameters, "scale", value_member(schema, BYTES("parameters")), "scale");
    copy_member(parameters, "connect.decimal.precision", value_member(schema, BYTES("parameters")),
                "connect.decimal.precision");
    json_object_set_new(json, "connect.parameters", parameters);
    copy_member(json, "connect.name", schema, "name");

    const struct value *optional = value_member(schema, BYTES("optional"));
    return optional && optional->kind == VALUE_TRUE ? json_pack("[so]", "null", json) : json;
}

bool connect_compile(const struct value *value, struct schema **out, struct error *err)
{
    return schema_compile_json(to_avro(value), NULL, out, err);
}

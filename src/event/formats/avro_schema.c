#include "event/formats/avro_schema.h"

#include <inttypes.h>

#include "base/digest.h"
#include "codec/avro/logical.h"
#include "event/formats/typed.h"

static json_t *logical(const char *wire, const char *name)
{
    return json_pack("{ssss}", "type", wire, "logicalType", name);
}

json_t *avro_type_schema(struct type type)
{
    static const char *const primitives[] = {
        [TYPE_TEXT] = "string", [TYPE_BOOLEAN] = "boolean", [TYPE_INT32] = "int",   [TYPE_INT64] = "long",
        [TYPE_FLOAT] = "float", [TYPE_DOUBLE] = "double",   [TYPE_BYTES] = "bytes",
    };
    switch (type.kind) {
    case TYPE_UNKNOWN:
        return json_array(); /* no branch yet, so that any later type is compatible */
    case TYPE_DECIMAL:
    case TYPE_NUMBER:
        return json_pack("{sssssisi}", "type", "bytes", "logicalType", "decimal", "precision", type.precision,
                         "scale", type.scale);
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_LOCAL_TIMESTAMP:
    case TYPE_UUID: {
        enum wire wire;
        const char *name = logical_standard_name(type, &wire);
        return name ? logical(wire_names[wire], name) : json_string("string");
    }
    case TYPE_JSON: {
        json_t *nested = type.avro ? json_loads(type.avro, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) : NULL;
        return nested ? nested : logical("string", "json");
    }
    default:
        return json_string(primitives[type.kind]);
    }
}

static json_t *optional(const char *name, json_t *type)
{
    json_t *branches = json_pack("[s]", "null");
    if (json_is_array(type))
        json_array_extend(branches, type);
    else
        json_array_append(branches, type);
    json_decref(type);
    return json_pack("{sssosn}", "name", name, "type", branches, "default");
}

static json_t *required(const char *name, json_t *type)
{
    return json_pack("{ssso}", "name", name, "type", type);
}

static const char *legal_name(struct bytes name, struct buffer *out)
{
    out->size = 0;
    schema_add_legal_name(out, name);
    return buffer_string(out);
}

/* Columns that would share a legal name are told apart by a digest of the real
 * one, not by a count, so that a name does not depend on the columns' order. */
static json_t *record_schema(const struct writer *writer, const char *name, const struct columns *columns)
{
    struct buffer legal = {0};
    json_t *shared = json_object();
    for (size_t i = 0; i < columns->count; i++) {
        const char *field = legal_name(columns->items[i].name, &legal);
        json_object_set_new(shared, field, json_boolean(json_object_get(shared, field)));
    }
    json_t *fields = json_array();
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        bool clashes = json_is_true(json_object_get(shared, legal_name(column->name, &legal)));
        bool renamed = !bytes_equal(column->name, buffer_bytes(&legal));
        if (renamed && clashes)
            buffer_format(&legal, "_%08" PRIx32, (uint32_t)digest_quick(column->name, 0));
        json_t *field = optional(buffer_string(&legal), avro_type_schema(column->type));
        if (renamed)
            json_object_set_new(field, SCHEMA_REAL_NAME, json_stringn(column->name.data, column->name.size));
        /* Never written: it lets this schema read a topic's events from when all the numbers were whole. */
        if (column->type.kind == TYPE_NUMBER && !column->declared && writer->options.topic)
            json_array_append_new(json_object_get(field, "type"), json_string("long"));
        json_array_append_new(fields, field);
    }
    json_decref(shared);
    buffer_free(&legal);
    return json_pack("{ssssso}", "type", "record", "name", name, "fields", fields);
}

static void write_in_namespace(const struct writer *writer, json_t *record, struct buffer *out)
{
    struct buffer name = {0};
    typed_add_namespace(writer, &name);
    json_object_set_new(record, "namespace", json_string(buffer_string(&name)));
    buffer_free(&name);
    json_doc_write(out, record);
}

void avro_key_schema(const struct writer *writer, struct buffer *out)
{
    write_in_namespace(writer, record_schema(writer, "Key", &writer->typed.key.columns), out);
}

static json_t *map_of(json_t *values)
{
    return json_pack("{ssso}", "type", "map", "values", values);
}

void avro_event_schema(const struct writer *writer, struct buffer *out)
{
    json_t *change =
        json_pack("{sssss[oo]}", "type", "record", "name", "Change", "fields",
                  required("from", logical("string", "json")), required("to", logical("string", "json")));
    json_t *const fields[] = {
        [FIELD_OP] = required("op", json_string("string")),
        [FIELD_STREAM] = required("stream", json_string("string")),
        [FIELD_KEY] = optional("key", record_schema(writer, "Key", &writer->typed.key.columns)),
        [FIELD_BEFORE] = optional("before", record_schema(writer, "Row", &writer->typed.row.columns)),
        [FIELD_AFTER] = optional("after", json_string("Row")),
        [FIELD_DIFF] = optional("diff", map_of(change)),
        [FIELD_HASH] = optional("hash", json_string("string")),
        [FIELD_HOP_HASH] = optional("hop_hash", json_string("string")),
        [FIELD_SNAPSHOT] = required("snapshot", json_string("string")),
        [FIELD_SEQ] = required("seq", json_string("long")),
        [FIELD_TS_MS] = required("ts_ms", json_string("long")),
        [FIELD_UNFIT] = optional("unfit", map_of(logical("string", "json"))),
    };
    json_t *list = json_array();
    for (int i = 0; i <= FIELD_UNFIT; i++)
        json_array_append_new(list, fields[i]);
    write_in_namespace(writer, json_pack("{ssssso}", "type", "record", "name", "Event", "fields", list), out);
}

/* A record's fields as columns, and the schema of each nested one written out afresh.
 *
 * Named types are called after the path that leads to them. That keeps two columns' names apart,
 * and keeps a name steady while other columns come and go, which a registry asks for. */
#include "codec/avro/schema.h"

#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/logical.h"

/* A small schema can stand for a huge one, by using a named type in many places. */
enum { RECORD_BUDGET_BYTES = 4 * 1024 * 1024, NODE_COST_BYTES = 32 };

/* What Confluent's Avro converter gives a decimal whose precision is not known. */
enum { DEFAULT_PRECISION = 64 };

struct exporter {
    struct buffer path;
    json_t *defined; /* by a node's address, the name that it was given */
    json_t *taken;   /* those names */
    int64_t budget_bytes;
    unsigned depth;
    bool too_deep;
};

static json_t *export_node(struct exporter *exporter, const struct schema_node *node);

static bool is_legal(char c)
{
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
}

void schema_add_legal_name(struct buffer *out, struct bytes name)
{
    if (!name.size || (name.data[0] >= '0' && name.data[0] <= '9'))
        buffer_add_char(out, '_');
    for (size_t i = 0; i < name.size; i++)
        if (((unsigned char)name.data[i] & 0xC0) != 0x80)
            buffer_add_char(out, is_legal(name.data[i]) ? name.data[i] : '_');
}

/* Appends a legal name to `out`, numbered if need be so that all after `start` is new to `taken`. */
static void add_unique_name(struct buffer *out, size_t start, struct bytes name, json_t *taken)
{
    schema_add_legal_name(out, name);
    while (json_object_get(taken, buffer_string(out) + start))
        buffer_format(out, "_%zu", json_object_size(taken));
    json_object_set_new(taken, out->data + start, json_true());
}

/* Extends the path by a field, and returns the field's legal name, until the path changes. */
static const char *enter_field(struct exporter *exporter, struct bytes name, json_t *siblings)
{
    buffer_add_char(&exporter->path, '.');
    size_t start = exporter->path.size;
    add_unique_name(&exporter->path, start, name, siblings);
    return exporter->path.data + start;
}

static json_t *export_fields(struct exporter *exporter, const struct schema_node *record)
{
    json_t *fields = json_array(), *siblings = json_object();
    size_t path_size = exporter->path.size;
    for (uint32_t i = 0; i < record->count && exporter->budget_bytes > 0; i++) {
        const struct schema_part *part = &record->parts[i];
        const char *name = enter_field(exporter, part->name, siblings);
        json_t *field = json_pack("{ss}", "name", name);
        if (!bytes_equal(bytes_of(name), part->name))
            json_object_set_new(field, SCHEMA_REAL_NAME, json_stringn(part->name.data, part->name.size));
        if (part->node->wire == WIRE_UNION && part->node->count &&
            part->node->parts[0].node->wire == WIRE_NULL)
            json_object_set_new(field, "default", json_null());
        exporter->budget_bytes -= (int64_t)part->name.size;
        json_object_set_new(field, "type", export_node(exporter, part->node));
        json_array_append_new(fields, field);
        exporter->path.size = path_size;
    }
    json_decref(siblings);
    return fields;
}

/* NULL if Avro forbids one. */
static json_t *export_symbols(struct exporter *exporter, const struct schema_node *node)
{
    json_t *symbols = json_array(), *seen = json_object();
    struct buffer legal = {0};
    for (uint32_t i = 0; symbols && i < node->count; i++) {
        legal.size = 0;
        add_unique_name(&legal, 0, node->parts[i].name, seen);
        exporter->budget_bytes -= (int64_t)legal.size + 3;
        json_array_append_new(symbols, json_string(legal.data));
        if (!bytes_equal(buffer_bytes(&legal), node->parts[i].name)) {
            json_decref(symbols);
            symbols = NULL;
        }
    }
    buffer_free(&legal);
    json_decref(seen);
    return symbols;
}

static json_t *export_named(struct exporter *exporter, const struct schema_node *node)
{
    json_t *known = json_object_getn(exporter->defined, (const char *)&node, sizeof node);
    if (known) {
        exporter->budget_bytes -= (int64_t)json_string_length(known);
        return json_incref(known);
    }
    json_t *symbols = node->wire == WIRE_ENUM ? export_symbols(exporter, node) : NULL;
    if (node->wire == WIRE_ENUM && !symbols)
        return json_string("string");

    size_t path_size = exporter->path.size;
    const char *dot = strrchr(node->name, '.');
    buffer_add_char(&exporter->path, '.');
    add_unique_name(&exporter->path, 0, bytes_of(dot ? dot + 1 : node->name), exporter->taken);
    json_t *name = json_string(exporter->path.data);
    exporter->budget_bytes -= (int64_t)exporter->path.size;
    exporter->path.size = path_size;
    json_object_setn_new_nocheck(exporter->defined, (const char *)&node, sizeof node, name);

    json_t *json = json_pack("{sssO}", "type", wire_names[node->wire], "name", name);
    if (node->wire == WIRE_RECORD)
        json_object_set_new(json, "fields", export_fields(exporter, node));
    else if (symbols)
        json_object_set_new(json, "symbols", symbols);
    else
        json_object_set_new(json, "size", json_integer(node->count));
    return json;
}

static json_t *export_union(struct exporter *exporter, const struct schema_node *node)
{
    json_t *branches = json_array(), *seen = json_object();
    for (uint32_t i = 0; i < node->count && exporter->budget_bytes > 0; i++) {
        if (exporter->depth == 1 && node->parts[i].node->wire == WIRE_NULL)
            continue;
        /* Respelling can make two branches of one type, which Avro forbids. */
        json_t *branch = export_node(exporter, node->parts[i].node);
        const char *kind =
            json_is_string(branch) ? json_string_value(branch) : json_doc_get_string(branch, "name");
        kind = kind ? kind : json_doc_get_string(branch, "type");
        if (!json_object_get(seen, kind))
            json_array_append(branches, branch);
        json_object_set_new(seen, kind, json_true());
        json_decref(branch);
    }
    json_decref(seen);
    return branches;
}

struct type schema_column_type(const struct schema_node *node)
{
    bool rounded_left = node->type.kind == TYPE_DECIMAL && node->type.scale < 0;
    return rounded_left ? (struct type){.kind = TYPE_NUMBER} : node->type;
}

/* NULL if the node has no logical type. */
static json_t *export_logical(const struct schema_node *node)
{
    struct type type = schema_column_type(node);
    enum wire wire = WIRE_NULL;
    switch (type.kind) {
    case TYPE_DECIMAL:
        return json_pack("{sssssisi}", "type", "bytes", "logicalType", "decimal", "precision",
                         type.precision ? type.precision : MAX_OF(type.scale, DEFAULT_PRECISION), "scale",
                         type.scale);
    case TYPE_TEXT:
        return node->wire == WIRE_FIXED ? json_string("string") : NULL;
    case TYPE_JSON:
        return node->wire == WIRE_STRING ? json_pack("{ssss}", "type", "string", "logicalType", "json")
                                         : NULL;
    case TYPE_NUMBER:
    case TYPE_UUID:
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_LOCAL_TIMESTAMP: {
        const char *name = logical_standard_name(type, &wire);
        return name ? json_pack("{ssss}", "type", wire_names[wire], "logicalType", name)
                    : json_string("string");
    }
    default:
        return NULL;
    }
}

static json_t *export_node(struct exporter *exporter, const struct schema_node *node)
{
    exporter->budget_bytes -= NODE_COST_BYTES;
    exporter->too_deep |= exporter->depth > 2 * LIMIT_NESTING;
    json_t *json = exporter->too_deep ? json_string("null") : export_logical(node);
    if (json)
        return json;
    exporter->depth++;
    if (node->name)
        json = export_named(exporter, node);
    else if (node->wire == WIRE_UNION)
        json = export_union(exporter, node);
    else if (node->items)
        json = json_pack("{ssso}", "type", wire_names[node->wire],
                         node->wire == WIRE_ARRAY ? "items" : "values", export_node(exporter, node->items));
    else
        json = json_string(wire_names[node->wire]);
    exporter->depth--;
    return json;
}

void schema_columns(const struct schema_node *record, struct columns *out)
{
    struct exporter exporter = {
        .defined = json_object(), .taken = json_object(), .budget_bytes = RECORD_BUDGET_BYTES};
    json_t *siblings = json_object();
    struct buffer text = {0};
    for (uint32_t i = 0; i < record->count; i++) {
        const struct schema_node *node = schema_not_null(record->parts[i].node);
        struct column column = {
            .name = record->parts[i].name, .type = schema_column_type(node), .declared = true};
        if (column.type.kind == TYPE_JSON && node->wire != WIRE_STRING && exporter.budget_bytes > 0) {
            buffer_set(&exporter.path, BYTES("columns"));
            enter_field(&exporter, column.name, siblings);
            json_object_clear(exporter.defined);
            exporter.too_deep = false;
            text.size = 0;
            json_doc_write(&text, export_node(&exporter, node));
            if (exporter.budget_bytes > 0 && !exporter.too_deep)
                column.type.avro = buffer_string(&text);
        }
        columns_add(out, &column);
    }
    buffer_free(&text);
    buffer_free(&exporter.path);
    json_decref(siblings);
    json_decref(exporter.defined);
    json_decref(exporter.taken);
}

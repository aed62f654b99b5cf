#include "codec/avro/schema.h"

#include <avro.h>
#include <stdlib.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/memory.h"
#include "codec/avro/logical.h"

/* A level of values can take a union and a record. */
enum { DEPTH_LIMIT = 2 * LIMIT_NESTING + 16, NAME_LIMIT_BYTES = 1024 };

const char *const wire_names[] = {"null",   "boolean", "int",   "long",  "float", "double", "bytes", "string",
                                  "record", "enum",    "fixed", "array", "map",   "union",  NULL};

struct compiler {
    struct arena *arena;
    struct error *err;
    json_t *places; /* by full name, the index in `named` */
    const struct schema_node **named;
    size_t named_count, named_capacity;
    unsigned depth;
};

#define invalid(compiler, ...) error_set((compiler)->err, ERROR_INPUT, __VA_ARGS__)

static bool compile(struct compiler *compiler, const json_t *json, struct bytes space,
                    const struct schema_node **out);

static struct bytes string_of(const json_t *json)
{
    return (struct bytes){json_string_value(json), json_string_length(json)};
}

static char *full_name(struct bytes space, const char *name)
{
    if (!space.size || strchr(name, '.'))
        return memory_string(name + (name[0] == '.'));
    return memory_format("%.*s.%s", BYTES_ARGS(space), name);
}

static bool look_up(struct compiler *compiler, const char *name, struct bytes space,
                    const struct schema_node **out)
{
    char *full = full_name(space, name);
    const json_t *place = json_object_get(compiler->places, full);
    free(full);
    if (!place)
        place = json_object_get(compiler->places, name);
    if (!place)
        return invalid(compiler, "the type \"%s\" is not defined", name);
    *out = compiler->named[json_integer_value(place)];
    return true;
}

/* Also moves *space to the namespace of the type's own members. */
static bool define(struct compiler *compiler, const json_t *json, struct bytes *space,
                   struct schema_node *node)
{
    const char *name = json_doc_get_string(json, "name");
    const char *own_space = json_doc_get_string(json, "namespace");
    if (!name || !name[0])
        return invalid(compiler, "a type \"%s\" needs a name", wire_names[node->wire]);
    char *full = full_name(own_space ? bytes_of(own_space) : *space, name);
    node->name = arena_copy(compiler->arena, bytes_of(full)).data;
    free(full);
    if (strlen(node->name) > NAME_LIMIT_BYTES)
        return invalid(compiler, "a type's name is past the limit of %d bytes", NAME_LIMIT_BYTES);
    const char *dot = strrchr(node->name, '.');
    *space = (struct bytes){node->name, dot ? (size_t)(dot - node->name) : 0};

    compiler->named = memory_grow(compiler->named, &compiler->named_capacity, compiler->named_count + 1,
                                  sizeof *compiler->named);
    json_object_set_new(compiler->places, node->name, json_integer((json_int_t)compiler->named_count));
    compiler->named[compiler->named_count++] = node;
    return true;
}

static struct schema_part *new_parts(struct compiler *compiler, const json_t *list, struct schema_node *node)
{
    node->count = (uint32_t)json_array_size(list);
    struct schema_part *parts = arena_alloc(compiler->arena, node->count * sizeof *parts);
    memset(parts, 0, node->count * sizeof *parts);
    node->parts = parts;
    return parts;
}

static bool compile_field(struct compiler *compiler, const json_t *field, struct bytes space, json_t *seen,
                          struct schema_part *part)
{
    const json_t *name = json_object_get(field, SCHEMA_REAL_NAME);
    if (!json_is_string(name))
        name = json_object_get(field, "name");
    if (!json_is_string(name))
        return invalid(compiler, "a field has no name");
    part->name = arena_copy(compiler->arena, string_of(name));
    if (json_object_getn(seen, part->name.data, part->name.size))
        return invalid(compiler, "the field \"%s\" is repeated", part->name.data);
    json_object_setn_new(seen, part->name.data, part->name.size, json_true());
    return compile(compiler, json_object_get(field, "type"), space, &part->node) ||
           (compiler->depth <= 2 && error_wrap(compiler->err, "field %s", part->name.data));
}

static bool compile_record(struct compiler *compiler, const json_t *fields, struct bytes space,
                           struct schema_node *node)
{
    if (!json_is_array(fields))
        return invalid(compiler, "the record %s has no list of fields", node->name);
    if (json_array_size(fields) > LIMIT_COLUMNS)
        return invalid(compiler, "the record %s is past the limit of %d columns", node->name, LIMIT_COLUMNS);
    struct schema_part *parts = new_parts(compiler, fields, node);
    json_t *seen = json_object();
    bool ok = true;
    for (uint32_t i = 0; ok && i < node->count; i++)
        ok = compile_field(compiler, json_array_get(fields, i), space, seen, &parts[i]);
    json_decref(seen);
    return ok;
}

static bool compile_enum(struct compiler *compiler, const json_t *symbols, struct schema_node *node)
{
    if (!json_is_array(symbols))
        return invalid(compiler, "the enum %s has no list of symbols", node->name);
    struct schema_part *parts = new_parts(compiler, symbols, node);
    for (uint32_t i = 0; i < node->count; i++) {
        if (!json_is_string(json_array_get(symbols, i)))
            return invalid(compiler, "a symbol of the enum %s is not text", node->name);
        parts[i].name = arena_copy(compiler->arena, string_of(json_array_get(symbols, i)));
    }
    return true;
}

static bool compile_fixed(struct compiler *compiler, const json_t *size, struct schema_node *node)
{
    json_int_t bytes = json_is_integer(size) ? json_integer_value(size) : -1;
    if (bytes < 0 || bytes > LIMIT_ROW_BYTES)
        return invalid(compiler, "the fixed %s needs a size within the limit of 16 MiB", node->name);
    node->count = (uint32_t)bytes;
    return true;
}

static bool compile_union(struct compiler *compiler, const json_t *branches, struct bytes space,
                          struct schema_node *node)
{
    struct schema_part *parts = new_parts(compiler, branches, node);
    for (uint32_t i = 0; i < node->count; i++) {
        if (!compile(compiler, json_array_get(branches, i), space, &parts[i].node))
            return false;
        if (parts[i].node->wire == WIRE_UNION)
            return invalid(compiler, "a union holds another union");
    }
    return true;
}

static bool compile_parts(struct compiler *compiler, const json_t *json, struct bytes space,
                          struct schema_node *node)
{
    switch (node->wire) {
    case WIRE_RECORD:
        return define(compiler, json, &space, node) &&
               compile_record(compiler, json_object_get(json, "fields"), space, node);
    case WIRE_ENUM:
        return define(compiler, json, &space, node) &&
               compile_enum(compiler, json_object_get(json, "symbols"), node);
    case WIRE_FIXED:
        return define(compiler, json, &space, node) &&
               compile_fixed(compiler, json_object_get(json, "size"), node);
    case WIRE_ARRAY:
        return compile(compiler, json_object_get(json, "items"), space, &node->items);
    case WIRE_MAP:
        return compile(compiler, json_object_get(json, "values"), space, &node->items);
    case WIRE_UNION:
        return compile_union(compiler, json, space, node);
    default:
        return true;
    }
}

static bool compile(struct compiler *compiler, const json_t *json, struct bytes space,
                    const struct schema_node **out)
{
    while (json_is_object(json_object_get(json, "type")) || json_is_array(json_object_get(json, "type")))
        json = json_object_get(json, "type");
    int wire = WIRE_UNION;
    if (!json_is_array(json)) {
        const char *type = json_is_object(json) ? json_doc_get_string(json, "type") : json_string_value(json);
        if (!type)
            return invalid(compiler, "a type is missing");
        wire = strcmp(type, "error") == 0 ? WIRE_RECORD : text_find(wire_names, bytes_of(type));
        if (wire < 0 || wire == WIRE_UNION || (wire > WIRE_STRING && !json_is_object(json)))
            return look_up(compiler, type, space, out);
    }
    if (compiler->depth == DEPTH_LIMIT)
        return invalid(compiler, "it is past the nesting limit of %d", LIMIT_NESTING);

    struct schema_node *node = arena_alloc(compiler->arena, sizeof *node);
    *node = (struct schema_node){.wire = (enum wire)wire};
    *out = node;
    compiler->depth++;
    bool ok = compile_parts(compiler, json, space, node);
    compiler->depth--;
    if (ok)
        logical_recognise(node, json);
    return ok;
}

/* Releases `json`. */
static struct bytes digest_schema(json_t *json, const struct strings *references, struct arena *arena)
{
    struct buffer text = {0};
    char digest[DIGEST_MAX_BYTES];
    json_doc_write(&text, json);
    for (size_t i = 0; references && i < references->count; i++)
        buffer_add_sized(&text, bytes_of(references->items[i]));
    digest_run(DIGEST_SHA256, buffer_bytes(&text), digest);
    buffer_free(&text);
    return arena_copy(arena, (struct bytes){digest, sizeof digest});
}

bool schema_compile_json(json_t *json, const struct strings *references, struct schema **out,
                         struct error *err)
{
    struct schema *schema = memory_new(1, sizeof *schema);
    struct compiler compiler = {.arena = &schema->arena, .err = err, .places = json_object()};
    bool ok = true;
    for (size_t i = 0; ok && references && i < references->count; i++) {
        json_t *reference = NULL;
        ok = json_doc_parse(bytes_of(references->items[i]), ERROR_INPUT, &reference, err) &&
             compile(&compiler, reference, BYTES(""), &schema->root);
        json_decref(reference);
    }
    ok = ok && compile(&compiler, json, BYTES(""), &schema->root);
    struct bytes digest = digest_schema(json, references, &schema->arena);
    json_decref(compiler.places);
    free(compiler.named);
    if (!ok) {
        schema_free(schema);
        return error_wrap(err, "invalid schema");
    }

    const struct schema_node *top = schema_not_null(schema->root);
    schema->shape = (struct shape){.id = shape_new_id(), .padded = true, .schema_digest = digest};
    if (top->wire == WIRE_RECORD && top->type.kind == TYPE_JSON) {
        schema->row = top;
        schema_columns(top, &schema->shape.columns);
    }
    *out = schema;
    return true;
}

bool schema_compile(struct bytes text, const struct strings *references, struct schema **out,
                    struct error *err)
{
    json_t *json;
    if (!json_doc_parse(text, ERROR_INPUT, &json, err))
        return error_wrap(err, "invalid schema");
    return schema_compile_json(json, references, out, err);
}

struct buffer schema_without_nul(struct bytes text)
{
    struct buffer copy = {0}, safe = {0};
    buffer_set(&copy, text);
    text_add_expanded(&safe, buffer_string(&copy), "\\u0000", "\\u0001");
    buffer_free(&copy);
    return safe;
}

bool schema_load(const char *path, struct schema **out, struct error *err)
{
    struct buffer file = {0};
    if (!file_load(path, LIMIT_ROW_BYTES, &file, err)) {
        buffer_free(&file);
        return false;
    }
    struct bytes text = buffer_bytes(&file);
    if (text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0)
        text = bytes_from(text, 3);

    struct schema *schema = NULL;
    avro_schema_t checked = NULL;
    struct buffer safe = schema_without_nul(text);
    bool ok = schema_compile(text, NULL, &schema, err) &&
              (avro_schema_from_json_length(safe.data, safe.size, &checked) == 0 ||
               error_set(err, ERROR_USAGE, "invalid schema: %s", avro_strerror()));
    buffer_free(&safe);
    buffer_free(&file);
    if (!ok) {
        schema_free(schema);
        err->kind = ERROR_USAGE;
        error_put_hint(err, "give an Avro schema as JSON, such as an .avsc file");
        return error_wrap(err, "%s", path);
    }
    avro_schema_decref(checked);
    *out = schema;
    return true;
}

void schema_free(struct schema *schema)
{
    if (!schema)
        return;
    columns_free(&schema->shape.columns);
    arena_free(&schema->arena);
    free(schema);
}

bool schema_has_rows(const struct schema *schema, struct error *err)
{
    return schema->row ||
           error_set(err, ERROR_INPUT, "a row's schema must be a record, and this one's type is %s",
                     wire_names[schema_not_null(schema->root)->wire]);
}

const struct schema_node *schema_not_null(const struct schema_node *node)
{
    if (node->wire != WIRE_UNION || node->count == 0 || node->count > 2)
        return node;
    const struct schema_node *first = node->parts[0].node, *last = node->parts[node->count - 1].node;
    if (first->wire == WIRE_NULL)
        return last;
    return node->count == 1 || last->wire == WIRE_NULL ? first : node;
}

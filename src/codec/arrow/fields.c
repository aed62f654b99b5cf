#include "codec/arrow/fields.h"

#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/nodes.h"
#include "json/parse.h"

enum { UINT64_DIGITS = 20 };

/* A format that ends in a colon has parameters after it. */
static const struct format {
    const char *text;
    enum arrow_layout layout;
    uint32_t width;
    struct type type;
} formats[] = {
    {"n", ARROW_NULL, 0, {.kind = TYPE_UNKNOWN}},
    {"b", ARROW_BITS, 0, {.kind = TYPE_BOOLEAN}},
    {"c", ARROW_SIGNED, 1, {.kind = TYPE_INT32}},
    {"s", ARROW_SIGNED, 2, {.kind = TYPE_INT32}},
    {"i", ARROW_SIGNED, 4, {.kind = TYPE_INT32}},
    {"l", ARROW_SIGNED, 8, {.kind = TYPE_INT64}},
    {"C", ARROW_UNSIGNED, 1, {.kind = TYPE_INT32}},
    {"S", ARROW_UNSIGNED, 2, {.kind = TYPE_INT32}},
    {"I", ARROW_UNSIGNED, 4, {.kind = TYPE_INT64}},
    {"L", ARROW_UNSIGNED, 8, {.kind = TYPE_DECIMAL, .precision = UINT64_DIGITS}},
    {"e", ARROW_REAL, 2, {.kind = TYPE_FLOAT}},
    {"f", ARROW_REAL, 4, {.kind = TYPE_FLOAT}},
    {"g", ARROW_REAL, 8, {.kind = TYPE_DOUBLE}},
    {"d:", ARROW_DECIMAL, 16, {.kind = TYPE_DECIMAL}},
    {"u", ARROW_SIZED, 4, {.kind = TYPE_TEXT}},
    {"U", ARROW_SIZED, 8, {.kind = TYPE_TEXT}},
    {"vu", ARROW_VIEW, 0, {.kind = TYPE_TEXT}},
    {"z", ARROW_SIZED, 4, {.kind = TYPE_BYTES}},
    {"Z", ARROW_SIZED, 8, {.kind = TYPE_BYTES}},
    {"vz", ARROW_VIEW, 0, {.kind = TYPE_BYTES}},
    {"w:", ARROW_FIXED, 0, {.kind = TYPE_BYTES}},
    {"tdD", ARROW_SIGNED, 4, {.kind = TYPE_DATE}},
    {"tdm", ARROW_DATE_MILLIS, 8, {.kind = TYPE_DATE}},
    {"ttm", ARROW_SIGNED, 4, {.kind = TYPE_TIME, .scale = 3}},
    {"ttu", ARROW_SIGNED, 8, {.kind = TYPE_TIME, .scale = 6}},
    {"ttn", ARROW_SIGNED, 8, {.kind = TYPE_TIME, .scale = 9}},
    {"tsm:", ARROW_SIGNED, 8, {.kind = TYPE_LOCAL_TIMESTAMP, .scale = 3}},
    {"tsu:", ARROW_SIGNED, 8, {.kind = TYPE_LOCAL_TIMESTAMP, .scale = 6}},
    {"tsn:", ARROW_SIGNED, 8, {.kind = TYPE_LOCAL_TIMESTAMP, .scale = 9}},
    {"tDs", ARROW_DURATION, 0, {.kind = TYPE_TEXT}},
    {"tDm", ARROW_DURATION, 3, {.kind = TYPE_TEXT}},
    {"tDu", ARROW_DURATION, 6, {.kind = TYPE_TEXT}},
    {"tDn", ARROW_DURATION, 9, {.kind = TYPE_TEXT}},
    {"+l", ARROW_LIST, 4, {.kind = TYPE_JSON}},
    {"+L", ARROW_LIST, 8, {.kind = TYPE_JSON}},
    {"+vl", ARROW_LIST_VIEW, 4, {.kind = TYPE_JSON}},
    {"+vL", ARROW_LIST_VIEW, 8, {.kind = TYPE_JSON}},
    {"+w:", ARROW_FIXED_LIST, 0, {.kind = TYPE_JSON}},
    {"+m", ARROW_TEXT_MAP, 4, {.kind = TYPE_JSON}},
    {"+s", ARROW_STRUCT, 0, {.kind = TYPE_JSON}},
};

struct compiler {
    const struct parquet_footer *footer;
    size_t leaves; /* met so far */
    struct arena *arena;
    struct error *err;
};

static bool compile(struct compiler *compiler, const struct ArrowSchema *schema, int depth,
                    struct arrow_field *field);

static const struct format *find_format(const char *text)
{
    size_t size = strcspn(text, ":");
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strncmp(formats[i].text, text, size + 1) == 0)
            return &formats[i];
    return NULL;
}

static void read_parameters(const char *text, struct arrow_field *field)
{
    char *rest;
    if (field->layout == ARROW_DECIMAL) {
        field->type.precision = (int32_t)strtol(text, &rest, 10);
        field->type.scale = (int32_t)strtol(rest + 1, &rest, 10);
        if (*rest)
            field->width = (uint32_t)strtoul(rest + 1, NULL, 10) / 8;
    } else if (field->type.kind != TYPE_LOCAL_TIMESTAMP) {
        field->width = (uint32_t)strtoul(text, NULL, 10);
    } else if (*text) {
        field->type.kind = TYPE_TIMESTAMP; /* whichever zone it is shown in, it counts from UTC */
    }
}

static void annotate(struct compiler *compiler, struct arrow_field *field)
{
    size_t leaf = compiler->leaves++;
    enum parquet_annotation annotation =
        leaf < compiler->footer->leaf_count ? compiler->footer->annotations[leaf] : PARQUET_PLAIN;
    bool is_fixed = field->layout == ARROW_FIXED;
    if (annotation == PARQUET_ENUM || annotation == PARQUET_JSON)
        field->type.kind = annotation == PARQUET_JSON ? TYPE_JSON : TYPE_TEXT;
    else if (annotation == PARQUET_UUID && is_fixed && field->width == 16)
        field->type.kind = TYPE_UUID;
    else if (annotation == PARQUET_INTERVAL && is_fixed && field->width == 12)
        *field = (struct arrow_field){field->name, ARROW_INTERVAL, field->width, .type.kind = TYPE_TEXT};
}

static bool check_names(const struct arrow_field *field, struct error *err)
{
    json_t *seen = json_object();
    bool ok = true;
    for (uint32_t i = 0; ok && i < field->child_count; i++) {
        struct bytes name = field->children[i].name;
        ok = (json_valid_utf8(name) || error_set(err, ERROR_INPUT, "name %u is not valid UTF-8", i + 1)) &&
             (!json_object_get(seen, name.data) ||
              error_set(err, ERROR_INPUT, "the name '%.*s' is repeated", BYTES_ARGS(text_clip(name, 100))));
        json_object_set_new_nocheck(seen, name.data, json_true());
    }
    json_decref(seen);
    return ok || error_hint(err, "rename the column where the file is written");
}

static bool compile_children(struct compiler *compiler, const struct ArrowSchema *schema, int depth,
                             struct arrow_field *field)
{
    if (depth > LIMIT_NESTING)
        return error_set(compiler->err, ERROR_INPUT, "it is past the nesting limit of %d", LIMIT_NESTING);
    if (schema->n_children > LIMIT_COLUMNS)
        return error_set(compiler->err, ERROR_INPUT, "it is past the limit of %d columns", LIMIT_COLUMNS);
    field->child_count = (uint32_t)schema->n_children;
    field->children = arena_alloc(compiler->arena, field->child_count * sizeof *field->children);
    for (uint32_t i = 0; i < field->child_count; i++)
        if (!compile(compiler, schema->children[i], depth + 1, &field->children[i]))
            return depth == 1 && error_wrap(compiler->err, "column %s", schema->children[i]->name);
    if (field->layout == ARROW_TEXT_MAP) {
        struct arrow_field *pair = field->children[0].children;
        pair[0].name = BYTES("key");
        pair[1].name = BYTES("value");
        if (pair[0].type.kind != TYPE_TEXT)
            field->layout = ARROW_LIST;
    }
    return check_names(field, compiler->err);
}

static bool compile_dictionary(struct compiler *compiler, const struct ArrowSchema *schema, int depth,
                               struct arrow_field *field)
{
    struct arrow_field *children = arena_alloc(compiler->arena, 2 * sizeof *children);
    children[0] = *field;
    if (!compile(compiler, schema->dictionary, depth, &children[1]))
        return false;
    *field = (struct arrow_field){field->name, ARROW_DICTIONARY, 0, children[1].type, children, 2};
    return true;
}

static bool compile(struct compiler *compiler, const struct ArrowSchema *schema, int depth,
                    struct arrow_field *field)
{
    const struct format *format = find_format(schema->format);
    if (!format)
        return error_set(compiler->err, ERROR_INPUT, "its Arrow type, '%s', is not supported",
                         schema->format);
    *field = (struct arrow_field){.name = arena_copy(compiler->arena, bytes_of(schema->name)),
                                  .layout = format->layout,
                                  .width = format->width,
                                  .type = format->type};
    if (strchr(format->text, ':'))
        read_parameters(schema->format + strlen(format->text), field);
    if (schema->dictionary)
        return compile_dictionary(compiler, schema, depth, field);
    if (format->text[0] == '+')
        return compile_children(compiler, schema, depth, field);
    annotate(compiler, field);
    return true;
}

static const struct schema_node *describe(const struct arrow_field *field, struct arena *arena);

static const struct schema_node *describe_nullable(const struct arrow_field *field, struct arena *arena)
{
    return schema_nullable(describe(field, arena), arena);
}

/* Nested columns keep their types as Avro schemas. */
static const struct schema_node *describe(const struct arrow_field *field, struct arena *arena)
{
    if (field->layout == ARROW_DICTIONARY)
        return describe(&field->children[1], arena);
    struct schema_node *node = schema_new_node(field->type, arena);
    if (field->layout == ARROW_STRUCT) {
        struct schema_part *parts = arena_alloc(arena, field->child_count * sizeof *parts);
        for (uint32_t i = 0; i < field->child_count; i++)
            parts[i] =
                (struct schema_part){field->children[i].name, describe_nullable(&field->children[i], arena)};
        *node = (struct schema_node){WIRE_RECORD, field->type, "Struct", parts, .count = field->child_count};
    } else if (field->layout == ARROW_TEXT_MAP) {
        node->wire = WIRE_MAP;
        node->items = describe_nullable(&field->children[0].children[1], arena);
    } else if (field->child_count) {
        node->wire = WIRE_ARRAY;
        node->items = describe_nullable(&field->children[0], arena);
    }
    return node;
}

bool arrow_fields_compile(const struct parquet_footer *footer, struct arena *arena, struct arrow_field *table,
                          struct columns *columns, struct error *err)
{
    struct compiler compiler = {.footer = footer, .arena = arena, .err = err};
    if (!compile(&compiler, &footer->schema, 1, table))
        return false;
    schema_columns(describe(table, arena), columns);
    return table->child_count || error_set(err, ERROR_INPUT, "it has no columns");
}

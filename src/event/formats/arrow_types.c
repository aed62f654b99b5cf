/* The types of an arrow_builder: from columns, and to Arrow's schema. */
#include "event/formats/arrow_builder.h"

#include <stdio.h>

#include "codec/avro/schema.h"

enum { DECIMAL128_DIGITS = 38, DECIMAL256_DIGITS = 76, FORMAT_BYTES = 32 };

/* A small Avro schema can stand for a huge one, by using a named type in many places. */
enum { NESTED_FIELDS_LIMIT = LIMIT_COLUMNS, NESTED_LEVELS_LIMIT = 16 };

struct ancestor {
    const struct schema_node *node;
    const struct ancestor *parent;
};

struct compiler {
    struct arena *arena;
    size_t nested_fields;
};

static uint32_t width_of(struct type type)
{
    static const uint32_t widths[TYPE_JSON + 1] = {
        [TYPE_INT32] = 4, [TYPE_INT64] = 8, [TYPE_FLOAT] = 4,     [TYPE_DOUBLE] = 8,
        [TYPE_DATE] = 4,  [TYPE_UUID] = 16, [TYPE_TIMESTAMP] = 8, [TYPE_LOCAL_TIMESTAMP] = 8};
    if (type.kind == TYPE_DECIMAL)
        return type.precision > DECIMAL128_DIGITS ? 32 : 16;
    if (type.kind == TYPE_TIME)
        return type.scale == 3 ? 4 : 8;
    return widths[type.kind];
}

static void set_scalar(struct arrow_builder *builder, struct type type)
{
    if (type.kind == TYPE_DECIMAL || type.kind == TYPE_NUMBER) {
        bool fits = type.precision > 0 && type.precision <= DECIMAL256_DIGITS && type.scale >= 0 &&
                    type.scale <= type.precision;
        type.kind = fits ? TYPE_DECIMAL : TYPE_JSON;
    } else if (type.kind >= TYPE_TIME && type.kind <= TYPE_LOCAL_TIMESTAMP) {
        type.scale = type.scale > 6 ? 9 : type.scale > 3 || !type.scale ? 6 : 3;
    }
    type.avro = NULL;
    builder->type = type;
    builder->width = width_of(type);
}

static struct arrow_builder *add_children(struct arrow_builder *builder, enum arrow_builder_kind kind,
                                          size_t count, struct arena *arena)
{
    size_t size = count * sizeof *builder->children;
    builder->kind = kind;
    builder->child_count = (uint32_t)count;
    builder->children = memset(arena_alloc(arena, size), 0, size);
    return builder->children;
}

static bool can_nest(const struct compiler *compiler, const struct ancestor *self)
{
    size_t levels = 0;
    for (const struct ancestor *above = self->parent; above; above = above->parent)
        if (above->node == self->node || ++levels >= NESTED_LEVELS_LIMIT)
            return false;
    return compiler->nested_fields < NESTED_FIELDS_LIMIT;
}

static void compile(struct compiler *compiler, const struct schema_node *node, const struct ancestor *parent,
                    struct arrow_builder *builder)
{
    node = schema_not_null(node);
    const struct ancestor self = {node, parent};
    bool is_struct = node->wire == WIRE_RECORD && node->type.kind == TYPE_JSON && node->count;
    compiler->nested_fields++;
    if ((!is_struct && !node->items) || !can_nest(compiler, &self)) {
        set_scalar(builder, node->type);
    } else if (is_struct) {
        struct arrow_builder *fields = add_children(builder, BUILD_STRUCT, node->count, compiler->arena);
        for (uint32_t i = 0; i < node->count; i++) {
            fields[i].name = arena_copy(compiler->arena, node->parts[i].name);
            compile(compiler, node->parts[i].node, &self, &fields[i]);
        }
    } else if (node->wire == WIRE_ARRAY) {
        add_children(builder, BUILD_LIST, 1, compiler->arena)->name = BYTES("element");
        compile(compiler, node->items, &self, builder->children);
    } else {
        struct arrow_builder *entries = add_children(builder, BUILD_MAP, 1, compiler->arena);
        *entries = (struct arrow_builder){.name = BYTES("key_value"), .is_required = true};
        struct arrow_builder *pair = add_children(entries, BUILD_STRUCT, 2, compiler->arena);
        pair[0] = (struct arrow_builder){.name = BYTES("key"), .type.kind = TYPE_TEXT, .is_required = true};
        pair[1].name = BYTES("value");
        compile(compiler, node->items, &self, &pair[1]);
    }
}

void arrow_builder_init(struct arrow_builder *table, const struct columns *columns, struct arena *arena)
{
    struct compiler compiler = {.arena = arena};
    *table = (struct arrow_builder){.name = BYTES(""), .is_required = true};
    struct arrow_builder *children = add_children(table, BUILD_STRUCT, columns->count, arena);
    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        struct schema *nested = NULL;
        struct error unused;
        children[i].name = arena_copy(arena, column->name);
        if (column->type.avro && schema_compile(bytes_of(column->type.avro), NULL, &nested, &unused))
            compile(&compiler, nested->root, NULL, &children[i]);
        else
            set_scalar(&children[i], column->type);
        schema_free(nested);
    }
}

static const char *format_of(const struct arrow_builder *builder, struct arena *arena)
{
    static const char *const nested[] = {[BUILD_LIST] = "+l", [BUILD_MAP] = "+m", [BUILD_STRUCT] = "+s"};
    static const char *const plain[TYPE_JSON + 1] = {
        [TYPE_UNKNOWN] = "n", [TYPE_TEXT] = "u",  [TYPE_BOOLEAN] = "b", [TYPE_INT32] = "i",
        [TYPE_INT64] = "l",   [TYPE_FLOAT] = "f", [TYPE_DOUBLE] = "g",  [TYPE_DATE] = "tdD",
        [TYPE_UUID] = "w:16", [TYPE_BYTES] = "z", [TYPE_JSON] = "u"};
    struct type type = builder->type;
    if (builder->kind != BUILD_SCALAR)
        return nested[builder->kind];
    if (plain[type.kind])
        return plain[type.kind];
    char *format = arena_alloc(arena, FORMAT_BYTES);
    const char *unit = type.scale == 3 ? "m" : type.scale == 6 ? "u" : "n";
    if (type.kind == TYPE_DECIMAL)
        (void)snprintf(format, FORMAT_BYTES, "d:%d,%d,%u", type.precision, type.scale, builder->width * 8);
    else if (type.kind == TYPE_TIME)
        (void)snprintf(format, FORMAT_BYTES, "tt%s", unit);
    else
        (void)snprintf(format, FORMAT_BYTES, "ts%s:%s", unit, type.kind == TYPE_TIMESTAMP ? "UTC" : "");
    return format;
}

/* Parquet's logical types JSON and UUID are extension types in Arrow, which a field's metadata names. */
static const char *metadata_of(const struct arrow_builder *builder, struct arena *arena)
{
    if (builder->type.kind != TYPE_JSON && builder->type.kind != TYPE_UUID)
        return NULL;
    const char *const pair[] = {"ARROW:extension:name",
                                builder->type.kind == TYPE_JSON ? "arrow.json" : "arrow.uuid"};
    struct buffer text = {0};
    buffer_add(&text, &(int32_t){1}, sizeof(int32_t));
    for (size_t i = 0; i < 2; i++) {
        buffer_add(&text, &(int32_t){(int32_t)strlen(pair[i])}, sizeof(int32_t));
        buffer_add_string(&text, pair[i]);
    }
    const char *metadata = arena_copy(arena, buffer_bytes(&text)).data;
    buffer_free(&text);
    return metadata;
}

static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

void arrow_builder_schema(const struct arrow_builder *builder, struct arena *arena, struct ArrowSchema *out)
{
    *out = (struct ArrowSchema){.format = format_of(builder, arena),
                                .name = builder->name.data,
                                .metadata = metadata_of(builder, arena),
                                .flags = builder->is_required ? 0 : ARROW_FLAG_NULLABLE,
                                .n_children = builder->child_count,
                                .children = arena_alloc(arena, builder->child_count * sizeof(void *)),
                                .release = release_schema};
    for (uint32_t i = 0; i < builder->child_count; i++) {
        out->children[i] = arena_alloc(arena, sizeof *out);
        arrow_builder_schema(&builder->children[i], arena, out->children[i]);
    }
}

#include "codec/connect/payload.h"

#include <float.h>
#include <stdlib.h>

#include "codec/avro/logical.h"
#include "codec/connect/schema.h"

struct conversion {
    struct connect_scratch *scratch;
    struct error *err;
    int depth;
};

static bool convert(struct conversion *conversion, const struct schema_node *node, struct value *value);

static bool mismatch(struct conversion *conversion, const struct schema_node *node)
{
    return error_set(conversion->err, ERROR_INPUT, "the value does not fit its Connect type, %s",
                     node->type.kind == TYPE_JSON ? wire_names[node->wire] : type_names[node->type.kind]);
}

static bool convert_integer(struct conversion *conversion, const struct schema_node *node,
                            struct value *value)
{
    int64_t number;
    if (value->kind != VALUE_NUMBER || !text_to_int64(value_bytes(value), &number) ||
        (node->wire == WIRE_INT && number != (int32_t)number))
        return mismatch(conversion, node);
    *value = logical_from_integer(node, number, &conversion->scratch->arena);
    return true;
}

/* Java often prints more digits than the shortest decimal has. A number with few digits needs no respelling.
 */
static bool convert_real(struct conversion *conversion, const struct schema_node *node, struct value *value)
{
    static const char *const specials[] = {"NaN", "Infinity", "-Infinity", NULL};
    struct arena *arena = &conversion->scratch->arena;
    if (value->kind != VALUE_NUMBER)
        return (value->kind == VALUE_TEXT && text_find(specials, value_bytes(value)) >= 0) ||
               mismatch(conversion, node);
    if (value->size <= (node->wire == WIRE_FLOAT ? FLT_DIG : DBL_DIG))
        return true;
    const char *text = arena_copy(arena, value_bytes(value)).data;
    *value = node->wire == WIRE_FLOAT ? number_from_float(strtof(text, NULL), arena)
                                      : number_from_double(strtod(text, NULL), arena);
    return value->kind == VALUE_NUMBER || mismatch(conversion, node);
}

static bool take_base64(struct connect_scratch *scratch, const struct value *value, struct bytes *data)
{
    scratch->decoded.size = 0;
    if (!value || value->kind != VALUE_TEXT || !text_from_base64(&scratch->decoded, value_bytes(value)))
        return false;
    *data = buffer_bytes(&scratch->decoded);
    return true;
}

static bool convert_bytes(struct conversion *conversion, const struct schema_node *node, struct value *value)
{
    struct bytes data;
    if (value->kind == VALUE_NUMBER && node->type.kind == TYPE_DECIMAL)
        return true; /* decimal.format=NUMERIC */
    if (!take_base64(conversion->scratch, value, &data))
        return mismatch(conversion, node);
    return logical_from_bytes(node, data, &conversion->scratch->arena, value, conversion->err);
}

static bool convert_scaled(struct conversion *conversion, const struct schema_node *node, struct value *value)
{
    const struct value *scale = value_member(value, node->parts[0].name);
    struct bytes unscaled;
    int64_t places;
    if (!scale || scale->kind != VALUE_NUMBER || !text_to_int64(value_bytes(scale), &places) ||
        !take_base64(conversion->scratch, value_member(value, node->parts[1].name), &unscaled))
        return mismatch(conversion, node);
    return logical_decimal(unscaled, places, &conversion->scratch->arena, value, conversion->err);
}

/* One cell for each field, not yet converted. A member that the schema lacks
 * is refused, since changes to it would go unseen. */
static bool sort_members(struct conversion *conversion, const struct schema_node *node,
                         const struct value *value, struct value **out)
{
    struct value *cells = *out = arena_alloc(&conversion->scratch->arena, node->count * sizeof *cells);
    memset(cells, 0, node->count * sizeof *cells);
    if (value->kind == VALUE_ARRAY && value->size == 2 && strcmp(node->name, CONNECT_MAP_ENTRY) == 0) {
        memcpy(cells, value->items, 2 * sizeof *cells);
        return true;
    }
    if (value->kind != VALUE_OBJECT)
        return mismatch(conversion, node);
    uint32_t field = 0;
    for (uint32_t i = 0; i < value->size; i++, field++) {
        for (uint32_t tried = 0;; tried++, field++) {
            if (tried == node->count)
                return error_set(conversion->err, ERROR_INPUT, "the Connect schema has no field \"%.*s\"",
                                 BYTES_ARGS(text_clip(value->members[i].name, 80)));
            field = field < node->count ? field : 0;
            if (bytes_equal(node->parts[field].name, value->members[i].name))
                break;
        }
        cells[field] = value->members[i].value;
    }
    return true;
}

static bool convert_struct(struct conversion *conversion, const struct schema_node *node, struct value *value)
{
    struct value *cells;
    if (!sort_members(conversion, node, value, &cells))
        return false;
    struct member *members = arena_alloc(&conversion->scratch->arena, node->count * sizeof *members);
    *value = (struct value){.members = members, .size = node->count, .kind = VALUE_OBJECT};
    for (uint32_t i = 0; i < node->count; i++) {
        members[i] = (struct member){node->parts[i].name, cells[i]};
        if (!convert(conversion, node->parts[i].node, &members[i].value))
            return false;
    }
    return true;
}

/* The parser made these for this call alone, in the arena, so they can be changed in place. */
static bool convert_elements(struct conversion *conversion, const struct schema_node *node,
                             struct value *value)
{
    if (value->kind != (node->wire == WIRE_ARRAY ? VALUE_ARRAY : VALUE_OBJECT))
        return mismatch(conversion, node);
    for (uint32_t i = 0; i < value->size; i++) {
        const struct value *element = node->wire == WIRE_ARRAY ? &value->items[i] : &value->members[i].value;
        if (!convert(conversion, node->items, (struct value *)element))
            return false;
    }
    return true;
}

static bool convert_nested(struct conversion *conversion, const struct schema_node *node, struct value *value)
{
    if (node->type.kind == TYPE_NUMBER)
        return convert_scaled(conversion, node, value);
    if (conversion->depth == LIMIT_NESTING)
        return error_set(conversion->err, ERROR_INPUT, "the row is past the nesting limit of %d",
                         LIMIT_NESTING);
    conversion->depth++;
    bool ok = node->wire == WIRE_RECORD ? convert_struct(conversion, node, value)
                                        : convert_elements(conversion, node, value);
    conversion->depth--;
    return ok;
}

static bool convert(struct conversion *conversion, const struct schema_node *node, struct value *value)
{
    if (value->kind == VALUE_NULL)
        return true;
    node = schema_not_null(node);
    switch (node->wire) {
    case WIRE_BOOLEAN:
        return value->kind == VALUE_TRUE || value->kind == VALUE_FALSE || mismatch(conversion, node);
    case WIRE_INT:
    case WIRE_LONG:
        return convert_integer(conversion, node, value);
    case WIRE_FLOAT:
    case WIRE_DOUBLE:
        return convert_real(conversion, node, value);
    case WIRE_BYTES:
        return convert_bytes(conversion, node, value);
    case WIRE_STRING:
        if (value->kind != VALUE_TEXT)
            return mismatch(conversion, node);
        logical_from_text(node, conversion->depth, conversion->scratch->parser, &conversion->scratch->arena,
                          value);
        return true;
    case WIRE_RECORD:
    case WIRE_ARRAY:
    case WIRE_MAP:
        return convert_nested(conversion, node, value);
    default:
        return mismatch(conversion, node);
    }
}

bool connect_convert(const struct schema *schema, struct connect_scratch *scratch, struct value *value,
                     struct error *err)
{
    return convert(&(struct conversion){.scratch = scratch, .err = err, .depth = -EVENT_WRAPPING},
                   schema->root, value);
}

bool connect_convert_row(const struct schema *schema, struct connect_scratch *scratch,
                         const struct value *payload, struct row *row, struct error *err)
{
    struct conversion conversion = {.scratch = scratch, .err = err, .depth = 1};
    struct value *cells;
    *row = (struct row){.shape = &schema->shape};
    if (payload->kind == VALUE_NULL)
        return error_set(err, ERROR_INPUT, "the payload is null");
    if (!schema_has_rows(schema, err) || !sort_members(&conversion, schema->row, payload, &cells))
        return false;
    row->cells = cells;
    for (uint32_t i = 0; i < schema->row->count; i++)
        if (!convert(&conversion, schema->row->parts[i].node, &cells[i])) {
            row->trusted = i;
            return error_wrap(err, "column %s", schema->row->parts[i].name.data);
        }
    return true;
}

#include "codec/avro/datum.h"

#include <stdlib.h>

#include "base/hints.h"
#include "base/memory.h"
#include "codec/avro/cursor.h"
#include "codec/avro/logical.h"

/* How many items a block may claim beyond the bytes that are left, which only items of no size can. */
enum { ZERO_SIZE_ITEMS_LIMIT = 65536 };

static bool decode_nested(struct avro_cursor *cursor, const struct schema_node *node, struct arena *arena,
                          struct value *out);

/* Reads up to 7 bytes past the text. */
static inline bool is_ascii(struct bytes text)
{
    uint64_t seen = 0, word;
    size_t whole = text.size & ~(size_t)7;
    for (size_t i = 0; i < whole; i += sizeof word) {
        memcpy(&word, text.data + i, sizeof word);
        seen |= word;
    }
    memcpy(&word, text.data + whole, sizeof word);
    seen |= le64toh(word) & ((UINT64_C(1) << (text.size % 8 * 8)) - 1);
    return !(seen & UINT64_C(0x8080808080808080));
}

static inline bool take_text(struct avro_cursor *cursor, struct bytes *text)
{
    return cursor_sized(cursor, text) &&
           (is_ascii(*text) || json_valid_utf8(*text) ||
            error_set(cursor->err, ERROR_INPUT, "an Avro string is not valid UTF-8"));
}

static bool decode_real(struct avro_cursor *cursor, enum wire wire, struct arena *arena, struct value *out)
{
    struct bytes data = {0};
    if (!cursor_fixed(cursor, wire == WIRE_FLOAT ? sizeof(float) : sizeof(double), &data))
        return false;
    uint64_t bits;
    memcpy(&bits, data.data, sizeof bits);
    bits = le64toh(bits);
    if (wire == WIRE_FLOAT) {
        uint32_t low = (uint32_t)bits;
        float number;
        memcpy(&number, &low, sizeof number);
        *out = number_from_float(number, arena);
    } else {
        double number;
        memcpy(&number, &bits, sizeof number);
        *out = number_from_double(number, arena);
    }
    return true;
}

INLINE bool decode(struct avro_cursor *cursor, const struct schema_node *node, struct arena *arena,
                   struct value *out)
{
    const struct schema_part *part = NULL;
    struct bytes data = {0};
    int64_t number = 0;
    if (node->wire == WIRE_UNION) {
        if (!cursor_part(cursor, node, &part))
            return false;
        node = part->node;
    }
    switch (node->wire) {
    case WIRE_NULL:
        *out = (struct value){0};
        return true;
    case WIRE_BOOLEAN:
        if (!cursor_fixed(cursor, 1, &data))
            return false;
        *out = (struct value){.kind = data.data[0] ? VALUE_TRUE : VALUE_FALSE};
        return (unsigned char)data.data[0] <= 1 ||
               error_set(cursor->err, ERROR_INPUT, "an Avro boolean is neither 0 nor 1");
    case WIRE_INT:
    case WIRE_LONG:
        if (!cursor_long(cursor, &number))
            return false;
        *out = logical_from_integer(node, number, arena);
        return node->wire == WIRE_LONG || number == (int32_t)number ||
               error_set(cursor->err, ERROR_INPUT, "an Avro int has more than 32 bits");
    case WIRE_FLOAT:
    case WIRE_DOUBLE:
        return decode_real(cursor, node->wire, arena, out);
    case WIRE_STRING:
        if (!take_text(cursor, &data))
            return false;
        *out = value_of(VALUE_TEXT, data);
        if (node->type.kind != TYPE_TEXT)
            logical_from_text(node, cursor->depth, cursor->parser, arena, out);
        return true;
    case WIRE_BYTES:
        return cursor_sized(cursor, &data) && logical_from_bytes(node, data, arena, out, cursor->err);
    case WIRE_FIXED:
        return cursor_fixed(cursor, node->count, &data) &&
               logical_from_bytes(node, data, arena, out, cursor->err);
    case WIRE_ENUM:
        if (!cursor_part(cursor, node, &part))
            return false;
        *out = value_of(VALUE_TEXT, part->name);
        return cursor->depth > 1 || cursor_spend(cursor, part->name.size);
    default:
        return decode_nested(cursor, node, arena, out);
    }
}

/* Decodes a nested value and counts it against the row's limit. The limit on columns covers the rest. */
static bool decode_inner(struct avro_cursor *cursor, const struct schema_node *node, struct arena *arena,
                         struct value *out)
{
    return decode(cursor, node, arena, out) && (out->kind > VALUE_TEXT || cursor_spend(cursor, out->size));
}

static bool decode_record(struct avro_cursor *cursor, const struct schema_node *node, struct arena *arena,
                          struct value *out)
{
    if (node->type.kind == TYPE_NUMBER) {
        int64_t scale;
        struct bytes unscaled;
        return cursor_long(cursor, &scale) && cursor_sized(cursor, &unscaled) &&
               logical_decimal(unscaled, scale, arena, out, cursor->err);
    }
    if (!cursor_spend(cursor, (uint64_t)node->count * MEMBER_COST_BYTES))
        return false;
    struct member *members = arena_alloc(arena, node->count * sizeof *members);
    for (uint32_t i = 0; i < node->count; i++) {
        members[i].name = node->parts[i].name;
        if (!cursor_spend(cursor, members[i].name.size) ||
            !decode_inner(cursor, node->parts[i].node, arena, &members[i].value))
            return false;
    }
    *out = (struct value){.members = members, .size = node->count, .kind = VALUE_OBJECT};
    return true;
}

/* The elements of an array or map, which may come in several blocks. */
struct elements {
    void *data;
    size_t count, capacity;
};

static bool next_block(struct avro_cursor *cursor, struct elements *elements, size_t element_size,
                       struct arena *arena, size_t *count)
{
    if (!cursor_block(cursor, count))
        return false;
    if (*count > cursor->rest.size + ZERO_SIZE_ITEMS_LIMIT)
        return error_set(cursor->err, ERROR_INPUT, "an Avro array or map claims %zu items in %zu bytes",
                         *count, cursor->rest.size);
    if (elements->count + *count > elements->capacity) {
        elements->capacity = MAX_OF(elements->count + *count, 2 * elements->capacity);
        void *larger = arena_alloc(arena, elements->capacity * element_size);
        if (elements->count)
            memcpy(larger, elements->data, elements->count * element_size);
        elements->data = larger;
    }
    return true;
}

static bool decode_array(struct avro_cursor *cursor, const struct schema_node *node, struct arena *arena,
                         struct value *out)
{
    struct elements elements = {0};
    for (size_t count = 1; count;) {
        if (!next_block(cursor, &elements, sizeof(struct value), arena, &count))
            return false;
        struct value *items = elements.data;
        for (size_t i = 0; i < count; i++)
            if (!decode_inner(cursor, node->items, arena, &items[elements.count++]))
                return false;
    }
    *out = (struct value){.items = elements.data, .size = (uint32_t)elements.count, .kind = VALUE_ARRAY};
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return bytes_compare(*(const struct bytes *)a, *(const struct bytes *)b);
}

static bool names_distinct(const struct member *members, size_t count, struct arena *arena)
{
    struct bytes *names = arena_alloc(arena, count * sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = members[i].name;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++)
        if (bytes_equal(names[i - 1], names[i]))
            return false;
    return true;
}

static bool decode_map(struct avro_cursor *cursor, const struct schema_node *node, struct arena *arena,
                       struct value *out)
{
    struct elements elements = {0};
    for (size_t count = 1; count;) {
        if (!next_block(cursor, &elements, sizeof(struct member), arena, &count))
            return false;
        for (size_t i = 0; i < count; i++) {
            struct member *member = (struct member *)elements.data + elements.count++;
            if (!take_text(cursor, &member->name) || !cursor_spend(cursor, member->name.size + 2) ||
                !decode_inner(cursor, node->items, arena, &member->value))
                return false;
        }
    }
    *out = (struct value){.members = elements.data, .size = (uint32_t)elements.count, .kind = VALUE_OBJECT};
    return names_distinct(elements.data, elements.count, arena) ||
           error_set(cursor->err, ERROR_INPUT, "a key is repeated in an Avro map");
}

static bool decode_nested(struct avro_cursor *cursor, const struct schema_node *node, struct arena *arena,
                          struct value *out)
{
    bool ok = cursor_descend(cursor) && (node->wire == WIRE_RECORD  ? decode_record(cursor, node, arena, out)
                                         : node->wire == WIRE_ARRAY ? decode_array(cursor, node, arena, out)
                                                                    : decode_map(cursor, node, arena, out));
    cursor->depth--;
    return ok;
}

static bool begin(struct avro_cursor *cursor, struct bytes data, struct json_parser *parser,
                  struct error *err)
{
    *cursor = (struct avro_cursor){.rest = data,
                                   .err = err,
                                   .parser = parser,
                                   .budget_bytes = LIMIT_ROW_BYTES,
                                   .depth = -EVENT_WRAPPING};
    return data.size <= LIMIT_ROW_BYTES || cursor_too_large(cursor);
}

static bool finish(const struct avro_cursor *cursor)
{
    return !cursor->rest.size ||
           error_set(cursor->err, ERROR_INPUT, "%zu bytes follow the Avro value, so its schema is another",
                     cursor->rest.size);
}

bool datum_decode(const struct schema *schema, struct bytes data, struct json_parser *parser,
                  struct arena *arena, struct value *out, struct error *err)
{
    struct avro_cursor cursor;
    return begin(&cursor, data, parser, err) && decode_inner(&cursor, schema->root, arena, out) &&
           finish(&cursor);
}

bool datum_decode_row(const struct schema *schema, struct bytes data, struct json_parser *parser,
                      struct arena *arena, struct row *row, struct error *err)
{
    const struct schema_node *record = schema->row;
    const struct schema_part *branch = &(struct schema_part){.node = record};
    struct avro_cursor cursor;
    *row = (struct row){.shape = &schema->shape};
    if (!record)
        return schema_has_rows(schema, err);
    if (!begin(&cursor, data, parser, err) ||
        (record != schema->root && !cursor_part(&cursor, schema->root, &branch)))
        return false;
    if (branch->node != record)
        return error_set(err, ERROR_INPUT, "the row is null");

    /* No cell of a bad row is trusted: the usual cause is a wrong schema, which spoils them all. */
    struct value *cells = arena_alloc(arena, record->count * sizeof *cells);
    row->cells = cells;
    cursor.depth = 1;
    for (uint32_t i = 0; i < record->count; i++)
        if (!decode(&cursor, record->parts[i].node, arena, &cells[i]))
            return error_wrap(err, "column %s", record->parts[i].name.data);
    return finish(&cursor);
}

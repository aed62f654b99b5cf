#include "codec/avro/cursor.h"

#include "base/hints.h"
#include "codec/avro/datum.h"

static bool cursor_cut(struct avro_cursor *cursor)
{
    cursor->cut = true;
    return error_set(cursor->err, ERROR_INPUT, "the Avro data ends inside a value");
}

void cursor_refuse_size(struct avro_cursor *cursor, uint64_t size)
{
    if (size > INT64_MAX)
        error_put(cursor->err, ERROR_INPUT, "an Avro length is negative");
    else if (size > LIMIT_ROW_BYTES)
        cursor_too_large(cursor);
    else
        cursor_cut(cursor);
}

bool cursor_long_slowly(struct avro_cursor *cursor, int64_t *number)
{
    if (zigzag_take(&cursor->rest, number))
        return true;
    if (cursor->rest.size < VARINT_MAX_BYTES)
        return cursor_cut(cursor);
    return error_set(cursor->err, ERROR_INPUT, "an Avro integer has more than 64 bits");
}

bool cursor_block(struct avro_cursor *cursor, size_t *count)
{
    int64_t claimed, block_bytes;
    if (!cursor_long(cursor, &claimed) || (claimed < 0 && !cursor_long(cursor, &block_bytes)))
        return false;
    if (claimed < -LIMIT_ROW_BYTES || claimed > LIMIT_ROW_BYTES)
        return cursor_too_large(cursor);
    *count = (size_t)(claimed < 0 ? -claimed : claimed);
    return cursor_spend(cursor, *count * ITEM_COST_BYTES);
}

static bool skip_nested(struct avro_cursor *cursor, const struct schema_node *node);

INLINE bool skip(struct avro_cursor *cursor, const struct schema_node *node)
{
    const struct schema_part *branch;
    struct bytes data;
    int64_t number;
    if (node->wire == WIRE_UNION) {
        if (!cursor_part(cursor, node, &branch))
            return false;
        node = branch->node;
    }
    switch (node->wire) {
    case WIRE_NULL:
        return true;
    case WIRE_BOOLEAN:
        return cursor_fixed(cursor, 1, &data);
    case WIRE_INT:
    case WIRE_LONG:
    case WIRE_ENUM:
        return cursor_long(cursor, &number);
    case WIRE_FLOAT:
        return cursor_fixed(cursor, sizeof(float), &data);
    case WIRE_DOUBLE:
        return cursor_fixed(cursor, sizeof(double), &data);
    case WIRE_BYTES:
    case WIRE_STRING:
        return cursor_sized(cursor, &data);
    case WIRE_FIXED:
        return cursor_fixed(cursor, node->count, &data);
    default:
        return skip_nested(cursor, node);
    }
}

static bool skip_nested(struct avro_cursor *cursor, const struct schema_node *node)
{
    if (!cursor_descend(cursor))
        return false;
    if (node->wire == WIRE_RECORD) {
        if (!cursor_spend(cursor, (uint64_t)node->count * MEMBER_COST_BYTES))
            return false;
        for (uint32_t i = 0; i < node->count; i++)
            if (!skip(cursor, node->parts[i].node))
                return false;
    } else {
        for (size_t count = 1; count;) {
            struct bytes key;
            if (!cursor_block(cursor, &count))
                return false;
            for (size_t i = 0; i < count; i++)
                if ((node->wire == WIRE_MAP && !cursor_sized(cursor, &key)) || !skip(cursor, node->items))
                    return false;
        }
    }
    cursor->depth--;
    return true;
}

enum datum_extent datum_measure(const struct schema *schema, struct bytes data, size_t *size,
                                struct error *err)
{
    bool clipped = data.size > LIMIT_ROW_BYTES;
    if (clipped)
        data.size = LIMIT_ROW_BYTES;
    struct avro_cursor cursor = {
        .rest = data, .err = err, .budget_bytes = LIMIT_ROW_BYTES, .depth = -EVENT_WRAPPING};
    if (skip(&cursor, schema->root)) {
        *size = data.size - cursor.rest.size;
        return DATUM_WHOLE;
    }
    if (cursor.cut && clipped)
        cursor_too_large(&cursor);
    return cursor.cut && !clipped ? DATUM_CUT : DATUM_BAD;
}

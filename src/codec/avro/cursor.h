/* A place in one datum, for the two walks over it: measuring and decoding. */
#pragma once

#include "base/error.h"
#include "codec/avro/schema.h"
#include "codec/avro/zigzag.h"

struct avro_cursor {
    struct bytes rest;
    struct error *err;
    struct json_parser *parser; /* for decoding only */

    /* Counts down by about what nested values take as JSON. Avro's own size
     * bounds nothing, since a null or an empty record takes no bytes. */
    int64_t budget_bytes;
    int depth; /* starts below 0 where the datum may be an event around a row */
    bool cut;
};

enum { ITEM_COST_BYTES = 2, MEMBER_COST_BYTES = 4 };

static inline bool cursor_too_large(struct avro_cursor *cursor)
{
    return error_set(cursor->err, ERROR_INPUT, "the row is past the limit of 16 MiB");
}

static inline bool cursor_spend(struct avro_cursor *cursor, uint64_t cost_bytes)
{
    cursor->budget_bytes -= (int64_t)cost_bytes;
    return cursor->budget_bytes >= 0 || cursor_too_large(cursor);
}

/* The caller takes one off `depth` when it leaves. */
static inline bool cursor_descend(struct avro_cursor *cursor)
{
    return ++cursor->depth <= LIMIT_NESTING ||
           error_set(cursor->err, ERROR_INPUT, "the row is past the nesting limit of %d", LIMIT_NESTING);
}

bool cursor_long_slowly(struct avro_cursor *cursor, int64_t *number);

static inline bool cursor_long(struct avro_cursor *cursor, int64_t *number)
{
    if (!cursor->rest.size || (unsigned char)cursor->rest.data[0] >= 0x80)
        return cursor_long_slowly(cursor, number);
    *number = zigzag_decode((unsigned char)cursor->rest.data[0]);
    cursor->rest = bytes_from(cursor->rest, 1);
    return true;
}

void cursor_refuse_size(struct avro_cursor *cursor, uint64_t size);

static inline bool cursor_fixed(struct avro_cursor *cursor, uint64_t size, struct bytes *taken)
{
    if (bytes_take(&cursor->rest, size, taken))
        return true;
    cursor_refuse_size(cursor, size);
    return false;
}

static inline bool cursor_sized(struct avro_cursor *cursor, struct bytes *taken)
{
    int64_t size;
    return cursor_long(cursor, &size) && cursor_fixed(cursor, (uint64_t)size, taken);
}

/* A union's branch or an enum's symbol. */
static inline bool cursor_part(struct avro_cursor *cursor, const struct schema_node *node,
                               const struct schema_part **part)
{
    int64_t index;
    if (!cursor_long(cursor, &index))
        return false;
    if ((uint64_t)index >= node->count)
        return error_set(cursor->err, ERROR_INPUT, "an index is outside its %s", wire_names[node->wire]);
    *part = &node->parts[index];
    return true;
}

/* The number of items in the next block of an array or map, or 0 at the end. They count against the budget.
 */
bool cursor_block(struct avro_cursor *cursor, size_t *count);

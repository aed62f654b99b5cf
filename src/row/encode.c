#include "row/encode.h"

#include <stdlib.h>

static void add_head(struct buffer *out, unsigned tag, size_t size)
{
    buffer_add_char(out, (char)tag);
    buffer_add_varint(out, size);
}

void encode_text(struct buffer *out, struct bytes text)
{
    if (text.size < ENCODE_SHORT_NUMBER)
        buffer_add_char(out, (char)(ENCODE_SHORT_TEXT + text.size));
    else
        add_head(out, ENCODE_LONG_TEXT, text.size);
    buffer_add_bytes(out, text);
}

static int compare_members(const void *a, const void *b)
{
    return bytes_compare(((const struct member *)a)->name, ((const struct member *)b)->name);
}

struct value encode_sorted(const struct value *value, struct arena *arena)
{
    struct value sorted = *value;
    if (value->kind == VALUE_ARRAY) {
        struct value *items = arena_alloc(arena, value->size * sizeof *items);
        for (uint32_t i = 0; i < value->size; i++)
            items[i] = encode_sorted(&value->items[i], arena);
        sorted.items = items;
    } else if (value->kind == VALUE_OBJECT) {
        struct member *members = arena_alloc(arena, value->size * sizeof *members);
        sorted.members = members;
        sorted.size = 0;
        for (const struct member *member = value->members; member < value->members + value->size; member++)
            if (member->value.kind != VALUE_NULL)
                members[sorted.size++] = (struct member){member->name, encode_sorted(&member->value, arena)};
        qsort(members, sorted.size, sizeof *members, compare_members);
    }
    return sorted;
}

static void add_sorted(struct buffer *out, const struct value *value)
{
    switch (value->kind) {
    case VALUE_NULL:
    case VALUE_FALSE:
    case VALUE_TRUE:
        buffer_add_char(out, (char)(ENCODE_NULL + (value->kind - VALUE_NULL)));
        break;
    case VALUE_NUMBER:
        if (value->size < ENCODE_NULL - ENCODE_SHORT_NUMBER)
            buffer_add_char(out, (char)(ENCODE_SHORT_NUMBER + value->size));
        else
            add_head(out, ENCODE_LONG_NUMBER, value->size);
        buffer_add_bytes(out, value_bytes(value));
        break;
    case VALUE_TEXT:
        encode_text(out, value_bytes(value));
        break;
    case VALUE_ARRAY:
        add_head(out, ENCODE_ARRAY, value->size);
        for (uint32_t i = 0; i < value->size; i++)
            add_sorted(out, &value->items[i]);
        break;
    case VALUE_OBJECT:
        add_head(out, ENCODE_OBJECT, value->size);
        for (uint32_t i = 0; i < value->size; i++) {
            encode_text(out, value->members[i].name);
            add_sorted(out, &value->members[i].value);
        }
        break;
    }
}

void encode_value(struct buffer *out, const struct value *value, struct arena *scratch)
{
    struct value sorted = encode_sorted(value, scratch);
    add_sorted(out, &sorted);
}

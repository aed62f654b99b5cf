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

/* Its members that are not null, by name. Their values are as they were. */
static struct value sort_members(const struct value *object, struct arena *arena)
{
    struct member *members = arena_alloc(arena, object->size * sizeof *members);
    struct value sorted = {.members = members, .kind = VALUE_OBJECT};
    for (const struct member *member = object->members; member < object->members + object->size; member++)
        if (member->value.kind != VALUE_NULL)
            members[sorted.size++] = *member;
    qsort(members, sorted.size, sizeof *members, compare_members);
    return sorted;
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
        sorted = sort_members(value, arena);
        struct member *members = (struct member *)sorted.members;
        for (uint32_t i = 0; i < sorted.size; i++)
            members[i].value = encode_sorted(&members[i].value, arena);
    }
    return sorted;
}

void encode_value(struct buffer *out, const struct value *value, struct arena *scratch)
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
            encode_value(out, &value->items[i], scratch);
        break;
    case VALUE_OBJECT: {
        struct value sorted = sort_members(value, scratch);
        add_head(out, ENCODE_OBJECT, sorted.size);
        for (uint32_t i = 0; i < sorted.size; i++) {
            encode_text(out, sorted.members[i].name);
            encode_value(out, &sorted.members[i].value, scratch);
        }
        break;
    }
    }
}

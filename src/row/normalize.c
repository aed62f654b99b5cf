#include "row/normalize.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "base/text.h"
#include "json/number.h"

enum { MAX_PLACES = 400 };

bool normalize_parse(struct bytes text, struct normalizer *out)
{
    static const char *const names[] = {"trim", "lower", "nfc", NULL};
    int kind = text_find(names, text);
    struct bytes word;
    int64_t places = 0;
    if (kind < 0 && !(bytes_take(&text, strlen("round:"), &word) && bytes_equal(word, BYTES("round:")) &&
                      text_to_int64(text, &places) && places >= 0 && places <= MAX_PLACES))
        return false;
    *out = (struct normalizer){kind < 0 ? NORMALIZE_ROUND : (enum normalize_kind)kind, (unsigned)places};
    return true;
}

static struct bytes compose(struct bytes text, struct arena *arena)
{
    unsigned bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= (unsigned char)text.data[i];
    if (bits < 0x80)
        return text;
    uint8_t *composed = NULL;
    utf8proc_ssize_t size = utf8proc_map((const uint8_t *)text.data, (utf8proc_ssize_t)text.size, &composed,
                                         UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (size == UTF8PROC_ERROR_NOMEM)
        memory_exhausted();
    if (size >= 0)
        text = arena_copy(arena, (struct bytes){(const char *)composed, (size_t)size});
    free(composed);
    return text;
}

static struct bytes normalize_text(struct normalizer how, struct bytes text, struct arena *arena,
                                   struct buffer *scratch)
{
    struct value number;
    switch (how.kind) {
    case NORMALIZE_TRIM:
        return text_trim(text);
    case NORMALIZE_LOWER:
        scratch->size = 0;
        text_add_lower(scratch, text);
        return arena_copy(arena, buffer_bytes(scratch));
    case NORMALIZE_NFC:
        return compose(text, arena);
    case NORMALIZE_ROUND:
        break;
    }
    if (!number_from_json(text, arena, &number))
        return text;
    number = number_round(value_bytes(&number), how.places, arena);
    return value_bytes(&number);
}

void normalize_value(struct normalizer how, struct value *value, struct arena *arena, struct buffer *scratch)
{
    if (value->kind == VALUE_TEXT) {
        *value = value_of(VALUE_TEXT, normalize_text(how, value_bytes(value), arena, scratch));
    } else if (value->kind == VALUE_NUMBER && how.kind == NORMALIZE_ROUND) {
        *value = number_round(value_bytes(value), how.places, arena);
    } else if (value->kind == VALUE_ARRAY) {
        struct value *items = arena_alloc(arena, value->size * sizeof *items);
        for (uint32_t i = 0; i < value->size; i++) {
            items[i] = value->items[i];
            normalize_value(how, &items[i], arena, scratch);
        }
        value->items = items;
    } else if (value->kind == VALUE_OBJECT) {
        struct member *members = arena_alloc(arena, value->size * sizeof *members);
        for (uint32_t i = 0; i < value->size; i++) {
            members[i] = value->members[i];
            normalize_value(how, &members[i].value, arena, scratch);
        }
        value->members = members;
    }
}

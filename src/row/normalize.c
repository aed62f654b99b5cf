#include "row/normalize.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "base/text.h"
#include "row/encode.h"
#include "row/name.h"
#include "json/number.h"

enum { MAX_PLACES = 400 };

bool normalize_parse(struct bytes text, struct normalizer *out)
{
    static const char *const names[] = {"trim", "lower", "nfc", "sort", NULL};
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
    case NORMALIZE_SORT:
        return text;
    case NORMALIZE_ROUND:
        break;
    }
    if (!number_from_json(text, arena, &number))
        return text;
    number = number_round(value_bytes(&number), how.places, arena);
    return value_bytes(&number);
}

struct sort_item {
    struct bytes encoded;
    struct value value;
};

static int compare_items(const void *a, const void *b)
{
    return bytes_compare(((const struct sort_item *)a)->encoded, ((const struct sort_item *)b)->encoded);
}

/* By the items' canonical encoding. Arrays inside them keep their order, which may have a meaning. */
static void sort_array(struct value *array, struct arena *arena, struct buffer *scratch)
{
    struct value *items = value_own_items(array, arena);
    struct sort_item *sorted = arena_alloc(arena, array->size * sizeof *sorted);
    for (uint32_t i = 0; i < array->size; i++) {
        scratch->size = 0;
        encode_value(scratch, &items[i], arena);
        sorted[i] = (struct sort_item){arena_copy(arena, buffer_bytes(scratch)), items[i]};
    }
    qsort(sorted, array->size, sizeof *sorted, compare_items);
    for (uint32_t i = 0; i < array->size; i++)
        items[i] = sorted[i].value;
}

void normalize_value(struct normalizer how, struct value *value, struct arena *arena, struct buffer *scratch)
{
    if (how.kind == NORMALIZE_SORT) {
        if (value->kind == VALUE_ARRAY)
            sort_array(value, arena, scratch);
    } else if (value->kind == VALUE_TEXT) {
        *value = value_of(VALUE_TEXT, normalize_text(how, value_bytes(value), arena, scratch));
    } else if (value->kind == VALUE_NUMBER && how.kind == NORMALIZE_ROUND) {
        *value = number_round(value_bytes(value), how.places, arena);
    } else if (value->kind == VALUE_ARRAY) {
        struct value *items = value_own_items(value, arena);
        for (uint32_t i = 0; i < value->size; i++)
            normalize_value(how, &items[i], arena, scratch);
    } else if (value->kind == VALUE_OBJECT) {
        struct member *members = value_own_members(value, arena);
        for (uint32_t i = 0; i < value->size; i++)
            normalize_value(how, &members[i].value, arena, scratch);
    }
}

/* The data model of every format: JSON's, with exact numbers.
 * A value only borrows what it points to. A zeroed one is null. */
#pragma once

#include "base/bytes.h"

/* The levels that an event puts around a row's nesting, at most. */
enum { EVENT_WRAPPING = 3 };

enum value_kind { VALUE_NULL, VALUE_FALSE, VALUE_TRUE, VALUE_NUMBER, VALUE_TEXT, VALUE_ARRAY, VALUE_OBJECT };

/* The limits on one row. */
enum {
    LIMIT_ROW_BYTES = 16 * 1024 * 1024,
    LIMIT_KEY_BYTES = 8 * 1024,
    LIMIT_COLUMNS = 16384,
    LIMIT_NESTING = 64,
};

struct member;

struct value {
    union {
        const char *text;             /* valid UTF-8; a number is spelled as number.h says */
        const struct value *items;    /* of an array */
        const struct member *members; /* of an object, in input order, with distinct names */
    };
    uint32_t size; /* bytes, items or members */
    enum value_kind kind;
};

struct member {
    struct bytes name;
    struct value value;
};

static inline struct value value_of(enum value_kind kind, struct bytes text)
{
    return (struct value){.text = text.data, .size = (uint32_t)text.size, .kind = kind};
}

static inline struct bytes value_bytes(const struct value *value)
{
    return (struct bytes){value->text, value->size};
}

/* NULL if `object` is NULL, is no object or lacks the member. */
static inline const struct value *value_member(const struct value *object, struct bytes name)
{
    for (uint32_t i = 0; object && object->kind == VALUE_OBJECT && i < object->size; i++)
        if (bytes_equal(object->members[i].name, name))
            return &object->members[i].value;
    return NULL;
}

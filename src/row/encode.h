/* The canonical encoding of values, which row hashes are taken over.
 * Stored hashes depend on it; docs/comparison.md specifies it. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "json/value.h"

enum {
    ENCODE_SHORT_TEXT = 0x00,   /* plus a length below 128 */
    ENCODE_SHORT_NUMBER = 0x80, /* plus a length below 64 */
    ENCODE_NULL = 0xC0,
    ENCODE_FALSE,
    ENCODE_TRUE,
    ENCODE_LONG_NUMBER,
    ENCODE_LONG_TEXT,
    ENCODE_ARRAY,
    ENCODE_OBJECT,
};

void encode_text(struct buffer *out, struct bytes text);
void encode_value(struct buffer *out, const struct value *value, struct arena *scratch);

/* A copy of an object without null members, and with the others in order of their names, at any depth.
 * Other values stay as they are. */
struct value encode_sorted(const struct value *value, struct arena *arena);

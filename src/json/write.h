/* Values to compact UTF-8 JSON. Only the quote, the backslash and controls below 0x20 are
 * escaped, in the shortest way; record keys depend on that spelling. */
#pragma once

#include "base/buffer.h"
#include "json/value.h"

/* `text` is valid UTF-8. */
void json_write_text(struct buffer *out, struct bytes text);
void json_write(struct buffer *out, const struct value *value);

/* Copies a prefix, such as `,"name":`, and then writes a value. The prefix is in a buffer or an arena. */
void json_write_prefixed(struct buffer *out, struct bytes prefix, const struct value *value);

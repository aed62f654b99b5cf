#include "json/write.h"

#include "base/hints.h"

enum { SHORT_BYTES = 16 };

static inline bool needs_escape(unsigned char c)
{
    return c < 0x20 || c == '"' || c == '\\';
}

static inline bool word_needs_escape(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101;
    /* Flipping one bit makes the quote the byte just above the controls. */
    uint64_t control_or_quote = (word ^ ones * 0x02) - ones * 0x21;
    uint64_t backslash = (word ^ ones * '\\') - ones;
    return (control_or_quote | backslash) & ~word & ones * 0x80;
}

/* Copies up to 16 bytes with loads that overlap, so with no loop. False if any needs an escape. */
static inline bool copy_short(char *to, struct bytes text)
{
    uint64_t head = 0, tail = 0;
    if (text.size >= sizeof head) {
        size_t last = text.size - sizeof tail;
        memcpy(to, memcpy(&head, text.data, sizeof head), sizeof head);
        memcpy(to + last, memcpy(&tail, text.data + last, sizeof tail), sizeof tail);
        return !word_needs_escape(head) && !word_needs_escape(tail);
    }
    if (text.size >= sizeof(uint32_t)) {
        uint32_t halves[2];
        size_t last = text.size - sizeof *halves;
        memcpy(to, memcpy(&halves[0], text.data, sizeof *halves), sizeof *halves);
        memcpy(to + last, memcpy(&halves[1], text.data + last, sizeof *halves), sizeof *halves);
        return !word_needs_escape((uint64_t)halves[0] << 32 | halves[1]);
    }
    bool is_plain = true;
    for (size_t i = 0; i < text.size; i++)
        is_plain &= !needs_escape((unsigned char)(to[i] = text.data[i]));
    return is_plain;
}

/* Copies the bytes before the first that needs an escape, and returns their count. */
static inline size_t copy_plain(char *to, struct bytes text)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        if (word_needs_escape(word))
            break;
        memcpy(to + at, &word, sizeof word);
    }
    for (; at < text.size && !needs_escape((unsigned char)text.data[at]); at++)
        to[at] = text.data[at];
    return at;
}

static void write_escape(struct buffer *out, unsigned char c)
{
    static const char letters[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    static const char hex[] = "0123456789abcdef";
    if (letters[c])
        buffer_add(out, (char[]){'\\', letters[c]}, 2);
    else
        buffer_add(out, (char[]){'\\', 'u', '0', '0', hex[c >> 4], hex[c & 15]}, 6);
}

OUT_OF_LINE static void write_any_text(struct buffer *out, struct bytes text)
{
    buffer_add_char(out, '"');
    for (;;) {
        char *to = buffer_reserve(out, text.size + 1);
        size_t plain = copy_plain(to, text);
        out->size += plain;
        if (plain == text.size) {
            to[plain] = '"';
            out->size++;
            return;
        }
        write_escape(out, (unsigned char)text.data[plain]);
        text = bytes_from(text, plain + 1);
    }
}

void json_write_text(struct buffer *out, struct bytes text)
{
    char *to = buffer_reserve(out, SHORT_BYTES + 2);
    if (text.size > SHORT_BYTES || !copy_short(to + 1, text)) {
        write_any_text(out, text);
        return;
    }
    to[0] = to[text.size + 1] = '"';
    out->size += text.size + 2;
}

INLINE_CALLEES void json_write_prefixed(struct buffer *out, struct bytes prefix, const struct value *value)
{
    char *to = buffer_reserve(out, prefix.size + SHORT_BYTES);
    memcpy(to, prefix.data, 2 * SHORT_BYTES);
    if (prefix.size > 2 * SHORT_BYTES)
        memcpy(to, prefix.data, prefix.size);
    out->size += prefix.size;
    if (value->kind == VALUE_TEXT)
        json_write_text(out, value_bytes(value));
    else if (value->kind == VALUE_NUMBER && value->size <= SHORT_BYTES &&
             copy_short(to + prefix.size, value_bytes(value)))
        out->size += value->size;
    else
        json_write(out, value);
}

static void write_array(struct buffer *out, const struct value *array)
{
    buffer_add_char(out, '[');
    for (uint32_t i = 0; i < array->size; i++) {
        if (i)
            buffer_add_char(out, ',');
        json_write(out, &array->items[i]);
    }
    buffer_add_char(out, ']');
}

static void write_object(struct buffer *out, const struct value *object)
{
    buffer_add_char(out, '{');
    for (uint32_t i = 0; i < object->size; i++) {
        if (i)
            buffer_add_char(out, ',');
        json_write_text(out, object->members[i].name);
        buffer_add_char(out, ':');
        json_write(out, &object->members[i].value);
    }
    buffer_add_char(out, '}');
}

OUT_OF_LINE void json_write(struct buffer *out, const struct value *value)
{
    switch (value->kind) {
    case VALUE_NULL:
        buffer_add_bytes(out, BYTES("null"));
        break;
    case VALUE_FALSE:
        buffer_add_bytes(out, BYTES("false"));
        break;
    case VALUE_TRUE:
        buffer_add_bytes(out, BYTES("true"));
        break;
    case VALUE_NUMBER:
        buffer_add_bytes(out, value_bytes(value));
        break;
    case VALUE_TEXT:
        json_write_text(out, value_bytes(value));
        break;
    case VALUE_ARRAY:
        write_array(out, value);
        break;
    case VALUE_OBJECT:
        write_object(out, value);
        break;
    }
}

#include "base/text.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"

void strings_add(struct strings *list, struct bytes text)
{
    list->items = memory_resize(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = memory_copy(text.data, text.size);
}

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void strings_sort_unique(struct strings *list)
{
    size_t kept = 0;
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_strings);
    for (size_t i = 0; i < list->count; i++) {
        if (kept && strcmp(list->items[kept - 1], list->items[i]) == 0)
            free(list->items[i]);
        else
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

int text_find(const char *const *names, struct bytes text)
{
    for (int i = 0; names[i]; i++)
        if (bytes_equal(bytes_of(names[i]), text))
            return i;
    return -1;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

bool text_starts_with(struct bytes text, struct bytes start)
{
    return text.size >= start.size && bytes_equal((struct bytes){text.data, start.size}, start);
}

struct bytes text_trim(struct bytes text)
{
    while (text.size && is_space(text.data[0]))
        text = bytes_from(text, 1);
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Takes one character. A byte of invalid UTF-8 comes back negated. */
static int32_t take_character(struct bytes *rest)
{
    int32_t code = (unsigned char)rest->data[0];
    utf8proc_ssize_t size = 1;
    if (code >= 0x80)
        size = utf8proc_iterate((const uint8_t *)rest->data, (utf8proc_ssize_t)rest->size, &code);
    if (size < 0)
        code = -(unsigned char)rest->data[0];
    *rest = bytes_from(*rest, size < 0 ? 1 : (size_t)size);
    return code;
}

static int32_t take_lower(struct bytes *rest)
{
    int32_t code = take_character(rest);
    if (code < 0x80)
        return code >= 'A' && code <= 'Z' ? code + ('a' - 'A') : code;
    return utf8proc_tolower(code);
}

static void add_character(struct buffer *out, int32_t code)
{
    if (code < 0x80)
        buffer_add_char(out, (char)abs(code));
    else
        out->size += (size_t)utf8proc_encode_char(code, (uint8_t *)buffer_reserve(out, 4));
}

bool text_equal_caseless(struct bytes a, struct bytes b)
{
    while (a.size && b.size)
        if (take_lower(&a) != take_lower(&b))
            return false;
    return a.size == b.size;
}

void text_add_lower(struct buffer *out, struct bytes text)
{
    while (text.size)
        add_character(out, take_lower(&text));
}

void text_add_printable(struct buffer *out, struct bytes text)
{
    while (text.size) {
        int32_t code = take_character(&text);
        if (code == '\n' || code == '\r' || code == '\t')
            buffer_add_string(out, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
        else if (code < ' ' || (code >= 0x7F && code <= 0x9F))
            buffer_format(out, "\\x%02x", (unsigned)abs(code));
        else if ((code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069))
            buffer_format(out, "\\u%04x", (unsigned)code);
        else
            add_character(out, code);
    }
}

struct bytes text_clip(struct bytes text, size_t limit)
{
    if (text.size <= limit)
        return text;
    while (limit && ((unsigned char)text.data[limit] & 0xC0) == 0x80)
        limit--;
    return (struct bytes){text.data, limit};
}

void text_add_expanded(struct buffer *out, const char *pattern, const char *token, const char *value)
{
    for (const char *found; (found = strstr(pattern, token)); pattern = found + strlen(token)) {
        buffer_add(out, pattern, (size_t)(found - pattern));
        buffer_add_string(out, value);
    }
    buffer_add_string(out, pattern);
}

bool text_to_int64(struct bytes text, int64_t *number)
{
    bool negative = text.size && text.data[0] == '-';
    int64_t sum = 0;
    for (size_t i = negative; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
    }
    *number = sum;
    return text.size > (size_t)negative;
}

void text_add_int64(struct buffer *out, int64_t number)
{
    char digits[20];
    size_t start = sizeof digits;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do
        digits[--start] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        digits[--start] = '-';
    buffer_add(out, digits + start, sizeof digits - start);
}

void text_add_hex(struct buffer *out, struct bytes data)
{
    char *to = buffer_reserve(out, data.size * 2);
    for (size_t i = 0; i < data.size; i++) {
        *to++ = "0123456789abcdef"[(unsigned char)data.data[i] >> 4];
        *to++ = "0123456789abcdef"[data.data[i] & 15];
    }
    out->size += data.size * 2;
}

bool text_from_hex(struct buffer *out, struct bytes hex)
{
    for (size_t i = 0; i + 1 < hex.size; i += 2) {
        int high = OPENSSL_hexchar2int((unsigned char)hex.data[i]);
        int low = OPENSSL_hexchar2int((unsigned char)hex.data[i + 1]);
        if (high < 0 || low < 0)
            return false;
        buffer_add_char(out, (char)(high << 4 | low));
    }
    return hex.size % 2 == 0;
}

void text_add_base64(struct buffer *out, struct bytes data)
{
    unsigned char *to = (unsigned char *)buffer_reserve(out, data.size / 3 * 4 + 4);
    out->size += (size_t)EVP_EncodeBlock(to, (const unsigned char *)data.data, (int)data.size);
}

bool text_from_base64(struct buffer *out, struct bytes base64)
{
    unsigned char *to = (unsigned char *)buffer_reserve(out, base64.size);
    if (!base64.size)
        return true;
    int size = EVP_DecodeBlock(to, (const unsigned char *)base64.data, (int)base64.size);
    if (size <= 0 || (size_t)size * 4 != base64.size * 3)
        return false;
    /* OpenSSL decodes the padding as zero bytes. */
    out->size +=
        (size_t)(size - (base64.data[base64.size - 1] == '=') - (base64.data[base64.size - 2] == '='));
    return true;
}

size_t text_distance(struct bytes a, struct bytes b)
{
    size_t width = b.size + 1, *costs = memory_new((a.size + 1) * width, sizeof *costs);
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            size_t *cost = &costs[i * width + j];
            *cost = i + j;
            if (i && j)
                *cost = MIN_OF(*(cost - width - 1) + (a.data[i - 1] != b.data[j - 1]),
                               MIN_OF(*(cost - width), *(cost - 1)) + 1);
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                *cost = MIN_OF(*cost, *(cost - 2 * width - 2) + 1);
        }
    }
    size_t distance = costs[a.size * width + b.size];
    free(costs);
    return distance;
}

/* The fast path for a JSON row whose names have all been met before.
 *
 * simdjson indexes a whole row before anything is read, and learns nothing from the previous row. This
 * compares each name with the bytes that it had last time, and scans only the values. docs/performance.md has
 * the measurement. These functions never reject a row: when one returns false, simdjson parses the row. */
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/hints.h"
#include "json/value.h"

/* A place in a row that is followed by BUFFER_SLACK_BYTES. */
struct scan {
    const char *at, *end;
    unsigned not_ascii; /* not 0 if the row needs a UTF-8 check */
};

typedef signed char byte_vector __attribute__((vector_size(16)));

static inline byte_vector vector_load(const char *from)
{
    byte_vector block;
    memcpy(&block, from, sizeof block);
    return block;
}

/* The top bit of each byte. */
static inline unsigned vector_mask(byte_vector block)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)block);
#else
    unsigned bits = 0;
    for (size_t half = 0; half < 2; half++) {
        uint64_t word;
        memcpy(&word, (const char *)&block + 8 * half, sizeof word);
        bits |= (unsigned)((le64toh(word) & 0x8080808080808080) * 0x0002040810204081 >> 56) << (8 * half);
    }
    return bits;
#endif
}

/* The bytes between one value and the next, such as `, "name": `. */
struct member_prefix {
    _Alignas(byte_vector) char text[32];
    uint32_t mask; /* a bit for each byte; 0 for no prefix */
    uint32_t size;
};

static inline bool scan_match_prefix(struct scan *scan, const struct member_prefix *prefix)
{
    unsigned equal = vector_mask(vector_load(scan->at) == vector_load(prefix->text));
    if (RARELY(prefix->size > 16))
        equal |= vector_mask(vector_load(scan->at + 16) == vector_load(prefix->text + 16)) << 16;
    if ((prefix->mask & ~equal) || !prefix->size)
        return false;
    scan->at += prefix->size;
    return true;
}

static inline void scan_skip_space(struct scan *scan)
{
    while (scan->at < scan->end &&
           (*scan->at == ' ' || *scan->at == '\n' || *scan->at == '\r' || *scan->at == '\t'))
        scan->at++;
}

/* With any white space on both sides. */
static inline bool scan_take_punctuation(struct scan *scan, char mark)
{
    scan_skip_space(scan);
    if (scan->at >= scan->end || *scan->at != mark)
        return false;
    scan->at++;
    scan_skip_space(scan);
    return true;
}

/* A string with no escape, from its opening quote. */
static inline bool scan_take_text(struct scan *scan, struct bytes *text)
{
    for (const char *at = scan->at + 1; at < scan->end; at += sizeof(byte_vector)) {
        byte_vector block = vector_load(at);
        scan->not_ascii |= vector_mask(block);
        /* The next member's position depends on the quote's, so other tests stay out of this mask. */
        unsigned quotes = vector_mask(block == '"');
        if (vector_mask((block == '\\') | ((block & -32) == 0)) & (quotes - 1) & ~quotes)
            return false;
        if (RARELY(!quotes))
            continue;
        at += (unsigned)__builtin_ctz(quotes);
        *text = (struct bytes){scan->at + 1, (size_t)(at - scan->at - 1)};
        scan->at = at + 1;
        return true;
    }
    return false;
}

/* A number of under 16 bytes that is canonical as it stands. */
static inline bool scan_take_number(struct scan *scan, struct value *out)
{
    const char *at = scan->at;
    byte_vector block = vector_load(at);
    unsigned minus = *at == '-', others = (vector_mask((block < '0') | (block > '9')) | 0xFFFF0000) ^ minus;
    unsigned size = (unsigned)__builtin_ctz(others);
    if (size == minus || (RARELY(at[minus] == '0') && (size > minus + 1 || (minus && at[2] != '.'))))
        return false;
    if (RARELY(at[size] == '.')) {
        size = (unsigned)__builtin_ctz(others & (others - 1));
        if (at[size - 1] <= '0')
            return false;
    }
    if (size >= sizeof block || (at[size] | 0x20) == 'e')
        return false;
    *out = value_of(VALUE_NUMBER, (struct bytes){at, size});
    scan->at = at + size;
    return true;
}

static inline bool scan_take_word(struct scan *scan, struct bytes word, enum value_kind kind,
                                  struct value *out)
{
    if (memcmp(scan->at, word.data, word.size) != 0)
        return false;
    scan->at += word.size;
    *out = (struct value){.kind = kind};
    return true;
}

/* It may end past the row's end, which the caller must check before it reads on. */
static inline bool scan_take_value(struct scan *scan, struct value *out)
{
    struct bytes text;
    if (*scan->at == '"') {
        if (!scan_take_text(scan, &text))
            return false;
        *out = value_of(VALUE_TEXT, text);
        return true;
    }
    if (*scan->at <= '9')
        return scan_take_number(scan, out);
    return scan_take_word(scan, BYTES("null"), VALUE_NULL, out) ||
           scan_take_word(scan, BYTES("true"), VALUE_TRUE, out) ||
           scan_take_word(scan, BYTES("false"), VALUE_FALSE, out);
}

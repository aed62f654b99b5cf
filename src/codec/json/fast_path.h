/* The pieces of a short cut through a JSON row whose names have all been met before.
 *
 * simdjson indexes a whole row before anything is read, and knows nothing of the last one. Checking
 * each name against the bytes it had last time, and scanning only values, takes a third of the
 * instructions. These functions never judge a row bad: where they give up, simdjson decides. */
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/hints.h"
#include "json/value.h"

/* A place in a row that is followed by BUFFER_SLACK_BYTES. */
struct quick {
    const char *at, *end;
    unsigned not_ascii; /* not 0 if the row needs a UTF-8 check */
};

typedef signed char quick_block __attribute__((vector_size(16)));

static inline quick_block quick_load(const char *from)
{
    quick_block block;
    memcpy(&block, from, sizeof block);
    return block;
}

/* The top bit of each byte. */
static inline unsigned quick_bits(quick_block block)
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

/* All that stands between two values, such as `, "name": `. */
struct label {
    _Alignas(quick_block) char text[32];
    uint32_t mask; /* a bit for each byte; 0 for no label */
    uint32_t size;
};

static inline bool quick_match_label(struct quick *quick, const struct label *label)
{
    unsigned equal = quick_bits(quick_load(quick->at) == quick_load(label->text));
    if (RARELY(label->size > 16))
        equal |= quick_bits(quick_load(quick->at + 16) == quick_load(label->text + 16)) << 16;
    if ((label->mask & ~equal) || !label->size)
        return false;
    quick->at += label->size;
    return true;
}

static inline void quick_skip_space(struct quick *quick)
{
    while (quick->at < quick->end &&
           (*quick->at == ' ' || *quick->at == '\n' || *quick->at == '\r' || *quick->at == '\t'))
        quick->at++;
}

/* With any white space on both sides. */
static inline bool quick_take_mark(struct quick *quick, char mark)
{
    quick_skip_space(quick);
    if (quick->at >= quick->end || *quick->at != mark)
        return false;
    quick->at++;
    quick_skip_space(quick);
    return true;
}

/* A string with no escape, from its opening quote. */
static inline bool quick_take_text(struct quick *quick, struct bytes *text)
{
    for (const char *at = quick->at + 1; at < quick->end; at += sizeof(quick_block)) {
        quick_block block = quick_load(at);
        quick->not_ascii |= quick_bits(block);
        /* The next member waits for the quote's place, so nothing else goes into finding that. */
        unsigned quotes = quick_bits(block == '"');
        if (quick_bits((block == '\\') | ((block & -32) == 0)) & (quotes - 1) & ~quotes)
            return false;
        if (RARELY(!quotes))
            continue;
        at += (unsigned)__builtin_ctz(quotes);
        *text = (struct bytes){quick->at + 1, (size_t)(at - quick->at - 1)};
        quick->at = at + 1;
        return true;
    }
    return false;
}

/* A number of under 16 bytes that is canonical as it stands. */
static inline bool quick_take_number(struct quick *quick, struct value *out)
{
    const char *at = quick->at;
    quick_block block = quick_load(at);
    unsigned minus = *at == '-', others = (quick_bits((block < '0') | (block > '9')) | 0xFFFF0000) ^ minus;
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
    quick->at = at + size;
    return true;
}

static inline bool quick_take_word(struct quick *quick, struct bytes word, enum value_kind kind,
                                   struct value *out)
{
    if (memcmp(quick->at, word.data, word.size) != 0)
        return false;
    quick->at += word.size;
    *out = (struct value){.kind = kind};
    return true;
}

/* It may end past the row's end, which the caller must check before it reads on. */
static inline bool quick_take_value(struct quick *quick, struct value *out)
{
    struct bytes text;
    if (*quick->at == '"') {
        if (!quick_take_text(quick, &text))
            return false;
        *out = value_of(VALUE_TEXT, text);
        return true;
    }
    if (*quick->at <= '9')
        return quick_take_number(quick, out);
    return quick_take_word(quick, BYTES("null"), VALUE_NULL, out) ||
           quick_take_word(quick, BYTES("true"), VALUE_TRUE, out) ||
           quick_take_word(quick, BYTES("false"), VALUE_FALSE, out);
}

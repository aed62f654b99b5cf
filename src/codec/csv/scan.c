/* A block's bytes become bit masks, one for each character that matters. A running XOR over the
 * quotes marks what is inside them. That alone is wrong for a quote in the middle of an unquoted
 * cell, so such quotes are struck out, first to last, until every opening quote starts a cell.
 *
 * Only the making of masks differs between processors. The rest is inlined into each variant. */
#include "codec/csv/scan.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/hints.h"
#include "base/memory.h"

enum { BLOCK_BYTES = 64 };

/* Bit i is set if byte i is `c`; or, for high_fn, if it is not ASCII. */
typedef uint64_t match_fn(const char *block, char c);
typedef uint64_t high_fn(const char *block);

/* The state that is carried from one block to the next. */
struct carry {
    uint64_t inside;   /* all ones or all zeros */
    uint64_t may_open; /* 1 if a quote may open at the first byte */
    uint64_t closed;   /* 1 if the last byte closed a quote */
};

struct quoting {
    uint64_t inside, after_close, stray;
};

INLINE uint64_t running_xor(uint64_t bits)
{
    bits ^= bits << 1;
    bits ^= bits << 2;
    bits ^= bits << 4;
    bits ^= bits << 8;
    bits ^= bits << 16;
    return bits ^ bits << 32;
}

INLINE size_t lowest(uint64_t bits)
{
    return (size_t)__builtin_ctzll(bits);
}

INLINE size_t count_of(uint64_t bits)
{
    return (size_t)__builtin_popcountll(bits);
}

INLINE uint64_t bytes_within(struct bytes text, size_t at)
{
    return text.size - at >= BLOCK_BYTES ? UINT64_MAX : (UINT64_C(1) << (text.size - at)) - 1;
}

INLINE uint64_t match_quotes(match_fn match, const char *block, char quote)
{
    return match(block, quote) & (0 - (uint64_t)(quote != '\0'));
}

/* `breaks` are the separators and line ends, quoted or not. */
INLINE struct quoting find_quoting(struct csv_syntax syntax, const char *text, size_t at, uint64_t quotes,
                                   uint64_t breaks, struct carry *carry)
{
    struct quoting found = {0};
    uint64_t may_open = breaks << 1 | carry->may_open;
    uint64_t closes;
    for (;;) {
        found.inside = running_xor(quotes) ^ carry->inside;
        closes = quotes & ~found.inside;
        uint64_t misplaced = quotes & found.inside & ~(may_open | closes << 1);
        if (!misplaced)
            break;
        uint64_t first = misplaced & -misplaced;
        size_t i = at + lowest(first);
        if (syntax.spaced && i >= 2 && text[i - 1] == ' ' && text[i - 2] == syntax.delimiter) {
            may_open |= first;
        } else {
            quotes ^= first;
            found.stray |= first;
        }
    }
    found.after_close = closes << 1 | carry->closed;
    *carry = (struct carry){0 - (found.inside >> 63), (breaks | closes) >> 63, closes >> 63};
    return found;
}

/* Writes `at` plus the place of each set bit, and then up to CSV_SPARE_ENDS unused entries: a loop over
 * exactly the set bits would be mispredicted. */
typedef void positions_fn(uint32_t *to, size_t at, uint64_t bits);

INLINE struct csv_line split(match_fn match, high_fn high, positions_fn positions, struct csv_syntax syntax,
                             struct bytes text, uint32_t *ends, size_t wanted)
{
    struct csv_line line = {.size = text.size};
    struct carry carry = {.may_open = 1};
    uint64_t quoted = 0, after_quote = 0, stray = 0, not_ascii = 0;
    for (size_t at = 0; at < text.size; at += BLOCK_BYTES) {
        const char *block = text.data + at;
        uint64_t within = bytes_within(text, at);
        uint64_t quotes = match_quotes(match, block, syntax.quote) & within;
        uint64_t separators = match(block, syntax.delimiter);
        uint64_t line_ends = (match(block, '\n') | match(block, '\r')) & within;
        uint64_t breaks = separators | line_ends;
        if (quotes | carry.inside | carry.closed) {
            struct quoting quoting = find_quoting(syntax, text.data, at, quotes, breaks, &carry);
            separators &= ~quoting.inside;
            line_ends &= ~quoting.inside;
            uint64_t in_row = within & (line_ends - 1) & ~line_ends;
            quoted |= quoting.inside & in_row;
            after_quote |= quoting.after_close & ~breaks & in_row;
            stray |= quoting.stray & in_row;
        } else {
            carry.may_open = breaks >> 63;
        }
        within &= (line_ends - 1) & ~line_ends;
        not_ascii |= high(block) & within;
        separators &= within;
        if (line.cells < wanted)
            positions(ends + line.cells, at, separators);
        line.cells += count_of(separators);
        if (line_ends) {
            line.size = at + lowest(line_ends);
            line.traits = CSV_ENDED;
            carry.inside = 0;
            break;
        }
    }
    if (line.cells < wanted)
        ends[line.cells] = (uint32_t)line.size;
    line.cells++;
    line.traits |= not_ascii ? CSV_NOT_ASCII : 0;
    if (quoted | stray)
        line.traits |= (carry.inside ? CSV_OPEN_QUOTE : 0U) | (quoted ? CSV_QUOTED : 0U) |
                       (after_quote ? CSV_AFTER_QUOTE : 0U) | (stray ? CSV_STRAY_QUOTE : 0U);
    return line;
}

INLINE struct whole_rows first_row(match_fn match, struct csv_syntax syntax, struct bytes text)
{
    struct carry carry = {.may_open = 1};
    uint64_t quoted_ends = 0;
    for (size_t at = 0; at < text.size; at += BLOCK_BYTES) {
        const char *block = text.data + at;
        uint64_t quotes = match_quotes(match, block, syntax.quote),
                 line_ends = match(block, '\n') | match(block, '\r');
        if (quotes | carry.inside | carry.closed) {
            uint64_t breaks = match(block, syntax.delimiter) | line_ends;
            uint64_t inside =
                find_quoting(syntax, text.data, at, quotes & bytes_within(text, at), breaks, &carry).inside;
            quoted_ends |= line_ends & inside;
            line_ends &= ~inside;
        } else {
            carry.may_open = block[BLOCK_BYTES - 1] == syntax.delimiter;
        }
        if (line_ends)
            return csv_whole_row(text, MIN_OF(at + lowest(line_ends), text.size), quoted_ends);
    }
    return csv_whole_row(text, text.size, quoted_ends);
}

/* Gives the size up to the last line end outside quotes. */
INLINE size_t measure_quoted_rows(match_fn match, struct csv_syntax syntax, struct bytes text)
{
    struct carry carry = {.may_open = 1};
    size_t size = 0;
    for (size_t at = 0; at < text.size; at += BLOCK_BYTES) {
        const char *block = text.data + at;
        uint64_t within = bytes_within(text, at);
        uint64_t line_ends = (match(block, '\n') | match(block, '\r')) & within;
        uint64_t breaks = match(block, syntax.delimiter) | line_ends;
        line_ends &=
            ~find_quoting(syntax, text.data, at, match(block, syntax.quote) & within, breaks, &carry).inside;
        /* Not a branch: which blocks hold a line end cannot be predicted. */
        size_t end = at + BLOCK_BYTES - (size_t)__builtin_clzll(line_ends | 1);
        size += (end - size) * (line_ends != 0);
    }
    return size;
}

INLINE struct whole_rows find_whole_rows(match_fn match, struct csv_syntax syntax, struct bytes text)
{
    text.size -= text.size && text.data[text.size - 1] == '\r';
    if (syntax.quote && memchr(text.data, syntax.quote, text.size))
        text.size = measure_quoted_rows(match, syntax, text);
    while (text.size && text.data[text.size - 1] != '\n' && text.data[text.size - 1] != '\r')
        text.size--;
    /* Counts the first byte of each line end, so that CR LF counts once. */
    uint64_t lines = 0, after_return = 0;
    for (size_t at = 0; at < text.size; at += BLOCK_BYTES) {
        uint64_t returns = match(text.data + at, '\r'), feeds = match(text.data + at, '\n');
        lines += count_of((returns | (feeds & ~(returns << 1 | after_return))) & bytes_within(text, at));
        after_return = returns >> 63;
    }
    return (struct whole_rows){text.size, lines};
}

/* The top bit of each of a word's bytes, in memory order. */
INLINE uint64_t top_bits(uint64_t word)
{
    return (le64toh(word) & 0x8080808080808080) * 0x0002040810204081 >> 56;
}

INLINE uint64_t plain_match(const char *block, char c)
{
    const uint64_t ones = 0x0101010101010101, low = ones * 0x7F;
    uint64_t bits = 0, word;
    for (size_t i = 0; i < BLOCK_BYTES; i += sizeof word) {
        memcpy(&word, block + i, sizeof word);
        word ^= ones * (unsigned char)c;
        bits |= top_bits(~(((word & low) + low) | word)) << i;
    }
    return bits;
}

INLINE uint64_t plain_high(const char *block)
{
    uint64_t bits = 0, word;
    for (size_t i = 0; i < BLOCK_BYTES; i += sizeof word) {
        memcpy(&word, block + i, sizeof word);
        bits |= top_bits(word) << i;
    }
    return bits;
}

INLINE void plain_positions(uint32_t *to, size_t at, uint64_t bits)
{
    do {
#pragma GCC unroll 12
        for (int i = 0; i < 12; i++, bits &= bits - 1)
            *to++ = (uint32_t)(at + lowest(bits | UINT64_C(1) << 63));
    } while (bits);
}

static void plain_slice(const char *row, const uint32_t *ends, size_t count, struct value *cells)
{
    uint32_t start = 0;
    for (size_t i = 0; i < count; start = ends[i++] + 1)
        cells[i] = csv_cell((struct bytes){row + start, ends[i] - start});
}

static struct csv_line plain_split(struct csv_syntax syntax, struct bytes text, uint32_t *ends, size_t wanted)
{
    return split(plain_match, plain_high, plain_positions, syntax, text, ends, wanted);
}

static struct whole_rows plain_first_row(struct csv_syntax syntax, struct bytes text)
{
    return first_row(plain_match, syntax, text);
}

static struct whole_rows plain_whole_rows(struct csv_syntax syntax, struct bytes text)
{
    return find_whole_rows(plain_match, syntax, text);
}

#ifdef __x86_64__
INLINE uint64_t sse2_match(const char *block, char c)
{
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK_BYTES; i += 16) {
        __m128i equal = _mm_cmpeq_epi8(_mm_loadu_si128((const void *)(block + i)), _mm_set1_epi8(c));
        bits |= (uint64_t)_mm_movemask_epi8(equal) << i;
    }
    return bits;
}

INLINE uint64_t sse2_high(const char *block)
{
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK_BYTES; i += 16)
        bits |= (uint64_t)_mm_movemask_epi8(_mm_loadu_si128((const void *)(block + i))) << i;
    return bits;
}

static struct csv_line sse2_split(struct csv_syntax syntax, struct bytes text, uint32_t *ends, size_t wanted)
{
    return split(sse2_match, sse2_high, plain_positions, syntax, text, ends, wanted);
}

static struct whole_rows sse2_first_row(struct csv_syntax syntax, struct bytes text)
{
    return first_row(sse2_match, syntax, text);
}

static struct whole_rows sse2_whole_rows(struct csv_syntax syntax, struct bytes text)
{
    return find_whole_rows(sse2_match, syntax, text);
}

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

AVX2 INLINE uint64_t avx2_bits(__m256i first, __m256i second)
{
    return (uint32_t)_mm256_movemask_epi8(first) | (uint64_t)(uint32_t)_mm256_movemask_epi8(second) << 32;
}

AVX2 INLINE __m256i avx2_load(const char *from)
{
    return _mm256_loadu_si256((const void *)from);
}

AVX2 INLINE uint64_t avx2_match(const char *block, char c)
{
    __m256i wanted = _mm256_set1_epi8(c);
    return avx2_bits(_mm256_cmpeq_epi8(avx2_load(block), wanted),
                     _mm256_cmpeq_epi8(avx2_load(block + 32), wanted));
}

AVX2 INLINE uint64_t avx2_high(const char *block)
{
    return avx2_bits(avx2_load(block), avx2_load(block + 32));
}

AVX2 INLINE void avx2_positions(uint32_t *to, size_t at, uint64_t bits)
{
    do {
#pragma GCC unroll 12
        for (int i = 0; i < 12; i++, bits &= bits - 1)
            *to++ = (uint32_t)(at + _tzcnt_u64(bits));
    } while (bits);
}

/* Four cells at a time, each built as a pointer and a word that holds size and kind. */
AVX2 static void avx2_slice(const char *row, const uint32_t *ends, size_t count, struct value *cells)
{
    _Static_assert(sizeof *cells == 16 && offsetof(struct value, kind) == 12, "the layout built here");
    __m128i before = _mm_set1_epi32(-1);
    for (size_t i = 0; i < count; i += 4) {
        __m128i these = _mm_loadu_si128((const void *)(ends + i));
        __m128i starts = _mm_add_epi32(_mm_alignr_epi8(these, before, 12), _mm_set1_epi32(1));
        __m256i texts = _mm256_add_epi64(_mm256_cvtepu32_epi64(starts), _mm256_set1_epi64x((intptr_t)row));
        __m256i sizes = _mm256_cvtepu32_epi64(_mm_sub_epi32(these, starts));
        __m256i empty = _mm256_cmpeq_epi64(sizes, _mm256_setzero_si256());
        __m256i rests =
            _mm256_or_si256(sizes, _mm256_andnot_si256(empty, _mm256_set1_epi64x((int64_t)VALUE_TEXT << 32)));
        __m256i even = _mm256_unpacklo_epi64(texts, rests), odd = _mm256_unpackhi_epi64(texts, rests);
        _mm256_storeu_si256((void *)(cells + i), _mm256_permute2x128_si256(even, odd, 0x20));
        _mm256_storeu_si256((void *)(cells + i + 2), _mm256_permute2x128_si256(even, odd, 0x31));
        before = these;
    }
}

AVX2 static struct csv_line avx2_split(struct csv_syntax syntax, struct bytes text, uint32_t *ends,
                                       size_t wanted)
{
    return split(avx2_match, avx2_high, avx2_positions, syntax, text, ends, wanted);
}

AVX2 static struct whole_rows avx2_first_row(struct csv_syntax syntax, struct bytes text)
{
    return first_row(avx2_match, syntax, text);
}

AVX2 static struct whole_rows avx2_whole_rows(struct csv_syntax syntax, struct bytes text)
{
    return find_whole_rows(avx2_match, syntax, text);
}

#define AVX512 __attribute__((target("avx512bw,avx512vbmi2,bmi,bmi2,popcnt")))

AVX512 INLINE uint64_t avx512_match(const char *block, char c)
{
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(block), _mm512_set1_epi8(c));
}

AVX512 INLINE uint64_t avx512_high(const char *block)
{
    return _mm512_movepi8_mask(_mm512_loadu_si512(block));
}

AVX512 INLINE void avx512_positions(uint32_t *to, size_t at, uint64_t bits)
{
    const __m512i counting =
        _mm512_set_epi64(0x3F3E3D3C3B3A3938, 0x3736353433323130, 0x2F2E2D2C2B2A2928, 0x2726252423222120,
                         0x1F1E1D1C1B1A1918, 0x1716151413121110, 0x0F0E0D0C0B0A0908, 0x0706050403020100);
    __m512i places = _mm512_maskz_compress_epi8(bits, counting);
    for (const uint32_t *end = to + count_of(bits);; places = _mm512_alignr_epi32(places, places, 4)) {
        __m512i first = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(places));
        _mm512_storeu_si512(to, _mm512_add_epi32(first, _mm512_set1_epi32((int)at)));
        if ((to += 16) >= end)
            break;
    }
}

AVX512 static struct csv_line avx512_split(struct csv_syntax syntax, struct bytes text, uint32_t *ends,
                                           size_t wanted)
{
    return split(avx512_match, avx512_high, avx512_positions, syntax, text, ends, wanted);
}

AVX512 static struct whole_rows avx512_first_row(struct csv_syntax syntax, struct bytes text)
{
    return first_row(avx512_match, syntax, text);
}

AVX512 static struct whole_rows avx512_whole_rows(struct csv_syntax syntax, struct bytes text)
{
    return find_whole_rows(avx512_match, syntax, text);
}
#endif

const struct csv_scanner *csv_scanner(size_t rank)
{
    static const struct csv_scanner scanners[] = {
#ifdef __x86_64__
        {avx512_split, avx2_slice, avx512_first_row, avx512_whole_rows},
        {avx2_split, avx2_slice, avx2_first_row, avx2_whole_rows},
        {sse2_split, plain_slice, sse2_first_row, sse2_whole_rows},
#endif
        {plain_split, plain_slice, plain_first_row, plain_whole_rows},
    };
#ifdef __x86_64__
    if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")))
        rank += 2;
    else if (!(__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2")))
        rank += 1;
#endif
    return rank < COUNT_OF(scanners) ? &scanners[rank] : NULL;
}

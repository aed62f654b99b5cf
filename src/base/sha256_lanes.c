/* The constants and rounds are those of FIPS 180-4. Only the rounds differ between processors: the
 * feeding of blocks to lanes is inlined into each variant. */
#include "base/sha256_lanes.h"

#include "base/hints.h"
#include "base/memory.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

enum { BLOCK_BYTES = 64, BLOCK_WORDS = 16, STATE_WORDS = 8, ROUNDS = 64, MOST_LANES = 16 };

static const uint32_t initial_state[STATE_WORDS] = {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0xA54FF53A,
                                                    0x510E527F, 0x9B05688C, 0x1F83D9AB, 0x5BE0CD19};
static const uint32_t round_constants[ROUNDS] = {
    0x428A2F98, 0x71374491, 0xB5C0FBCF, 0xE9B5DBA5, 0x3956C25B, 0x59F111F1, 0x923F82A4, 0xAB1C5ED5,
    0xD807AA98, 0x12835B01, 0x243185BE, 0x550C7DC3, 0x72BE5D74, 0x80DEB1FE, 0x9BDC06A7, 0xC19BF174,
    0xE49B69C1, 0xEFBE4786, 0x0FC19DC6, 0x240CA1CC, 0x2DE92C6F, 0x4A7484AA, 0x5CB0A9DC, 0x76F988DA,
    0x983E5152, 0xA831C66D, 0xB00327C8, 0xBF597FC7, 0xC6E00BF3, 0xD5A79147, 0x06CA6351, 0x14292967,
    0x27B70A85, 0x2E1B2138, 0x4D2C6DFC, 0x53380D13, 0x650A7354, 0x766A0ABB, 0x81C2C92E, 0x92722C85,
    0xA2BFE8A1, 0xA81A664B, 0xC24B8B70, 0xC76C51A3, 0xD192E819, 0xD6990624, 0xF40E3585, 0x106AA070,
    0x19A4C116, 0x1E376C08, 0x2748774C, 0x34B0BCB5, 0x391C0CB3, 0x4ED8AA4A, 0x5B9CCA4F, 0x682E6FF3,
    0x748F82EE, 0x78A5636F, 0x84C87814, 0x8CC70208, 0x90BEFFFA, 0xA4506CEB, 0xBEF9A3F7, 0xC67178F2};

typedef size_t place_fn(size_t lane, size_t word); /* in the lanes' joint state */
typedef void compress_fn(uint32_t *state, const char *const *blocks);

struct lane {
    char *digest; /* NULL while it is idle */
    size_t blocks_left, tail_blocks;
    char tail[2 * BLOCK_BYTES]; /* the message's last bytes, with the padding */
};

/* Returns its first block. */
INLINE const char *lane_start(struct lane *lane, struct bytes message)
{
    size_t whole = message.size / BLOCK_BYTES, rest = message.size % BLOCK_BYTES;
    lane->tail_blocks = 1 + (rest >= BLOCK_BYTES - sizeof(uint64_t));
    lane->blocks_left = whole + lane->tail_blocks;
    memcpy(lane->tail, message.data + whole * BLOCK_BYTES, BLOCK_BYTES);
    memset(lane->tail + rest, 0, BLOCK_BYTES);
    lane->tail[rest] = (char)0x80;
    bytes_put_be64(lane->tail + lane->tail_blocks * BLOCK_BYTES - sizeof(uint64_t), message.size * 8);
    return whole ? message.data : lane->tail;
}

/* A lane that finishes takes the next message. An idle one hashes the same block over and over. */
INLINE void run_lanes(size_t lane_count, place_fn place, compress_fn compress, const struct bytes *messages,
                      size_t count, char *digests)
{
    _Alignas(64) uint32_t state[MOST_LANES * STATE_WORDS] = {0};
    struct lane lanes[MOST_LANES];
    const char *blocks[MOST_LANES];
    for (size_t i = 0; i < lane_count; i++) {
        lanes[i].digest = NULL;
        blocks[i] = (const char *)round_constants;
    }
    for (size_t started = 0, finished = 0; finished < count;) {
#pragma GCC unroll 2
        for (size_t i = 0; i < lane_count; i++) {
            if (lanes[i].digest || started == count)
                continue;
            lanes[i].digest = digests + started * sizeof initial_state;
            blocks[i] = lane_start(&lanes[i], messages[started++]);
#pragma GCC unroll 8
            for (size_t word = 0; word < STATE_WORDS; word++)
                state[place(i, word)] = initial_state[word];
        }
        compress(state, blocks);
#pragma GCC unroll 2
        for (size_t i = 0; i < lane_count; i++) {
            struct lane *lane = &lanes[i];
            if (!lane->digest)
                continue;
            if (--lane->blocks_left) {
                blocks[i] = lane->blocks_left == lane->tail_blocks ? lane->tail : blocks[i] + BLOCK_BYTES;
                continue;
            }
#pragma GCC unroll 8
            for (size_t word = 0; word < STATE_WORDS; word++)
                memcpy(lane->digest + 4 * word, &(uint32_t){htobe32(state[place(i, word)])}, 4);
            lane->digest = NULL;
            finished++;
        }
    }
}

#define SHA __attribute__((target("sha,sse4.1")))

enum { SHA_LANES = 2 };

/* The instructions want a state as F, E, B, A and then H, G, D, C. */
INLINE size_t sha_place(size_t lane, size_t word)
{
    static const uint8_t places[] = {3, 2, 7, 6, 1, 0, 5, 4};
    return lane * STATE_WORDS + places[word];
}

/* The next four words of a block's schedule. `last` has the sixteen before, starting at `step` modulo 4. */
SHA INLINE __m128i sha_schedule(const char *block, const __m128i last[4], size_t step)
{
    if (step < 4)
        return _mm_shuffle_epi8(_mm_loadu_si128((const void *)(block + 16 * step)),
                                _mm_set_epi64x(0x0C0D0E0F08090A0B, 0x0405060700010203));
    __m128i newest = last[(step + 3) % 4];
    return _mm_sha256msg2_epu32(_mm_add_epi32(_mm_sha256msg1_epu32(last[step % 4], last[(step + 1) % 4]),
                                              _mm_alignr_epi8(newest, last[(step + 2) % 4], 4)),
                                newest);
}

SHA INLINE void sha_compress(uint32_t *state, const char *const *blocks)
{
    __m128i *halves = (__m128i *)state, abef[SHA_LANES], cdgh[SHA_LANES], words[SHA_LANES][4];
    for (size_t i = 0; i < SHA_LANES; i++) {
        abef[i] = halves[2 * i];
        cdgh[i] = halves[2 * i + 1];
    }
#pragma GCC unroll 16
    for (size_t step = 0; step < ROUNDS / 4; step++) {
#pragma GCC unroll 2
        for (size_t i = 0; i < SHA_LANES; i++) {
            words[i][step % 4] = sha_schedule(blocks[i], words[i], step);
            __m128i sums = _mm_add_epi32(words[i][step % 4],
                                         _mm_loadu_si128((const void *)(round_constants + 4 * step)));
            cdgh[i] = _mm_sha256rnds2_epu32(cdgh[i], abef[i], sums);
            abef[i] = _mm_sha256rnds2_epu32(abef[i], cdgh[i], _mm_unpackhi_epi64(sums, sums));
        }
    }
    for (size_t i = 0; i < SHA_LANES; i++) {
        halves[2 * i] = _mm_add_epi32(halves[2 * i], abef[i]);
        halves[2 * i + 1] = _mm_add_epi32(halves[2 * i + 1], cdgh[i]);
    }
}

SHA static void sha_run(const struct bytes *messages, size_t count, char *digests)
{
    run_lanes(SHA_LANES, sha_place, sha_compress, messages, count, digests);
}

#define ROTATE(x, bits) ((x) >> (bits) | (x) << (32 - (bits)))

/* The rounds of one block, on vectors of any width that hold the same word of every lane. `w` starts with the
 * block's words. Each round rotates the names a to h over v, so that no word has to move. */
#define COMPRESS_ACROSS(state, w)                                                                            \
    do {                                                                                                     \
        __typeof__(*(w)) v[STATE_WORDS];                                                                     \
        memcpy(v, state, sizeof v);                                                                          \
        _Pragma("GCC unroll 64") for (size_t i = 0; i < ROUNDS; i++)                                         \
        {                                                                                                    \
            __typeof__(*v) early = (w)[(i + 1) % 16], late = (w)[(i + 14) % 16];                             \
            if (i >= BLOCK_WORDS)                                                                            \
                (w)[i % 16] += (ROTATE(early, 7) ^ ROTATE(early, 18) ^ early >> 3) + (w)[(i + 9) % 16] +     \
                               (ROTATE(late, 17) ^ ROTATE(late, 19) ^ late >> 10);                           \
            __typeof__(*v) a = v[(0 - i) % 8], b = v[(1 - i) % 8], c = v[(2 - i) % 8], *d = &v[(3 - i) % 8]; \
            __typeof__(*v) e = v[(4 - i) % 8], f = v[(5 - i) % 8], g = v[(6 - i) % 8], *h = &v[(7 - i) % 8]; \
            *h += (ROTATE(e, 6) ^ ROTATE(e, 11) ^ ROTATE(e, 25)) + (g ^ (e & (f ^ g))) +                     \
                  round_constants[i] + (w)[i % 16];                                                          \
            *d += *h;                                                                                        \
            *h += (ROTATE(a, 2) ^ ROTATE(a, 13) ^ ROTATE(a, 22)) + (b ^ ((a ^ b) & (b ^ c)));                \
        }                                                                                                    \
        for (size_t i = 0; i < STATE_WORDS; i++)                                                             \
            ((__typeof__(*v) *)(state))[i] += v[i];                                                          \
    } while (0)

#define AVX2 __attribute__((target("avx2")))

enum { AVX2_LANES = 8 };

typedef uint32_t avx2_words __attribute__((vector_size(4 * AVX2_LANES), may_alias));

INLINE size_t avx2_place(size_t lane, size_t word)
{
    return word * AVX2_LANES + lane;
}

/* Transposes 16 bytes of each lane's block into four big-endian words across the lanes. */
AVX2 INLINE void load_four_words(const char *const *blocks, size_t offset, avx2_words *words)
{
    const __m256i swap = _mm256_broadcastsi128_si256(_mm_set_epi64x(0x0C0D0E0F08090A0B, 0x0405060700010203));
    __m256i rows[4];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        rows[i] = _mm256_shuffle_epi8(
            _mm256_loadu2_m128i((const void *)(blocks[i + 4] + offset), (const void *)(blocks[i] + offset)),
            swap);
    __m256i low01 = _mm256_unpacklo_epi32(rows[0], rows[1]), high01 = _mm256_unpackhi_epi32(rows[0], rows[1]);
    __m256i low23 = _mm256_unpacklo_epi32(rows[2], rows[3]), high23 = _mm256_unpackhi_epi32(rows[2], rows[3]);
    words[0] = (avx2_words)_mm256_unpacklo_epi64(low01, low23);
    words[1] = (avx2_words)_mm256_unpackhi_epi64(low01, low23);
    words[2] = (avx2_words)_mm256_unpacklo_epi64(high01, high23);
    words[3] = (avx2_words)_mm256_unpackhi_epi64(high01, high23);
}

AVX2 INLINE void avx2_compress(uint32_t *state, const char *const *blocks)
{
    avx2_words w[BLOCK_WORDS];
#pragma GCC unroll 4
    for (size_t i = 0; i < BLOCK_WORDS; i += 4)
        load_four_words(blocks, i * sizeof(uint32_t), w + i);
    COMPRESS_ACROSS(state, w);
}

AVX2 static void avx2_run(const struct bytes *messages, size_t count, char *digests)
{
    run_lanes(AVX2_LANES, avx2_place, avx2_compress, messages, count, digests);
}

/* The same code, where a rotation and a logic step of three words each take one instruction. The tuning keeps
 * 512-bit registers out of it, which slow Skylake's whole core down. */
__attribute__((target("avx2,avx512vl,tune=skylake-avx512"))) static void
avx512vl_run(const struct bytes *messages, size_t count, char *digests)
{
    run_lanes(AVX2_LANES, avx2_place, avx2_compress, messages, count, digests);
}

#define AVX512 __attribute__((target("avx2,avx512bw")))

typedef uint32_t avx512_words __attribute__((vector_size(4 * MOST_LANES), may_alias));

INLINE size_t avx512_place(size_t lane, size_t word)
{
    return word * MOST_LANES + lane;
}

AVX512 INLINE void avx512_compress(uint32_t *state, const char *const *blocks)
{
    avx512_words w[BLOCK_WORDS];
#pragma GCC unroll 4
    for (size_t i = 0; i < BLOCK_WORDS; i += 4) {
        avx2_words low[4], high[4];
        load_four_words(blocks, i * sizeof(uint32_t), low);
        load_four_words(blocks + AVX2_LANES, i * sizeof(uint32_t), high);
#pragma GCC unroll 4
        for (size_t j = 0; j < 4; j++)
            w[i + j] = (avx512_words)_mm512_inserti64x4(_mm512_castsi256_si512((__m256i)low[j]),
                                                        (__m256i)high[j], 1);
    }
    COMPRESS_ACROSS(state, w);
}

/* With more than half of the lanes idle, the SHA instructions are faster. */
AVX512 static void avx512_run(const struct bytes *messages, size_t count, char *digests)
{
    size_t total = 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        total += messages[i].size + BLOCK_BYTES;
        longest = MAX_OF(longest, messages[i].size + BLOCK_BYTES);
    }
    if (total < longest * MOST_LANES / 2)
        sha_run(messages, count, digests);
    else
        run_lanes(MOST_LANES, avx512_place, avx512_compress, messages, count, digests);
}

sha256_lanes_fn *sha256_lanes(size_t rank)
{
    unsigned unused, features = 0;
    __get_cpuid_count(7, 0, &unused, &features, &unused, &unused);
    /* Intel's since Ice Lake: they keep their speed under AVX-512, and their SHA instructions are slow. */
    if (features & bit_SHA && __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512vbmi2") &&
        rank-- == 0)
        return avx512_run;
    if (features & bit_SHA && rank-- == 0)
        return sha_run;
    if (__builtin_cpu_supports("avx512vl") && rank-- == 0)
        return avx512vl_run;
    return __builtin_cpu_supports("avx2") && rank == 0 ? avx2_run : NULL;
}
#else
sha256_lanes_fn *sha256_lanes(size_t rank)
{
    (void)rank;
    return NULL;
}
#endif

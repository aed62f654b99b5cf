#include "base/keyed_hash.h"

#include "base/digest.h"
#include "base/memory.h"

enum { PAIR_BYTES = 2 * sizeof(uint64_t) };

struct hash_key *hash_key_new(void)
{
    struct hash_key *key = memory_new(1, sizeof *key);
    digest_random(key, sizeof *key);
    return key;
}

static uint128 multiply_pair(const char *data, const uint64_t *key, const uint64_t keep[2])
{
    uint64_t pair[2];
    memcpy(pair, data, sizeof pair);
    return (uint128)((pair[0] & keep[0]) + key[0]) * ((pair[1] & keep[1]) + key[1]);
}

uint128 keyed_hash(const struct hash_key *key, struct bytes data)
{
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX, 0, 0};
    uint128 sum = data.size; /* which tells a message from its padding with zeros, and from its digest */
    char digest[DIGEST_MAX_BYTES + PAIR_BYTES];
    if (!data.size)
        return sum;
    if (data.size >= KEYED_HASH_KEY_BYTES) {
        digest_run(DIGEST_SHA256, data, memset(digest, 0, sizeof digest));
        data = (struct bytes){digest, digest_size(DIGEST_SHA256)};
    }
    size_t pairs = data.size / PAIR_BYTES;
#pragma GCC unroll 2
    for (size_t i = 0; i < pairs; i++)
        sum += multiply_pair(data.data + i * PAIR_BYTES, key->words + 2 * i, ones_then_zeros);
    uint64_t keep[2];
    memcpy(keep, (const char *)ones_then_zeros + PAIR_BYTES - data.size % PAIR_BYTES, sizeof keep);
    sum += multiply_pair(data.data + pairs * PAIR_BYTES, key->words + 2 * pairs, keep);
    return sum;
}

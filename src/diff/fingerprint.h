/* Fingerprints of rows' raw bytes. Two rows with one fingerprint decode to the same key and the same hash.
 *
 * A fingerprint covers the row's bytes, its header or schema, and the options. It is keyed_hash(), reduced
 * to 96 bits by a random odd multiplier, so its bound against crafted rows holds while the seed is secret. */
#pragma once

#include "base/keyed_hash.h"
#include "codec/source.h"

enum { FINGERPRINT_BYTES = 12, FINGERPRINT_SEED_BYTES = 16 };

/* Stored as its first FINGERPRINT_BYTES, little-endian. */
struct fingerprint {
    uint64_t tag;
    uint32_t home; /* chooses its place in a table */
};

struct fingerprint_key {
    struct hash_key nh;
    uint128 multiplier;
    char secret[32]; /* of the seed and the options */
};

/* `options` describes everything outside the input that decides a row's key and hash. The caller frees the
 * result. */
struct fingerprint_key *fingerprint_key_new(struct bytes seed, struct bytes options);

/* Keeps rows of equal bytes apart when they are decoded in different ways. `shape` may be NULL. */
uint128 fingerprint_tweak(const struct fingerprint_key *key, const struct codec *codec,
                          const struct shape *shape);

/* `content` is followed by BUFFER_SLACK_BYTES. */
static inline struct fingerprint fingerprint_of(const struct fingerprint_key *key, uint128 tweak,
                                                struct bytes content)
{
    uint128 product = (keyed_hash(&key->nh, content) + tweak) * key->multiplier;
    return (struct fingerprint){(uint64_t)(product >> 32), (uint32_t)(product >> 96)};
}

static inline void fingerprint_write(struct fingerprint fingerprint, char to[FINGERPRINT_BYTES])
{
    uint64_t tag = htole64(fingerprint.tag);
    uint32_t home = htole32(fingerprint.home);
    memcpy(to, &tag, sizeof tag);
    memcpy(to + sizeof tag, &home, sizeof home);
}

/* False for one that came from a database, and for zeros, which stand for none. */
static inline bool fingerprint_read(struct bytes stored, struct fingerprint *out)
{
    if (stored.size != FINGERPRINT_BYTES)
        return false;
    memcpy(&out->tag, stored.data, sizeof out->tag);
    memcpy(&out->home, stored.data + sizeof out->tag, sizeof out->home);
    *out = (struct fingerprint){le64toh(out->tag), le32toh(out->home)};
    return out->tag;
}

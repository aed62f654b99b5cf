/* A fast hash for comparing rows: their raw bytes, and their values where no state is kept.
 *
 * It is NH on 64-bit words, from "UMAC: Fast and Secure Message Authentication" (Black and others, 1999).
 * Two different messages, even ones made to collide, get the same hash under at most one random key in
 * 2^63. That takes a multiplication for every 16 bytes. The libraries' keyed hashes cost more to set up
 * for each message than this does in all, and XXH3 with a secret has no such bound. The proof needs the key
 * and the hashes to stay secret. */
#pragma once

#include "base/bytes.h"

enum { KEYED_HASH_BYTES = 16, KEYED_HASH_KEY_BYTES = 8192 };

struct hash_key {
    uint64_t words[KEYED_HASH_KEY_BYTES / sizeof(uint64_t)];
};

/* A random one, which the caller frees. */
struct hash_key *hash_key_new(void);

/* `data` is followed by BUFFER_SLACK_BYTES, unless it is empty. For a message as long as the key, its SHA-256
 * stands in. */
uint128 keyed_hash(const struct hash_key *key, struct bytes data);

#include "diff/fingerprint.h"

#include "base/digest.h"
#include "base/memory.h"

static uint128 number_of(const char *digest)
{
    return (uint128)bytes_get_be64(digest) << 64 | bytes_get_be64(digest + 8);
}

/* The `counter`th block of the key's stream. */
static void expand(const struct fingerprint_key *key, uint64_t counter, char block[DIGEST_MAX_BYTES])
{
    char input[sizeof key->secret + sizeof counter];
    memcpy(input, key->secret, sizeof key->secret);
    bytes_put_be64(input + sizeof key->secret, counter);
    digest_run(DIGEST_SHA256, (struct bytes){input, sizeof input}, block);
}

struct fingerprint_key *fingerprint_key_new(struct bytes seed, struct bytes options)
{
    struct fingerprint_key *key = memory_new(1, sizeof *key);
    struct buffer text = {0};
    char block[DIGEST_MAX_BYTES];
    buffer_add_sized(&text, seed);
    buffer_add_sized(&text, BYTES(SNAPCDC_VERSION)); /* another release may decode the bytes differently */
    buffer_add_sized(&text, options);
    digest_run(DIGEST_SHA256, buffer_bytes(&text), key->secret);
    buffer_free(&text);
    for (size_t at = 0; at < sizeof key->nh; at += sizeof block)
        expand(key, at, (char *)&key->nh + at);
    expand(key, sizeof key->nh, block);
    key->multiplier = number_of(block) | 1;
    return key;
}

uint128 fingerprint_tweak(const struct fingerprint_key *key, const struct codec *codec,
                          const struct shape *shape)
{
    struct buffer text = {0};
    char digest[DIGEST_MAX_BYTES];
    buffer_add(&text, key->secret, sizeof key->secret);
    buffer_add_varint(&text, shape != NULL);
    if (shape) {
        json_doc_write(&text, columns_to_json(&shape->columns));
        buffer_format(&text, "%d%d", shape->caseless, shape->point_may_group);
        buffer_add_sized(&text, shape->masked);
        buffer_add_sized(&text, shape->schema_digest);
    }
    codec->describe(codec, &text);
    digest_run(DIGEST_SHA256, buffer_bytes(&text), digest);
    buffer_free(&text);
    return number_of(digest);
}

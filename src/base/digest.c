#include "base/digest.h"

#include <openssl/evp.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"

const char *const digest_names[] = {"sha256", "sha1", "md5", "xxh128", NULL};

/* Fetching the digest once and reusing the context halves the cost of a short row. */
struct hasher {
    EVP_MD *method; /* NULL for XXH3 */
    EVP_MD_CTX *context;
};

void digest_start(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}

size_t digest_size(enum digest_kind kind)
{
    static const size_t sizes[] = {32, 20, 16, 16};
    return sizes[kind];
}

bool hasher_open(enum digest_kind kind, struct hasher **out, struct error *err)
{
    struct hasher *hasher = memory_new(1, sizeof *hasher);
    if (kind != DIGEST_XXH128) {
        hasher->method = EVP_MD_fetch(NULL, digest_names[kind], NULL);
        hasher->context = EVP_MD_CTX_new();
        if (!hasher->method || !hasher->context) {
            hasher_close(hasher);
            error_set(err, ERROR_USAGE, "this system's OpenSSL does not offer %s", digest_names[kind]);
            return error_hint(err, "choose another hash");
        }
    }
    *out = hasher;
    return true;
}

void hasher_run(struct hasher *hasher, struct bytes data, char *digest)
{
    if (!hasher->method) {
        XXH128_hash_t hash = XXH3_128bits(data.data, data.size);
        bytes_put_be64(digest, hash.high64);
        bytes_put_be64(digest + 8, hash.low64);
    } else if (!EVP_DigestInit_ex2(hasher->context, hasher->method, NULL) ||
               !EVP_DigestUpdate(hasher->context, data.data, data.size) ||
               !EVP_DigestFinal_ex(hasher->context, (unsigned char *)digest, NULL)) {
        abort(); /* only for want of memory, and a wrong hash must never be stored */
    }
}

void hasher_close(struct hasher *hasher)
{
    if (!hasher)
        return;
    EVP_MD_CTX_free(hasher->context);
    EVP_MD_free(hasher->method);
    free(hasher);
}

uint64_t digest_quick(struct bytes data, uint64_t seed)
{
    return XXH3_64bits_withSeed(data.data, data.size, seed);
}

void digest_random(void *out, size_t size)
{
    arc4random_buf(out, size);
}

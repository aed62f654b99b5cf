#include "support.h"

#include <openssl/sha.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/digest.h"
#include "base/keyed_hash.h"
#include "base/memory.h"
#include "base/sha256_lanes.h"

enum { MOST_MESSAGES = 40, LONGEST_BYTES = 700, ROUNDS = 3000 };

static void through_the_dispatch(const struct bytes *messages, size_t count, char *digests)
{
    digest_run_many(DIGEST_SHA256, messages, count, digests);
}

/* The first message takes each length in turn, so every way of padding is met in every count. */
static void assert_same_as_openssl(sha256_lanes_fn *hash_many)
{
    char text[2 * LONGEST_BYTES + BUFFER_SLACK_BYTES];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)random_below(&seed, 256);
    for (size_t round = 0; round < ROUNDS; round++) {
        struct bytes messages[MOST_MESSAGES];
        char got[MOST_MESSAGES + 1][SHA256_DIGEST_LENGTH] = {0};
        unsigned char want[SHA256_DIGEST_LENGTH], untouched[SHA256_DIGEST_LENGTH] = {0};
        size_t count = round % (MOST_MESSAGES + 1);
        for (size_t i = 0; i < count; i++)
            messages[i] = (struct bytes){text + random_below(&seed, LONGEST_BYTES),
                                         i ? random_below(&seed, LONGEST_BYTES) : round % LONGEST_BYTES};
        hash_many(messages, count, (char *)got);
        for (size_t i = 0; i < count; i++) {
            SHA256((const unsigned char *)messages[i].data, messages[i].size, want);
            assert_memory_equal(got[i], want, sizeof want);
        }
        assert_memory_equal(got[count], untouched, sizeof untouched);
    }
}

static void every_path_of_this_processor_gives_sha256(void **state)
{
    (void)state;
    digest_start();
    assert_same_as_openssl(through_the_dispatch);
    for (size_t rank = 0; sha256_lanes(rank); rank++)
        assert_same_as_openssl(sha256_lanes(rank));
}

static bool hash_alike(const struct hash_key *key, struct bytes a, struct bytes b)
{
    return keyed_hash(key, a) == keyed_hash(key, b);
}

/* On zeros, which padding could hide and a product could swallow. */
static void the_keyed_hash_sees_every_byte_of_a_message_and_no_other(void **state)
{
    (void)state;
    enum { LONGEST = KEYED_HASH_KEY_BYTES + 20 };
    static char zeros[LONGEST + BUFFER_SLACK_BYTES], marked[sizeof zeros];
    struct hash_key *key = hash_key_new();
    for (size_t size = 0; size <= LONGEST; size = size == 100 ? LONGEST - 40 : size + 1) {
        assert_false(hash_alike(key, (struct bytes){zeros, size}, (struct bytes){zeros, size + 1}));
        for (size_t at = 0; at < size + 20; at += at < 120 || at + 60 > size ? 1 : 37) {
            marked[at] = (char)(1U << at % 8);
            assert_int_equal(hash_alike(key, (struct bytes){zeros, size}, (struct bytes){marked, size}),
                             at >= size);
            marked[at] = 0;
        }
    }
    memcpy(zeros, "0123456789abcdefFEDCBA9876543210", 33);
    memcpy(marked, "FEDCBA98765432100123456789abcdef", 33);
    assert_false(hash_alike(key, bytes_of(zeros), bytes_of(marked)));
    free(key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_path_of_this_processor_gives_sha256),
        cmocka_unit_test(the_keyed_hash_sees_every_byte_of_a_message_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The store against an array, through commits, compactions, drops of uncommitted work and reopening. */
#include "support.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "state/store.h"

enum { KEYS = 3000, ROUNDS = 150 };

/* A key's version, or 0 if it is not there. */
struct model {
    uint64_t versions[KEYS];
    size_t seen;
    uint64_t last_scope;
    struct buffer last_key;
};

static const uint64_t scopes[] = {SCOPE_NONE, 7, UINT64_MAX / 2, SCOPE_RECORDS};

static struct entry make_entry(size_t number, const uint64_t *version, struct buffer *key)
{
    static const char row[40000];
    key->size = 0;
    buffer_format(key, "%zu", number);
    return (struct entry){.at = position_in(scopes[number % COUNT_OF(scopes)], buffer_bytes(key)),
                          .window = {(const char *)version, *version % 5},
                          .fingerprint = {(const char *)version, *version % 7},
                          .hash = {(const char *)version, sizeof *version},
                          .row = {row, *version % 1000 == 0 ? sizeof row : *version % 50},
                          .absent_seq = *version % 3 ? *version : 0,
                          .absent_run = *version % 3};
}

static bool check_entry(void *context, const struct entry *entry, struct error *err)
{
    struct model *model = context;
    size_t number = 0;
    (void)err;
    for (size_t i = 0; i < entry->at.key.size; i++)
        number = number * 10 + (size_t)(entry->at.key.data[i] - '0');
    assert_true(!model->seen++ ||
                position_compare(position_in(model->last_scope, buffer_bytes(&model->last_key)), entry->at) <
                    0);
    struct entry want = make_entry(number, &model->versions[number], &model->last_key);
    assert_true(bytes_equal(entry->hash, want.hash) && bytes_equal(entry->row, want.row));
    assert_true(bytes_equal(entry->window, want.window) && bytes_equal(entry->fingerprint, want.fingerprint));
    assert_int_equal(model->last_scope = entry->at.scope, want.at.scope);
    assert_int_equal(entry->absent_seq, want.absent_seq);
    assert_int_equal(entry->absent_run, want.absent_run);
    return true;
}

/* Reads each scope in two ranges, as the join's threads do. */
static void check_store(struct store *store, const uint64_t *versions, uint64_t split)
{
    static struct model model;
    struct error err;
    struct cursor *cursor;
    size_t count = 0;
    model = (struct model){0};
    memcpy(model.versions, versions, sizeof model.versions);
    assert_ok(store_reference(store)->open(store_reference(store), &cursor, &err), err);
    for (size_t part = 0; part < 2 * COUNT_OF(scopes); part++) {
        bool half = part % 2;
        const struct entry *entry;
        assert_ok(
            cursor->seek(cursor,
                         range_in_scope(scopes[part / 2], half ? split + 1 : 0, half ? UINT64_MAX : split),
                         &err),
            err);
        do
            assert_ok(cursor->next(cursor, &entry, &err), err);
        while (entry && check_entry(&model, entry, &err));
    }
    cursor->close(cursor);
    for (size_t i = 0; i < KEYS; i++)
        count += versions[i] != 0;
    assert_int_equal(model.seen, count);
    buffer_free(&model.last_key);
}

static void change_at_random(struct store *store, uint64_t *versions, uint64_t *seed)
{
    static const uint64_t sizes[] = {1, 1, 2, 3, 5, 10, 10, 20, 50, 3000};
    struct buffer key = {0};
    struct error err;
    uint64_t changes = random_below(seed, 60) ? sizes[random_below(seed, COUNT_OF(sizes))] : 150000;
    while (changes--) {
        size_t number = random_below(seed, KEYS);
        versions[number] = random_below(seed, 4) ? 1 + random_below(seed, 100000) : 0;
        struct entry entry = make_entry(number, &versions[number], &key);
        assert_ok(versions[number] ? store_put(store, &entry, &err) : store_remove(store, entry.at, &err),
                  err);
    }
    buffer_free(&key);
}

static void agrees_with_a_model(void **state)
{
    static uint64_t committed[KEYS], draft[KEYS];
    struct store *store;
    struct error err;
    uint64_t seed = 1, note = 0;
    print_message("seed %d\n", (int)seed);
    assert_ok(store_open(*state, STORE_CACHE, &store, &err), err);
    for (uint64_t round = 1; round <= ROUNDS; round++) {
        change_at_random(store, draft, &seed);
        if (random_below(&seed, 8)) {
            note = round;
            assert_ok(store_commit(store, (struct bytes){(const char *)&note, sizeof note}, &err), err);
            memcpy(committed, draft, sizeof draft);
            /* The first half never compacts, so that commits must bound the sorted runs themselves. */
            assert_ok(round < ROUNDS / 2 || store_compact_if_due(store, &err), err);
        } else {
            store_close(store);
            assert_ok(store_open(*state, STORE_CACHE, &store, &err), err);
            memcpy(draft, committed, sizeof draft);
        }
        assert_true(!note ||
                    bytes_equal(store_note(store), (struct bytes){(const char *)&note, sizeof note}));
        check_store(store, committed, random_below(&seed, UINT64_MAX));
    }
    store_close(store);
}

static void keeps_out_a_second_user(void **state)
{
    struct store *first, *second;
    struct error err;
    assert_ok(store_open(*state, STORE_DURABLE, &first, &err), err);
    assert_false(store_open(*state, STORE_READ, &second, &err));
    assert_error(&err, ERROR_LOCKED, "another process");
    assert_false(store_destroy(*state, &err));
    store_close(first);
    assert_ok(store_destroy(*state, &err) && store_open(*state, STORE_DURABLE, &second, &err), err);
    store_close(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(agrees_with_a_model, scratch_setup, scratch_teardown),
        cmocka_unit_test_setup_teardown(keeps_out_a_second_user, scratch_setup, scratch_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

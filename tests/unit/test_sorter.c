/* Items come back in order whether they stayed in memory, spilled, or overflowed a bin. */
#include "support.h"

#include "base/memory.h"
#include "diff/external_sort.h"
#include "diff/sorter.h"

struct sort_case {
    const char *name;
    uint64_t items;
    uint64_t digests; /* how many different ones */
    uint64_t spread;  /* what they are multiplied by */
    size_t sort_bytes;
    uint64_t park_every;
};

static const struct sort_case cases[] = {
    {"nothing", 0, 1, 1, 16 * MIB, 0},
    {"a few, in memory", 100, UINT64_MAX, 1, 16 * MIB, 0},
    {"spilled", 150000, UINT64_MAX, 1, 16 * MIB, 0},
    {"parked often", 5000, UINT64_MAX, 1, 16 * MIB, 100},
    {"equal digests are told apart by their keys", 3000, 40, 0x9E3779B97F4A7C15, 16 * MIB, 0},
    {"one bin, too large for memory", 150000, 100000, 1, 100 * KIB, 0},
    {"one digest, too large for memory", 20000, 1, 1, 100 * KIB, 7000},
};

static uint64_t fill(const struct sort_case *test, struct bin_set *const *bin_sets, uint64_t *seed)
{
    static char key[8192];
    struct error err;
    uint64_t sum = 0;
    for (uint64_t i = 0; i < test->items; i++) {
        struct bin_set *bin_set = bin_sets[random_below(seed, 2)];
        key[0] = (char)random_below(seed, 256);
        size_t size = random_below(seed, 2000) ? 1 + random_below(seed, 3) : sizeof key;
        struct position at = {SCOPE_NONE, random_below(seed, test->digests) * test->spread, {key, size}};
        assert_ok(bin_set_add(bin_set, ITEM_ROW, at, BYTES("thirty-two bytes, as of SHA-256."),
                              (struct row_ref){.address = i}, &err),
                  err);
        sum += digest_quick(at.key, at.digest + i);
        if (test->park_every && i % test->park_every == 0)
            assert_ok(bin_set_park(bin_set, &err), err);
    }
    return sum;
}

static void check_order(const struct sort_case *test, struct sorter *sorter, uint64_t sum)
{
    struct buffer last = {0};
    struct error err;
    uint64_t count = 0;
    bool promised = false, repeats;
    for (size_t bin = 0; bin < BIN_COUNT; bin += 64) {
        sorter_seek(sorter, bin, bin + 63);
        for (const struct item *item;;) {
            assert_ok(sorter_next(sorter, &item, &repeats, &err), err);
            if (!item)
                break;
            const struct item *before = (const struct item *)last.data;
            if (before && (item_compare(before, item) >= 0 ||
                           promised != !position_compare(item_position(before), item_position(item))))
                fail_msg("%s: item %d is out of order", test->name, (int)count);
            buffer_set(&last, (struct bytes){(const char *)item, item_size(item)});
            promised = repeats;
            sum -= digest_quick(item_position(item).key, item->digest + item->address);
            count++;
        }
    }
    assert_int_equal(count, test->items);
    assert_int_equal(sum, 0);
    buffer_free(&last);
}

static void sorts(void **state)
{
    for (uint64_t i = 0; i < COUNT_OF(cases); i++) {
        static struct bin_set first, second;
        struct bin_set *bin_sets[] = {&first, &second};
        uint64_t seed = i;
        print_message("%s, seed %d\n", cases[i].name, (int)seed);
        bin_set_init(&first, *state, 0);
        bin_set_init(&second, *state, 0);
        uint64_t sum = fill(&cases[i], bin_sets, &seed);
        assert_true(cases[i].items < 100000 || first.run_count > 0);
        struct sorter *sorter = sorter_new(bin_sets, 2, *state, cases[i].sort_bytes);
        check_order(&cases[i], sorter, sum);
        sorter_free(sorter);
        bin_set_free(&first);
        bin_set_free(&second);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(sorts, scratch_setup, scratch_teardown)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

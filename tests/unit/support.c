#include "support.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

void assert_bytes(struct bytes got, const char *want)
{
    if (!bytes_equal(got, bytes_of(want)))
        fail_msg("got %.*s, want %s", BYTES_ARGS(got), want);
}

void assert_error(const struct error *err, enum error_kind kind, const char *words)
{
    if (err->kind != kind || (!strstr(err->message, words) && !strstr(err->hint, words)))
        fail_msg("got kind %d, \"%s\" (%s); want kind %d, \"%s\"", err->kind, err->message, err->hint, kind,
                 words);
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    uint64_t mixed = *state += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return (mixed ^ mixed >> 31) % bound;
}

int scratch_setup(void **state)
{
    *state = memory_format("%s/snapcdc-test-XXXXXX", file_scratch_directory());
    return mkdtemp(*state) ? 0 : -1;
}

int scratch_teardown(void **state)
{
    file_remove_tree(*state);
    free(*state);
    return 0;
}

/* cmocka with the headers it needs, and helpers that every unit test may use. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bytes.h"
#include "base/error.h"

/* Fails the test with the error's message. */
#define assert_ok(call, err)                                                                                 \
    do {                                                                                                     \
        if (!(call))                                                                                         \
            fail_msg("%s: %s", #call, (err).message);                                                        \
    } while (0)

void assert_bytes(struct bytes got, const char *want);

/* `words` must stand in the message or the hint. */
void assert_error(const struct error *err, enum error_kind kind, const char *words);

/* A seeded generator (SplitMix64): a number below `bound`. */
uint64_t random_below(uint64_t *state, uint64_t bound);

/* cmocka fixtures: *state is the path of a new, empty directory. */
int scratch_setup(void **state);
int scratch_teardown(void **state);

/* A polled shard on a log in memory. docs/guarantee.md describes it.
 *
 * `test_polled_simulation FIRST COUNT` runs the random faults on those seeds. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "sim/polled.h"
#include "support.h"

static uint64_t first_seed = 1, seed_count = 50;

static void run(const struct sim_trial *trial, const char *dir, struct sim_totals *totals)
{
    struct error err;
    if (!sim_run_polled(trial, dir, totals, &err))
        fail_msg("seed %" PRIu64 ", crash at %" PRIu64 ": %s", trial->seed, trial->crash_at, err.message);
}

static void random_faults_lose_double_and_invent_nothing(void **state)
{
    struct sim_totals totals = {0};
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++)
        run(&(struct sim_trial){.seed = seed}, *state, &totals);

    const struct sim_coverage *seen = &totals.coverage;
    const uint64_t reached[] = {totals.crashes, totals.lost_disks, totals.zombies,
                                seen->events,   seen->applied,     seen->held,
                                seen->approved, seen->rejected,    seen->abandoned};
    for (size_t i = 0; i < COUNT_OF(reached); i++)
        assert_true(reached[i] > 0 || seed_count < 50);
}

/* The first few polls have every kind of call. */
static void a_crash_at_every_step_changes_nothing(void **state)
{
    enum { CALLS = 60 };
    struct sim_totals totals = {0};
    for (uint64_t call = 1; call <= CALLS; call++)
        run(&(struct sim_trial){.seed = 3, .crash_at = call, .lose_disk = call % 3 == 0}, *state, &totals);
    assert_int_equal(totals.crashes, CALLS);
    assert_true(totals.coverage.abandoned > 0);
}

static void planted_flaws_are_caught(void **state)
{
    static const enum sim_flaw flaws[] = {SIM_STATE_FIRST, SIM_EVENTS_FIRST, SIM_NO_FENCE};
    for (size_t i = 0; i < COUNT_OF(flaws); i++) {
        struct sim_trial trial = {.seed = 1, .flaw = flaws[i]};
        struct sim_totals totals = {0};
        struct error err;
        while (sim_run_polled(&trial, *state, &totals, &err) || err.kind != ERROR_DIFFERENT)
            if (++trial.seed > 2000)
                fail_msg("flaw %d went unnoticed", flaws[i]);
        print_message("flaw %d: seed %" PRIu64 ": %s\n", flaws[i], trial.seed, err.message);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(random_faults_lose_double_and_invent_nothing, scratch_setup,
                                        scratch_teardown),
        cmocka_unit_test_setup_teardown(a_crash_at_every_step_changes_nothing, scratch_setup,
                                        scratch_teardown),
        cmocka_unit_test_setup_teardown(planted_flaws_are_caught, scratch_setup, scratch_teardown),
    };
    if (argc >= 3) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = strtoull(argv[2], NULL, 10);
        cmocka_set_test_filter("random_*");
    }
    log_configure(seed_count == 1 ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR, LOG_PLAIN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The boundary and the engine on a log in memory, against a model. docs/guarantee.md describes it.
 *
 * `test_simulation FIRST COUNT` runs only the random histories, on those seeds. With a third
 * argument of 'a_crash*' it crashes each of them at every step. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "sim/simulation.h"
#include "support.h"

static uint64_t first_seed = 1, seed_count = 300, swept_count = 1;

static bool run(const struct sim_trial *trial, const char *dir, struct sim_totals *totals)
{
    struct error err;
    if (sim_run(trial, dir, totals, &err))
        return true;
    print_error("seed %" PRIu64 ", crash at %" PRIu64 ": %s\n", trial->seed, trial->crash_at, err.message);
    return false;
}

static void random_faults_lose_double_and_invent_nothing(void **state)
{
    struct sim_totals totals = {0};
    uint64_t failures = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++)
        failures += !run(&(struct sim_trial){.seed = seed}, *state, &totals);
    assert_int_equal(failures, 0);

    const struct sim_coverage *seen = &totals.coverage;
    const struct {
        const char *name;
        uint64_t count;
    } figures[] = {
        {"crashes", totals.crashes},
        {"lost disks", totals.lost_disks},
        {"zombies", totals.zombies},
        {"events", seen->events},
        {"applied", seen->applied},
        {"held", seen->held},
        {"approved", seen->approved},
        {"rejected", seen->rejected},
        {"skipped", seen->skipped},
        {"incomplete", seen->incomplete},
        {"half published", seen->abandoned},
        {"resets", seen->resets},
        {"applied to some scopes", seen->scoped},
        {"divided between outcomes", seen->divided},
        {"keys outside a window", seen->aged_out},
        {"remade topics", totals.remade_topics},
        {"widened topics", totals.widened_topics},
        {"lost change topics", totals.lost_outputs},
    };
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++) {
        print_message("%s: %" PRIu64 "\n", figures[i].name, figures[i].count);
        assert_true(figures[i].count > 0 || seed_count < 300);
    }
}

static void a_crash_at_every_step_changes_nothing(void **state)
{
    for (uint64_t seed = first_seed; seed < first_seed + swept_count; seed++) {
        struct sim_totals whole = {0}, totals = {0};
        assert_true(run(&(struct sim_trial){.seed = seed, .crash_at = UINT64_MAX}, *state, &whole));
        for (uint64_t call = 1; call <= whole.calls; call++)
            assert_true(run(&(struct sim_trial){.seed = seed, .crash_at = call, .lose_disk = call % 3 == 0},
                            *state, &totals));
        print_message("seed %" PRIu64 ": %" PRIu64 " crashes\n", seed, totals.crashes);
        assert_int_equal(totals.crashes, whole.calls);
    }
}

static void planted_flaws_are_caught(void **state)
{
    static const char *const names[SIM_FLAW_COUNT] = {
        [SIM_STATE_FIRST] = "storing before publishing",
        [SIM_EVENTS_FIRST] = "publishing before storing",
        [SIM_NO_FENCE] = "no fencing",
        [SIM_NO_CURSOR] = "resuming with no cursor",
        [SIM_NO_RECALL] = "forgetting what was decided",
        [SIM_STALE_ENDS] = "judging on stale ends",
        [SIM_FORGETS_LOSS] = "forgetting a lost change topic",
    };
    for (enum sim_flaw flaw = SIM_SOUND + 1; flaw < SIM_FLAW_COUNT; flaw++) {
        struct sim_trial trial = {.seed = 1, .flaw = flaw};
        struct sim_totals totals = {0};
        struct error err;
        while (sim_run(&trial, *state, &totals, &err) || err.kind != ERROR_DIFFERENT)
            if (++trial.seed > 2000)
                fail_msg("%s went unnoticed", names[flaw]);
        print_message("%s: seed %" PRIu64 ": %s\n", names[flaw], trial.seed, err.message);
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
        seed_count = swept_count = strtoull(argv[2], NULL, 10);
        cmocka_set_test_filter(argc > 3 ? argv[3] : "random_*");
    }
    log_configure(seed_count == 1 ? LOG_LEVEL_INFO : LOG_LEVEL_ERROR, LOG_PLAIN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "support.h"

#include <time.h>

#include "base/memory.h"
#include "stream/schedule.h"

static int64_t utc_ms(const char *text)
{
    struct tm parts = {0};
    assert_non_null(strptime(text, "%Y-%m-%d %H:%M", &parts));
    return 1000 * (int64_t)timegm(&parts);
}

static void finds_the_next_time(void **state)
{
    (void)state;
    static const struct {
        const char *behaviour, *cron, *zone, *after, *next; /* the times are in UTC */
    } cases[] = {
        {"strictly after", "* * * * *", NULL, "2026-03-01 10:00", "2026-03-01 10:01"},
        {"a step", "*/20 * * * *", NULL, "2026-03-01 10:40", "2026-03-01 11:00"},
        {"a step from a value", "5/20 * * * *", NULL, "2026-03-01 10:26", "2026-03-01 10:45"},
        {"a list of ranges", "0 1-2,20-23/2 * * *", NULL, "2026-03-01 20:00", "2026-03-01 22:00"},
        {"names", " 30  2 * Jan,JUL mon-fri ", NULL, "2026-01-30 02:30", "2026-07-01 02:30"},
        {"7 is Sunday", "0 0 * * 7", NULL, "2026-03-02 00:00", "2026-03-08 00:00"},
        {"a range may end on Sunday", "0 0 * * sat-sun", NULL, "2026-03-07 00:00", "2026-03-08 00:00"},
        {"either day field", "0 0 13 * fri", NULL, "2026-04-10 00:00", "2026-04-13 00:00"},
        {"both, if one has a star", "0 0 */2 * fri", NULL, "2026-04-03 00:00", "2026-04-17 00:00"},
        {"a leap day", "0 0 29 2 *", NULL, "2026-03-01 00:00", "2028-02-29 00:00"},
        {"a macro", "@monthly", NULL, "2026-12-15 00:00", "2027-01-01 00:00"},
        {"a zone's day begins earlier", "0 9 * * mon", "Pacific/Auckland", "2026-03-01 00:00",
         "2026-03-01 20:00"},
        {"or later", "0 22 * * sun", "America/Denver", "2026-03-02 01:00", "2026-03-02 05:00"},
        {"a skipped time comes late", "30 2 * * *", "Europe/Berlin", "2026-03-28 01:30", "2026-03-29 01:30"},
        {"a repeated time comes once", "30 2 * * *", "Europe/Berlin", "2026-10-25 00:30", "2026-10-26 01:30"},
        {"an hourly one comes twice", "30 * * * *", "Europe/Berlin", "2026-10-25 00:30", "2026-10-25 01:30"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct time_zone *zone = cases[i].zone ? time_zone_open(cases[i].zone) : NULL;
        struct error err = {0};
        struct cron cron;
        assert_true(zone || !cases[i].zone);
        assert_ok(cron_parse(cases[i].cron, &cron, &err), err);
        if (cron_next_ms(&cron, zone, utc_ms(cases[i].after)) != utc_ms(cases[i].next))
            fail_msg("%s", cases[i].behaviour);
        time_zone_close(zone);
    }
}

static void names_what_is_wrong(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "it has 0 fields, and needs five"},
        {"0 0 3 * * *", "it has 6 fields, and needs five"},
        {"@reboot", "it has 1 field, and needs five"},
        {"60 * * * *", "'60' is no minute"},
        {"99999999999999999999 * * * *", "'99999999999999999999' is no minute"},
        {"*/0 * * * *", "'*/0' is no minute"},
        {"*/90 * * * *", "'*/90' is no minute"},
        {"1, * * * *", "'1,' is no minute"},
        {"0 22-2 * * *", "'22-2' is no hour"},
        {"0 0 0 * *", "'0' is no day of the month"},
        {"0 0 * * monday", "'monday' is no day of the week"},
        {"0 0 30 feb *", "none of its months has that day"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = {0};
        struct cron cron;
        assert_false(cron_parse(cases[i][0], &cron, &err));
        assert_string_equal(err.message, cases[i][1]);
    }
}

static void makes_up_for_missed_polls_once(void **state)
{
    (void)state;
    const struct schedule every = {.every_ms = 60000};
    struct schedule daily = {0};
    struct error err = {0};
    int64_t now_ms = utc_ms("2026-03-10 12:00");

    assert_ok(cron_parse("0 3 * * *", &daily.cron, &err), err);
    assert_int_equal(schedule_due_ms(&daily, utc_ms("2026-03-01 03:00"), now_ms), utc_ms("2026-03-02 03:00"));
    assert_int_equal(schedule_due_ms(&daily, now_ms, now_ms), utc_ms("2026-03-11 03:00"));
    assert_int_equal(schedule_due_ms(&daily, schedule_start_ms(&daily, now_ms), now_ms),
                     utc_ms("2026-03-11 03:00"));
    assert_int_equal(schedule_due_ms(&every, schedule_start_ms(&every, now_ms), now_ms), now_ms);
    assert_int_equal(schedule_due_ms(&every, now_ms - 1000, now_ms), now_ms + 59000);
    assert_int_equal(schedule_due_ms(&every, utc_ms("2030-01-01 00:00"), now_ms), now_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_next_time),
        cmocka_unit_test(names_what_is_wrong),
        cmocka_unit_test(makes_up_for_missed_polls_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Cron expressions of five fields: minute, hour, day of the month, month and day of the week.
 *
 * They are read as Vixie cron reads them, with lists, ranges, steps, names and macros such as @daily. Debian
 * has no C library for this. */
#pragma once

#include "base/error.h"
#include "base/time_zone.h"

struct cron {
    uint64_t minutes, hours, days, months, weekdays; /* a bit for each value; Sunday is 0 */
    bool either_day; /* both day fields are restricted, and so a day need match only one */
};

/* ERROR_USAGE if it is malformed, or names no date that exists. */
bool cron_parse(const char *text, struct cron *out, struct error *err);

/* The first time after `after_ms`, in milliseconds since 1970. With no zone the fields are in UTC.
 *
 * A time that the clocks skip comes as much later as they jumped. One that they show twice comes once,
 * unless the expression is for every hour. */
int64_t cron_next_ms(const struct cron *cron, const struct time_zone *zone, int64_t after_ms);

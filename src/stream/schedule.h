/* When a polled stream is read. Times are milliseconds since 1970. */
#pragma once

#include "stream/cron.h"

struct schedule {
    int64_t every_ms; /* or 0, for `cron` */
    struct cron cron;
    struct time_zone *zone; /* of `cron`, or NULL for UTC; whoever fills the struct closes it */
};

/* When the next poll is due, if the last one began at `last_ms`. However many were missed since, the result
 * is one time in the past, so they are made up by one poll. */
int64_t schedule_due_ms(const struct schedule *schedule, int64_t last_ms, int64_t now_ms);

/* What stands for `last_ms` in a stream that has never been polled, and has existed since `since_ms`. With
 * an interval it is due at once, and with `cron` at the first time that matches. */
static inline int64_t schedule_start_ms(const struct schedule *schedule, int64_t since_ms)
{
    return schedule->every_ms ? 0 : since_ms;
}

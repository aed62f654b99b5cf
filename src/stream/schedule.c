#include "stream/schedule.h"

enum { CLOCK_SKEW_MS = 60000 }; /* between workers */

int64_t schedule_due_ms(const struct schedule *schedule, int64_t last_ms, int64_t now_ms)
{
    /* A clock that was far ahead must not put off the polls that follow. */
    if (!last_ms || last_ms > now_ms + CLOCK_SKEW_MS)
        return now_ms;
    if (!schedule->every_ms)
        return cron_next_ms(&schedule->cron, schedule->zone, last_ms);
    return schedule->every_ms > INT64_MAX - last_ms ? INT64_MAX : last_ms + schedule->every_ms;
}

#include "worker/watchdog.h"

#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/stop.h"

enum { GRACE_MS = 7500, LOOK_EVERY_MS = 500 };

static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    int64_t end_ms = INT64_MAX;
    for (int64_t now_ms; (now_ms = clock_steady_ms()) < end_ms;) {
        if (stop_requested() && end_ms == INT64_MAX)
            end_ms = now_ms + GRACE_MS;
        int64_t next_ms = now_ms + LOOK_EVERY_MS;
        struct timespec when = {next_ms / 1000, next_ms % 1000 * 1000000};
        if (sem_clockwait(&watchdog->stopped, CLOCK_MONOTONIC, &when) == 0)
            return NULL;
    }
    log_warning("stopped without waiting any longer; the next run goes on from the last commit");
    _exit(stop_end_process());
}

void watchdog_start(struct watchdog *watchdog)
{
    sem_init(&watchdog->stopped, 0, 0);
    watchdog->started = pthread_create(&watchdog->thread, NULL, watch, watchdog) == 0;
}

void watchdog_stop(struct watchdog *watchdog)
{
    sem_post(&watchdog->stopped);
    if (watchdog->started)
        pthread_join(watchdog->thread, NULL);
    sem_destroy(&watchdog->stopped);
}

#include "stream/poll.h"

#include <time.h>

#include "base/digest.h"
#include "base/log.h"
#include "base/memory.h"

char *poll_snapshot_id(int64_t now_ms)
{
    time_t seconds = now_ms / 1000;
    struct tm parts;
    char stamp[32];
    uint32_t noise;
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
    digest_random(&noise, sizeof noise);
    return memory_format("%s.%03dZ-%06x", stamp, (int)(now_ms % 1000), noise >> 8);
}

void poll_log_wait(const char *stream, int64_t due_ms, int64_t now_ms)
{
    time_t seconds = due_ms / 1000;
    struct tm parts;
    char stamp[48];
    if (due_ms > now_ms && gmtime_r(&seconds, &parts) && strftime(stamp, sizeof stamp, "%FT%TZ", &parts))
        log_info("%s: the next poll is at %s", stream, stamp);
}

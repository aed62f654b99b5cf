#include "worker/backoff.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

enum { QUIET_MS = 60000 };

struct pauses {
    int64_t first_ms, longest_ms;
};

static struct pauses pauses_for(enum error_kind kind)
{
    switch (kind) {
    case ERROR_RETRY:
        return (struct pauses){50, 5000};
    case ERROR_LOCKED:
        return (struct pauses){250, 5000};
    case ERROR_FENCED: /* long enough for a heartbeat to tell that the shard has moved */
        return (struct pauses){3000, 60000};
    case ERROR_STATE: /* finding out again takes a whole rebuild */
        return (struct pauses){300000, 300000};
    default:
        return (struct pauses){1000, 15000};
    }
}

void backoff_note(struct backoff *backoff, const struct error *error, int64_t since_ms)
{
    if (backoff->error.kind == ERROR_NONE)
        backoff->since_ms = since_ms;
    if (error->kind != backoff->error.kind)
        backoff->quiet_until_ms = 0;
    struct pauses pauses = pauses_for(error->kind);
    backoff->pause_ms = MIN_OF(MAX_OF(backoff->pause_ms * 2, pauses.first_ms), pauses.longest_ms);
    backoff->error = *error;
}

void backoff_log(struct backoff *backoff)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms < backoff->quiet_until_ms) {
        log_failure(LOG_LEVEL_DEBUG, &backoff->error);
        return;
    }
    backoff->quiet_until_ms = now_ms + QUIET_MS;
    if (backoff_is_transient(backoff))
        log_warning("%s; trying again", backoff->error.message);
    else
        log_failure(LOG_LEVEL_ERROR, &backoff->error);
}

bool backoff_is_transient(const struct backoff *backoff)
{
    return backoff->error.kind == ERROR_RETRY || backoff->error.kind == ERROR_FENCED;
}

bool backoff_needs_operator(const struct backoff *backoff)
{
    return backoff->error.kind == ERROR_USAGE || backoff->error.kind == ERROR_STATE;
}

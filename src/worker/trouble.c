#include "worker/trouble.h"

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

void trouble_note(struct trouble *trouble, const struct error *error, int64_t since_ms)
{
    if (trouble->error.kind == ERROR_NONE)
        trouble->since_ms = since_ms;
    if (error->kind != trouble->error.kind)
        trouble->quiet_until_ms = 0;
    struct pauses pauses = pauses_for(error->kind);
    trouble->pause_ms = MIN_OF(MAX_OF(trouble->pause_ms * 2, pauses.first_ms), pauses.longest_ms);
    trouble->error = *error;
}

void trouble_log(struct trouble *trouble)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms < trouble->quiet_until_ms) {
        log_failure(LOG_LEVEL_DEBUG, &trouble->error);
        return;
    }
    trouble->quiet_until_ms = now_ms + QUIET_MS;
    if (trouble_passes(trouble))
        log_warning("%s; trying again", trouble->error.message);
    else
        log_failure(LOG_LEVEL_ERROR, &trouble->error);
}

bool trouble_passes(const struct trouble *trouble)
{
    return trouble->error.kind == ERROR_RETRY || trouble->error.kind == ERROR_FENCED;
}

bool trouble_needs_person(const struct trouble *trouble)
{
    return trouble->error.kind == ERROR_USAGE || trouble->error.kind == ERROR_STATE;
}

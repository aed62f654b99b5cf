/* A run of failures of one thing: how long to wait before the next try, and a log without floods. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A zeroed struct is no trouble. */
struct trouble {
    struct error error; /* the latest */
    int64_t since_ms;
    int64_t pause_ms;
    int64_t quiet_until_ms;
};

/* Notes a failure of work that was last seen moving at `since_ms`, and sets pause_ms. */
void trouble_note(struct trouble *trouble, const struct error *error, int64_t since_ms);

/* Logs the latest failure, unless one of its kind was logged in the last minute. */
void trouble_log(struct trouble *trouble);

/* Whether it is an outage or a takeover, which passes by itself. */
bool trouble_passes(const struct trouble *trouble);

/* Whether trying again is pointless until someone changes the settings or the state. */
bool trouble_needs_person(const struct trouble *trouble);

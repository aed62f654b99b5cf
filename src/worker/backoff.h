/* A run of failures of one thing: how long to wait before the next try, and a log without floods. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A zeroed struct means no failure. */
struct backoff {
    struct error error; /* the latest */
    int64_t since_ms;
    int64_t pause_ms;
    int64_t quiet_until_ms;
};

/* Notes a failure of work that was last seen moving at `since_ms`, and sets pause_ms. */
void backoff_note(struct backoff *backoff, const struct error *error, int64_t since_ms);

/* Logs the latest failure, unless one of its kind was logged in the last minute. */
void backoff_log(struct backoff *backoff);

/* Whether it is an outage or a takeover, which passes by itself. */
bool backoff_is_transient(const struct backoff *backoff);

/* Whether trying again is pointless until someone changes the settings or the state. */
bool backoff_needs_operator(const struct backoff *backoff);

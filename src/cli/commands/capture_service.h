/* `capture` with a schedule, and what it shares with a single run. */
#pragma once

#include "capture/capture.h"
#include "cli/options/options.h"

/* How a poll differs from a single run. A zeroed struct is a single run. */
struct capture_mode {
    struct capture_listener listener;
    size_t sharers; /* of --memory, if more than 1 */
    bool is_service;
};

/* One snapshot of the invocation's one stream. */
typedef bool capture_function(const struct invocation *invocation, const struct capture_mode *mode,
                              struct error *err);

/* Calls `capture` for each poll until a stop. `known` is as in struct table_request. */
bool capture_service_run(const struct invocation *invocation, const struct strings *known,
                         capture_function *capture, struct error *err);

/* The request to stop, from SIGTERM, SIGINT or SIGHUP. Long loops check it for each batch. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum { STOP_CHECK_MS = 50 }; /* the longest that a wait goes without looking */

/* Catches those signals, which then interrupt blocking calls with EINTR. A second signal
 * ends the process at once. A closed pipe or a file size limit becomes a failed write. */
void stop_install(void);

/* The signal that asked, or 0. */
int stop_requested(void);

/* Fails with ERROR_STOPPED once a stop is requested, or as a condition of the calling thread does. */
bool stop_check(struct error *err);

/* Another reason to end any wait or long loop, such as a deadline. It holds for one thread, and for those
 * that threads_run() starts from it, so check() must be safe on any thread. */
struct stop_condition {
    bool (*check)(const struct stop_condition *condition, struct error *err);
    void *context;
    const struct stop_condition *outer; /* checked too: set it to stop_condition(), and restore it after */
};

/* The calling thread's, or NULL. */
const struct stop_condition *stop_condition(void);
void stop_set_condition(const struct stop_condition *condition);

/* For a command that follows a topic or a schedule, and so has no end but a stop. */
void stop_declare_service(void);

/* For a service with settings to read again: SIGHUP no longer stops it, even under nohup. */
void stop_accept_reloads(void);

/* Whether SIGHUP has come since the last call. */
bool stop_take_reload(void);

/* Whether this is a service that SIGTERM asked to stop. Any other stop cuts work short. */
bool stop_is_normal_end(void);

/* For after a stop request and the cleaning up. Returns 0 for a normal end, and otherwise ends the process by
 * the signal. Process 1 of a container cannot end so, and is given the status that a shell would show. */
int stop_end_process(void);

/* Sleeps, and fails as soon as stop_check() would. */
bool stop_sleep(int64_t duration_ms, struct error *err);

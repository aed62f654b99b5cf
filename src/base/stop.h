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

/* Fails with ERROR_STOPPED once a stop is requested. */
bool stop_check(struct error *err);

/* For a command that follows a topic or a schedule, and so has no end but a stop. */
void stop_declare_service(void);

/* Whether this is a service that SIGTERM asked to stop. Any other stop cuts work short. */
bool stop_is_normal_end(void);

/* For after a stop request and the cleaning up. Returns 0 for a normal end, and otherwise ends the process by
 * the signal. Process 1 of a container cannot end so, and is given the status that a shell would show. */
int stop_end_process(void);

/* Sleeps, and fails as soon as stop_check() would. */
bool stop_sleep(int64_t duration_ms, struct error *err);

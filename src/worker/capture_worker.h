/* `capture` as a service: it polls each stream on its schedule, with no broker and no group.
 *
 * A stream's state is locked only during a poll, so `approve` and `reset` work in between. */
#pragma once

#include "capture/capture.h"
#include "ops/server.h"
#include "stream/poll.h"
#include "worker/discovery_task.h"

/* It only borrows. */
struct capture_job {
    const char *name;
    const char *dir;         /* of its state */
    const char *report_file; /* or NULL */
    const struct poll_options *poll;

    /* One whole run of `capture`. It is not called for a stream that is unusable. */
    bool (*run)(const struct capture_job *job, struct capture_listener listener, struct error *err);
};

struct capture_worker_options {
    size_t threads; /* and so the most polls at a time */
    bool writes_standard_output;
    struct server *server; /* or NULL */

    /* take_job() is called on the worker's own thread, with the discovery's context. It gives the first jobs,
     * then each change that a search or a reload has found, and is false when there is none. *stopped names a
     * job to stop first, and *job is one to start in place of any of its name; either may be NULL. */
    struct discovery discovery;
    bool (*take_job)(void *context, const char **stopped, const struct capture_job **job);
};

/* Ends with ERROR_STOPPED. It fails if the first poll of every stream finds its settings or its state wrong,
 * or if nothing reads its standard output any more. */
bool capture_worker_run(const struct capture_worker_options *options, struct error *err);

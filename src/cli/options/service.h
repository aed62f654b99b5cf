/* From options to a worker's, for `run` and the commands that share its settings. */
#pragma once

#include "cli/options/options.h"
#include "worker/worker.h"

struct service {
    struct worker_options worker;
    struct service_stream *extras; /* by stream */
    char *scratch_dir;             /* or NULL */
};

/* Checks every stream's settings, with no I/O and no need of brokers. The invocation outlives
 * *out, which the caller closes, even on failure. */
bool service_open(const struct invocation *invocation, enum shard_mode mode, struct service *out,
                  struct error *err);

/* Runs the worker. In the read-only modes it prints the events. */
bool service_run(const struct invocation *invocation, struct service *service, struct error *err);
void service_close(struct service *service);

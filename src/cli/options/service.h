/* From options to a worker's, for `run` and the commands that share its settings. */
#pragma once

#include "cli/options/stream_finder.h"
#include "worker/worker.h"

struct service {
    struct worker_options worker;
    const struct options **options; /* of each of the worker's streams */
    const struct invocation *invocation;
    struct stream_finder *finder;
    struct strings known_tables; /* that were polled before, but that the first search did not find */
    bool has_listed_known;
    char *scratch_dir; /* for streams with no --state; or NULL */
};

/* Checks every stream's settings, with no need of brokers. It asks a database for its tables and their keys.
 * The invocation outlives *out, which must not move, and which the caller closes even on failure. */
bool service_open(const struct invocation *invocation, enum shard_mode mode, struct service *out,
                  struct error *err);

/* Runs the worker. In the read-only modes it prints the events. */
bool service_run(struct service *service, struct error *err);
void service_close(struct service *service);

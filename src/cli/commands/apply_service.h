/* `apply` on topics. Each stream has a thread, so that one's failure or wait holds up no other. The calling
 * thread serves --http, and reads the settings again on SIGHUP. */
#pragma once

#include "apply/stats.h"
#include "cli/options/options.h"
#include "kafka/cluster.h"

/* One stream's work. It only borrows. */
struct apply_job {
    const struct options *options;
    const struct strings *files; /* NULL for a topic */
    size_t memory_bytes;
    struct cluster *cluster;   /* for a topic */
    struct apply_stats *stats; /* or NULL */
};

struct apply_work {
    bool (*run)(const struct apply_job *job, struct error *err);
    bool (*check)(const struct options *options, struct error *err); /* without connecting */
};

/* Ends when every stream has ended, and fails if any did. */
bool apply_service_run(const struct invocation *invocation, struct apply_work work, struct error *err);

/* Keeps the app's failure notices in step with what this worker's shards are doing.
 *
 * Every function accepts NULL and does nothing. Those that only take note are safe on any thread. */
#pragma once

#include "kafka/cluster.h"

struct failure_reporter;

/* The cluster and the name outlive it. */
struct failure_reporter *failure_reporter_new(struct cluster *cluster, const char *app, bool create_topics);
void failure_reporter_free(struct failure_reporter *reporter);

/* A shard has failed or, with NULL, is working. */
void failure_reporter_note(struct failure_reporter *reporter, const char *stream, int32_t shard,
                           const struct error *failure);

/* The shard is no longer this worker's to speak for. Its notice stays. */
void failure_reporter_release(struct failure_reporter *reporter, const char *stream, int32_t shard);

/* The same for all of a stream's shards. */
void failure_reporter_forget(struct failure_reporter *reporter, const char *stream);

/* Call it often, on one thread. It writes news at once, and now and then withdraws a notice that another
 * process left for a shard that works here, or renews one that retention has removed. */
void failure_reporter_sync(struct failure_reporter *reporter);

/* Before the worker ends: writes any news, unless a signal is stopping it. */
void failure_reporter_flush(struct failure_reporter *reporter);

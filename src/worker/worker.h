/* The service: it finds out which shards are this process's, and steps them until it is stopped.
 *
 *   worker.c         the calling thread: creates state topics and follows the group
 *   pool.c           a few threads, which step tasks when they are due
 *   shard_task.c     a shard as a task, and what follows a failure
 *   discovery_task.c looks for new tables, and reads the settings again
 *   failure_reporter.c tells `status` which shards have failed
 *   offset_watch.c   wakes shards when their input or the commands grow
 *
 * Only a shard that is being stepped holds a consumer or much memory, so idle ones cost little. */
#pragma once

#include "kafka/topics.h"
#include "ops/server.h"
#include "shard/shard.h"
#include "worker/discovery_task.h"

struct worker_stream {
    const char *topic; /* of its input; or NULL, if it has `poll` */
    const struct poll_options *poll;
    const char *state_dir;    /* shared: each shard takes a folder in it; or NULL for the scratch folder */
    struct pipeline pipeline; /* each shard sets the workspace's folder and memory in a copy */
    struct boundary_options boundary;
    bool create_topics;
    int32_t partitions;       /* of an output topic that is created; -1 for the broker's setting */
    struct shard_hooks hooks; /* report and preview, from any thread */
};

/* The struct only borrows. */
struct worker_options {
    struct cluster *cluster;
    const char *app;
    const struct worker_stream **streams;
    size_t stream_count;
    enum shard_mode mode;
    bool once;          /* take every shard by fencing, and end with the input */
    int64_t timeout_ms; /* with `once`: how long an outage is waited out */
    size_t memory_bytes;
    size_t source_connections;
    bool has_tables;         /* --tables chose the streams, so their number is not fixed */
    const char *scratch_dir; /* needed if a stream has no `state_dir`, and in the read-only modes */
    struct server *server;   /* or NULL */

    /* For a service whose streams can change; otherwise zeroed. take_stream() is called on the worker's own
     * thread, with the discovery's context, and gives each change that a search or a reload has found. It is
     * false when there is none. *stopped names a stream to stop first, and *stream is one to start in place
     * of any of its name; either may be NULL. */
    struct discovery discovery;
    bool (*take_stream)(void *context, const char **stopped, const struct worker_stream **stream);
};

/* With `once` it gives the worst outcome of any shard. Otherwise it ends with ERROR_STOPPED, or
 * fails when it is refused at the start or when every stream needs an operator to go on, unless it has had a
 * SIGHUP. */
bool worker_run(const struct worker_options *options, struct error *err);

/* ERROR_USAGE if the stream's input is compacted, unless each of its records is a whole snapshot. */
bool worker_check_input(const struct worker_stream *stream, const struct topic_info *info, struct error *err);

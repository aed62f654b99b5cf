/* One shard as a task, be its input a topic or a poll, and whether or not the worker owns it just now. */
#pragma once

#include "worker/failure_reporter.h"
#include "worker/offset_watch.h"
#include "worker/worker.h"

/* What a worker gives all its shards. It outlives them. */
struct shard_resources {
    const struct worker_options *worker;
    struct offset_watch *watch;        /* NULL in the read-only modes */
    struct failure_reporter *failures; /* likewise */
    size_t client_bytes;               /* for the queue of each producer, and of each thread's consumer */
    size_t workspace_bytes;
    atomic_bool closes_idle_polls; /* there are too many streams for each to keep a producer */
};

/* The folder in which each of a stream's shards has one. */
const char *shard_task_root(const struct worker_options *worker, const struct worker_stream *stream);

/* `state_topic` is borrowed. */
struct task *shard_task_new(const struct shard_resources *resources, const struct worker_stream *stream,
                            const char *state_topic, int32_t number);

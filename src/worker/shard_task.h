/* One shard as a task, whether or not the worker owns it just now. */
#pragma once

#include "worker/offset_watch.h"
#include "worker/worker.h"

/* What a worker gives all its shards. It outlives them. */
struct shard_resources {
    const struct worker_options *worker;
    struct offset_watch *watch; /* NULL in the read-only modes */
    size_t client_bytes;        /* for the queue of each producer, and of each thread's consumer */
};

/* `state_topic` is borrowed. */
struct task *shard_task_new(const struct shard_resources *resources, const struct worker_stream *stream,
                            const char *state_topic, int32_t number);

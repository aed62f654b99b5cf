/* One shard's place in this worker, whether or not the worker owns it just now. */
#pragma once

#include <stdatomic.h>

#include "kafka/kafka_log.h"
#include "worker/backoff.h"
#include "worker/worker.h"

/* What a runner brings to a turn. */
struct thread_context {
    struct consumer *consumer; /* opened by the first turn */
    size_t consumer_bytes;
    _Atomic int64_t alive_ms; /* when the runner last showed that it is not stuck */
};

/* For the runner that holds it, but for `owned`. */
struct shard_task {
    const struct worker_options *worker;
    const struct worker_stream *stream;
    int32_t number;
    size_t producer_bytes;
    char *name; /* for the log */
    atomic_bool owned;

    char *state_dir;
    struct kafka_log *kafka_log;
    struct shard *shard; /* NULL until the first turn, and after shard_task_leave() */
    struct series *series;
    struct thread_context *thread_context;
    uint64_t counted_events[OP_COUNT];
    bool running; /* the next step will not fence */
    bool busy;
    bool has_news;          /* the input or the commands have grown since the last turn */
    struct backoff backoff; /* once finished, its outcome */
    bool finished;
};

struct shard_task *shard_task_new(const struct worker_options *worker, const struct worker_stream *stream,
                                  int32_t number, size_t producer_bytes);
void shard_task_free(struct shard_task *task);

/* Steps the shard, and returns how long it can do without a turn if no input comes. */
int64_t shard_task_turn(struct shard_task *task, struct thread_context *thread_context);

/* Gives back the thread context and nearly all memory, so that the runner can take another task. */
void shard_task_park(struct shard_task *task);

/* Lets go of the shard, its store and its producer. */
void shard_task_leave(struct shard_task *task);

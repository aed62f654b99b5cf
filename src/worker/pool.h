/* A few threads, which step each task when it is due. */
#pragma once

#include "worker/task.h"

enum {
    POOL_MOST_THREADS = 64,
    POOL_SILENCE_MS = 120000, /* a thread with no sign of life for this long is stuck */
};

struct pool_options {
    size_t threads;
    size_t source_connections; /* how many tasks with `reads_source` may be in a step at once */
    bool once;                 /* tasks are owned from the start, and end only by finishing */
    bool logs_outcomes;        /* of tasks that finish with an error */
};

struct pool;

/* The caller stops *out, even on failure. */
bool pool_start(const struct pool_options *options, struct pool **out, struct error *err);

/* Waits for steps under way, and frees every task. Accepts NULL. */
void pool_stop(struct pool *pool);

/* Takes the task, which is due as soon as it is owned. */
void pool_add(struct pool *pool, struct task *task);

/* Ends any step of the task as if it were revoked, waits for that, and frees the task. */
void pool_remove(struct pool *pool, struct task *task);

/* Takes and gives up the tasks that have a `group_topic`, as `owns` says. Unless the group is settled, only
 * those that are `running` are stepped: the others may be another worker's by now. */
void pool_assign(struct pool *pool, bool settled,
                 bool (*owns)(void *context, const char *topic, int32_t partition), void *context);

/* Makes a task due now. */
void pool_wake(struct pool *pool, const struct task *task);

/* Makes a task due within `delay_ms`, if it is `running`. */
void pool_hasten(struct pool *pool, const struct task *task, int64_t delay_ms);

/* Returns after `duration_ms`, or sooner if a task ends. */
void pool_wait(struct pool *pool, int64_t duration_ms);

struct pool_counts {
    size_t tasks;
    size_t ended;       /* finished; or in a service, in need of an operator */
    size_t failed;      /* of those, the ones that did not end well */
    struct error worst; /* of their errors, by exit status */
    int64_t alive_ms;   /* the oldest sign of life of any thread */
};

void pool_count(struct pool *pool, struct pool_counts *out);

/* Counts one more thing as ended. */
void pool_counts_add(struct pool_counts *counts, const struct error *outcome);

/* Something that a service does again and again, such as a shard's work or a poll.
 *
 * A pool's threads take turns at tasks. A kind of task puts this struct first in its own. */
#pragma once

#include <stdatomic.h>

#include "worker/backoff.h"

/* What a pool's thread lends to the task that it steps. */
struct thread_context {
    struct consumer *consumer; /* opened by the first task that needs one, and closed by the pool */
    _Atomic int64_t alive_ms;  /* when the thread last showed that it is not stuck */
};

/* One thread at a time uses a task, but for `owned` and the members that never change. */
struct task {
    /* Does some work, and returns the milliseconds until it is due again. `woken` is set if pool_wake()
     * was called since the last step began. */
    int64_t (*step)(struct task *task, struct thread_context *thread, bool woken);

    /* Gives back the thread's consumer and nearly all memory, before the thread takes another task. */
    void (*park)(struct task *task);

    /* Releases everything, such as its store and its producer. A later step opens them again. */
    void (*close)(struct task *task);
    void (*free)(struct task *task);

    char *name;        /* for the log */
    bool reads_source; /* a step may run a query or a command, and so counts for --source-connections */

    /* The partition that the group must assign to this worker. With no topic the task is always owned. */
    const char *group_topic;
    int32_t group_partition;
    atomic_bool owned;

    /* Set by the functions above. */
    bool is_open;           /* close() has something to release */
    bool running;           /* the next step will not fence another worker */
    bool busy;              /* the last step left work to do */
    bool finished;          /* it needs no more steps */
    struct backoff backoff; /* once finished, its outcome */
};

/* park() and close() for a task that holds nothing between its steps. */
static inline void task_release_nothing(struct task *task)
{
    (void)task;
}

/* Runner threads, which give each task a turn when it is due. The calls are for one thread. */
#pragma once

#include "worker/shard_task.h"

struct pool;

/* Divides the memory among the runners, and sets the streams' workspaces to their share. */
bool pool_start(const struct worker_options *options, struct pool **out, struct error *err);

/* Waits for turns under way, and leaves every task. Accepts NULL. */
void pool_stop(struct pool *pool);

/* Adds a task for each shard. With `once` they are owned from the start. */
void pool_add(struct pool *pool, const struct worker_stream *stream, int32_t shards);

/* Takes and gives up tasks as `owns` says. Unless the group is settled, no shard fences:
 * it may be another worker's by now. */
void pool_assign(struct pool *pool, bool settled,
                 bool (*owns)(void *context, const struct worker_stream *stream, int32_t shard),
                 void *context);

/* Asks where the input topics and the commands topic end, and wakes the tasks that have news. */
void pool_watch(struct pool *pool);

/* Returns after `duration_ms`, or sooner if a task finishes. */
void pool_wait(struct pool *pool, int64_t duration_ms);

struct pool_counts {
    size_t tasks;
    size_t ended;         /* finished; or in a service, in need of a person */
    size_t failed;        /* of those, the ones that did not end well */
    struct error gravest; /* of their errors, by exit status */
    int64_t alive_ms;     /* the oldest sign of life of any runner */
};

void pool_count(struct pool *pool, struct pool_counts *out);

/* Adds one more thing that has ended to a census. */
void census_add(struct pool_counts *census, const struct error *outcome);

/* Watches the end offsets of all the shards' input and of the commands topic, in one request for each
 * broker, so that an idle shard needs no consumer. It also commits offsets for lag tools. */
#pragma once

#include "kafka/topics.h"
#include "shard/topic_log.h"
#include "worker/pool.h"

/* Safe on any thread. */
struct offset_watch;

/* The cluster and the name outlive it. */
struct offset_watch *offset_watch_new(struct cluster *cluster, const char *app);
void offset_watch_close(struct offset_watch *watch); /* accepts NULL */

/* Watches for a task, in place of what was set before. `restart` is as in struct shard_stats. The topic is
 * borrowed. With no offsets, the task is woken only by commands. */
void offset_watch_set(struct offset_watch *watch, const struct task *task, const char *topic,
                      struct partition_offsets restart);

/* For a task that has failed or closed. Commands still wake it, as long as another task is watched. */
void offset_watch_clear(struct offset_watch *watch, const struct task *task);

/* For a task that is about to be freed. Call it on the thread that polls. */
void offset_watch_forget(struct offset_watch *watch, const struct task *task);

/* Asks for the end offsets, and wakes the tasks whose input or commands have grown. */
void offset_watch_poll(struct offset_watch *watch, struct pool *pool);

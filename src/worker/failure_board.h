/* Keeps the app's failure notices in step with what this worker's shards are doing.
 *
 * Every function accepts NULL and does nothing. Those that only take note are safe on any thread. */
#pragma once

#include "kafka/cluster.h"

struct failure_board;

/* The cluster and the name outlive it. */
struct failure_board *failure_board_new(struct cluster *cluster, const char *app, bool create_topics);
void failure_board_free(struct failure_board *board);

/* A shard has failed or, with NULL, is working. */
void failure_board_note(struct failure_board *board, const char *stream, int32_t shard,
                        const struct error *failure);

/* The shard is no longer this worker's to speak for. Its notice stays. */
void failure_board_release(struct failure_board *board, const char *stream, int32_t shard);

/* The same for all of a stream's shards. */
void failure_board_forget(struct failure_board *board, const char *stream);

/* Call it often, on one thread. It writes news at once, and now and then withdraws a notice that another
 * process left for a shard that works here, or renews one that retention has removed. */
void failure_board_sync(struct failure_board *board);

/* Before the worker ends: writes any news, unless a signal is stopping it. */
void failure_board_flush(struct failure_board *board);

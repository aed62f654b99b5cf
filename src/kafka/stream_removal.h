/* Deleting what Kafka holds of a stream's state. */
#pragma once

#include "kafka/failure_notices.h"

struct stream_removal {
    struct cluster *cluster;
    const char *app, *stream;
    char *state_topic;
    int32_t shards; /* 0 if there is no state topic */
    struct failure_notices withdrawals;
};

/* Finds what there is to delete: ERROR_LOCKED while a worker of the app's group has the stream. *out borrows
 * the arguments, and the caller frees it, even on failure. */
bool stream_removal_prepare(struct cluster *cluster, const char *app, const char *stream,
                            struct stream_removal *out, struct error *err);

/* First fences each shard, so that a `run --once` under way cannot commit any more. */
bool stream_removal_execute(const struct stream_removal *removal, struct error *err);
void stream_removal_free(struct stream_removal *removal);

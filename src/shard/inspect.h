/* A shard as any machine can see it, from its last checkpoint. Nothing here fences or writes. */
#pragma once

#include "shard/checkpoint.h"
#include "shard/topic_log.h"

struct shard_address {
    const char *app;
    const char *stream;
    const char *topic; /* the input, for the lag until a checkpoint names it; or NULL */
    int32_t shard;     /* the state topic has a partition for each */
};

/* Reads only the end of the state topic. *out is zeroed if there is no topic or no checkpoint. The
 * caller frees it, even on failure. */
bool inspect_checkpoint(struct topic_log *log, const struct shard_address *shard, struct checkpoint *out,
                        struct error *err);

/* On success the caller frees *out. */
bool inspect_status(struct topic_log *log, const struct shard_address *shard, struct stream_status *out,
                    struct error *err);

/* Sets *lost if a change topic is now shorter than the checkpoint says. Only its ends can tell, since it is
 * compacted and `run` has no right to read it. */
bool inspect_output_lost(struct topic_log *log, const struct checkpoint *checkpoint, const char *topic,
                         bool *lost, struct error *err);

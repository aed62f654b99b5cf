/* Which shards an error has stopped, for `status` on any machine.
 *
 * A shard whose settings or state are wrong cannot write a checkpoint, so its worker leaves a notice in
 * APP.commands, outside any transaction: {"version":1,"stream":NAME,"shard":N,"failure":TEXT}. A null failure
 * withdraws it, and the last record of a shard counts. A notice has no ticket, so no release takes it for a
 * command. */
#pragma once

#include "kafka/cluster.h"

struct failure_notice {
    char *stream;
    int32_t shard;
    char *failure; /* or NULL */
};

void failure_notice_free(struct failure_notice *notice);

/* At most one for each shard. A zeroed struct is empty. */
struct failure_notices {
    struct failure_notice *items;
    size_t count;
    int64_t start, end; /* of the topic, when it was read */
};

void failure_notices_free(struct failure_notices *notices); /* leaves it zeroed */

/* Copies the texts. */
void failure_notices_set(struct failure_notices *notices, const char *stream, int32_t shard,
                         const char *failure);

/* The shard's failure, or NULL. */
const char *failure_notices_find(const struct failure_notices *notices, const char *stream, int32_t shard);

/* Brings `notices` up to date. It reads no record unless the topic has changed. */
bool failure_notices_read(struct cluster *cluster, const char *app, struct failure_notices *notices,
                          struct error *err);

bool failure_notices_write(struct cluster *cluster, const char *app, bool create_topics,
                           const struct failure_notices *notices, struct error *err);

/* What the two kinds of shard have in common. Private to shard.c, topic_shard.c and polled_shard.c. */
#pragma once

#include "shard/publisher.h"

/* A kind puts this first in its own struct, and sets the members up to `listener`. */
struct shard {
    /* As in shard.h. If step() or park() fails, close() is called. */
    bool (*step)(struct shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err);
    void (*wake)(struct shard *shard);
    bool (*park)(struct shard *shard, enum shard_parking parking, struct error *err);

    /* Closes the publisher and any input. The next step opens them again. */
    void (*close)(struct shard *shard);
    struct publisher_listener listener;

    struct shard_options options;
    struct pipeline pipeline;
    struct topic_log *log;
    struct publisher publisher;
    int64_t *offsets;        /* behind the lists of the publisher's stats, or NULL */
    bool found_damage;       /* in the store, */
    uint64_t applied_before; /* when this many snapshots had been applied */
};

struct shard *topic_shard_new(void);
struct shard *polled_shard_new(void);

/* Reading a range of offsets in one partition. */
#pragma once

#include "shard/shard.h"

struct partition_read {
    struct topic_log *log;
    const struct shard_hooks *hooks; /* for its heartbeat; or NULL */
    const char *topic;
    int32_t partition;
    bool (*visit)(void *context, const struct topic_item *record, struct error *err);
    void *context;
};

/* One edge of the partition, or 0 if it does not exist. For EDGE_STABLE it gives an open transaction
 * a second to end, and may unassign the consumer. */
bool partition_read_edge(const struct partition_read *reading, enum offset_edge edge, int64_t *offset,
                         struct error *err);

/* Visits what retention has left from `from` up to `end`. It repositions the consumer. */
bool partition_read_range(const struct partition_read *reading, int64_t from, int64_t end, struct error *err);

/* For a reader that has got nothing at `position` since `since_ms`, though the partition goes on. It warns
 * once, after a few seconds, and past the log's limit it is ERROR_SYSTEM. */
bool partition_read_wait(const struct partition_read *reading, int64_t position, int64_t since_ms,
                         bool *warned, struct error *err);

/* For a reader that stops at EDGE_STABLE: warns if that leaves something out. */
bool partition_read_warn_if_open(const struct partition_read *reading, struct error *err);

/* Unassigns the consumer, and waits by the log's own clock. */
bool partition_read_idle(struct topic_log *log, const char *topic, int64_t wait_ms, struct error *err);

/* What any long loop does now and then: checks for a stop request, and calls the heartbeat hook. */
bool shard_heartbeat(const struct shard_hooks *hooks, struct error *err);

enum {
    HEARTBEAT_RECORDS = 1024,
    RECORD_WAIT_MS = 100, /* for a record that is known to be coming */
};

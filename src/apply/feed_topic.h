/* Reads events from a topic, and hands them to an applier. What came before a bad event is committed. */
#pragma once

#include "apply/feed.h"
#include "kafka/cluster.h"

/* The struct only borrows. */
struct feed_topic {
    struct cluster *cluster;
    const char *topic;
    const char *lag_group;
    size_t memory_bytes;    /* for records fetched ahead */
    bool once;              /* stop at the end; otherwise wait for the topic, brokers and registry for ever */
    int64_t retry_limit_ms; /* with the registry, for `once` */
    struct apply_stats *stats; /* or NULL */
};

bool feed_topic(struct applier *applier, struct event_reader *reader, const struct feed_topic *options,
                struct error *err);

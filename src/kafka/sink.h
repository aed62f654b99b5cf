/* A message_sink on an idempotent producer. */
#pragma once

#include "event/message.h"
#include "kafka/cluster.h"

struct sink_options {
    size_t memory_bytes;
    bool create_topics;
    int32_t partitions; /* of a topic that it creates; -1 for the broker's setting */
};

/* Takes the cluster, and closes it with the sink. Makes no connection. */
struct message_sink *sink_new(struct cluster *cluster, const struct sink_options *options);

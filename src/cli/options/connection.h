/* From options to Kafka clients. */
#pragma once

#include "cli/options/options.h"
#include "event/message.h"
#include "kafka/cluster.h"

/* From --brokers, the properties, --token-exec and --broker-timeout. The caller closes *out. */
bool connection_cluster(const struct options *options, struct cluster **out, struct error *err);

/* ERROR_USAGE if the streams differ in what a process has only one of, such as --brokers or --app. */
bool connection_check_shared(const struct invocation *invocation, struct error *err);

/* --partitions, or -1 for the broker's setting. */
bool connection_partitions(const struct options *options, int32_t *out, struct error *err);

/* For `capture --output-topic`. It queues up to an eighth of --memory. */
bool connection_sink(const struct options *options, struct message_sink **out, struct error *err);

/* For a worker's reload: ERROR_USAGE if `new` changes what the whole process has only one of. */
bool connection_check_unchanged(const struct invocation *old, const struct invocation *new,
                                struct error *err);

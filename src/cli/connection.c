#include "cli/connection.h"

#include "kafka/sink.h"

enum { MOST_PARTITIONS = 100000 };

bool connection_cluster(const struct options *options, struct cluster **out, struct error *err)
{
    struct cluster_options chosen = {
        .brokers = options_text(options, OPTION_BROKERS),
        .properties = options_list(options, OPTION_KAFKA_PROPERTY),
        .token_command = options_text(options, OPTION_TOKEN_EXEC),
        .timeout_ms = options_number(options, OPTION_BROKER_TIMEOUT),
    };
    return cluster_open(&chosen, out, err);
}

bool connection_partitions(const struct options *options, int32_t *out, struct error *err)
{
    int64_t count = options_number(options, OPTION_PARTITIONS);
    if (count == 0 || count > MOST_PARTITIONS)
        return error_set(err, ERROR_USAGE, "--partitions must be from 1 to %d", MOST_PARTITIONS);
    *out = (int32_t)count;
    return true;
}

bool connection_sink(const struct options *options, struct message_sink **out, struct error *err)
{
    struct sink_options chosen = {
        .memory_bytes = (size_t)options_number(options, OPTION_MEMORY) / 8,
        .create_topics = !options_flag(options, OPTION_NO_CREATE_TOPICS),
    };
    struct cluster *cluster;
    if (!connection_partitions(options, &chosen.partitions, err) ||
        !connection_cluster(options, &cluster, err))
        return false;
    *out = sink_new(cluster, &chosen);
    return true;
}

#include "cli/options/connection.h"

#include "base/memory.h"
#include "cli/options/reload.h"
#include "kafka/sink.h"

enum { MOST_PARTITIONS = 100000 };

bool connection_cluster(const struct options *options, struct cluster **out, struct error *err)
{
    struct cluster_options chosen = {
        .brokers = options_text(options, OPTION_BROKERS),
        .properties = options_list(options, OPTION_KAFKA_PROPERTY),
        .token_command = options_command(options, OPTION_TOKEN_EXEC),
        .timeout_ms = options_number(options, OPTION_BROKER_TIMEOUT),
        .topic_configs = options_list(options, OPTION_TOPIC_CONFIG),
    };
    return cluster_open(&chosen, out, err);
}

static const enum option shared[] = {
    OPTION_BROKERS, OPTION_APP,  OPTION_KAFKA_CONFIG, OPTION_TOKEN_EXEC, OPTION_TOPIC_CONFIG,
    OPTION_MEMORY,  OPTION_HTTP, OPTION_ONCE,         OPTION_DRY_RUN,    OPTION_SOURCE_CONNECTIONS};

bool connection_check_shared(const struct invocation *invocation, struct error *err)
{
    const struct options *first = invocation->streams[0];
    for (size_t i = 1; i < invocation->stream_count; i++) {
        const struct options *other = invocation->streams[i];
        for (const enum option *option = shared; option < shared + COUNT_OF(shared); option++) {
            if (options_agree(first, other, *option))
                continue;
            error_put(err, ERROR_USAGE, "the streams %s and %s differ in %s, and a process has only one",
                      options_stream(first), options_stream(other), option_specs[*option].name);
            return error_hint(err,
                              "set it among the shared defaults, or pick streams that agree with --stream");
        }
    }
    return true;
}

bool connection_check_unchanged(const struct invocation *old, const struct invocation *new, struct error *err)
{
    for (const enum option *option = shared; option < shared + COUNT_OF(shared); option++)
        if (!options_agree(old->streams[0], new->streams[0], *option))
            return reload_needs_restart(*option, err);
    return (options_agree(old->shared, new->shared, OPTION_KAFKA_PROPERTY) ||
            reload_needs_restart(OPTION_KAFKA_PROPERTY, err)) &&
           connection_check_shared(new, err);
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

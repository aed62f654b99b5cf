#include "cli/options/connection.h"

#include "base/memory.h"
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

static bool agree(const struct options *a, const struct options *b, enum option option)
{
    if (option_specs[option].takes != TAKES_REPEATED)
        return bytes_equal(bytes_of(options_text(a, option)), bytes_of(options_text(b, option)));
    const struct strings *these = options_list(a, option), *those = options_list(b, option);
    size_t same = 0;
    while (same < these->count && same < those->count && strcmp(these->items[same], those->items[same]) == 0)
        same++;
    return same == these->count && same == those->count;
}

bool connection_check_shared(const struct invocation *invocation, struct error *err)
{
    static const enum option shared[] = {
        OPTION_BROKERS, OPTION_APP,  OPTION_KAFKA_CONFIG, OPTION_TOKEN_EXEC, OPTION_TOPIC_CONFIG,
        OPTION_MEMORY,  OPTION_HTTP, OPTION_ONCE,         OPTION_DRY_RUN,    OPTION_SOURCE_CONNECTIONS};
    const struct options *first = invocation->streams[0];
    for (size_t i = 1; i < invocation->stream_count; i++) {
        const struct options *other = invocation->streams[i];
        for (const enum option *option = shared; option < shared + COUNT_OF(shared); option++) {
            if (agree(first, other, *option))
                continue;
            error_put(err, ERROR_USAGE, "the streams %s and %s differ in %s, and a process has only one",
                      options_stream(first), options_stream(other), option_specs[*option].name);
            return error_hint(err,
                              "set it among the shared defaults, or pick streams that agree with --stream");
        }
    }
    return true;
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

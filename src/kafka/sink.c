#include "kafka/sink.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "kafka/producer.h"

struct sink {
    struct message_sink base;
    struct cluster *cluster;
    struct sink_options options;
    struct producer *producer; /* opened by the first message, when the topics' limits are known */
    size_t limit_bytes;
};

static bool flush(struct message_sink *base, struct error *err)
{
    struct sink *sink = (struct sink *)base;
    return !sink->producer || producer_flush(sink->producer, err);
}

static bool warn_if_lost(struct sink *sink, const char *topic, struct error *err)
{
    struct span *spans;
    size_t count;
    bool ok = topic_spans(sink->cluster, topic, &spans, &count, err), has_records = false;

    for (size_t i = 0; i < count; i++)
        has_records |= spans[i].end > 0;
    free(spans);
    if (ok && (!count || (sink->base.history == SINK_RECORDS && !has_records))) {
        log_warning("topic %s %s, but the state has keys; if it was deleted, run `snapcdc reset --resync` "
                    "to send every row again",
                    topic, count ? "has never had a record" : "is missing");
        sink->base.history = SINK_NOTHING;
    }
    return ok;
}

static bool prepare(struct message_sink *base, const char *topic, bool compacted, size_t *limit_bytes,
                    struct error *err)
{
    struct sink *sink = (struct sink *)base;
    struct topic_request request = {topic, compacted ? TOPIC_CHANGES : TOPIC_PLAIN, sink->options.partitions,
                                    sink->options.create_topics};
    struct topic_info info;
    if ((base->history != SINK_NOTHING && !warn_if_lost(sink, topic, err)) ||
        !topic_ensure(sink->cluster, &request, &info, err))
        return false;
    *limit_bytes = info.limit_bytes;
    if (info.limit_bytes >= sink->limit_bytes)
        return true;
    sink->limit_bytes = info.limit_bytes;
    bool ok = flush(base, err);
    producer_close(sink->producer);
    sink->producer = NULL;
    return ok;
}

static bool send_message(struct message_sink *base, const struct message *message, struct error *err)
{
    struct sink *sink = (struct sink *)base;
    struct producer_options options = {sink->options.memory_bytes, sink->limit_bytes, NULL};
    return (sink->producer || producer_open(sink->cluster, &options, &sink->producer, err)) &&
           producer_send(sink->producer, message, PARTITION_BY_KEY, 0, err);
}

static void close_sink(struct message_sink *base)
{
    struct sink *sink = (struct sink *)base;
    producer_close(sink->producer);
    cluster_close(sink->cluster);
    free(sink);
}

struct message_sink *sink_new(struct cluster *cluster, const struct sink_options *options)
{
    struct sink *sink = memory_new(1, sizeof *sink);
    *sink = (struct sink){
        {prepare, send_message, flush, close_sink, SINK_NOTHING}, cluster, *options, NULL, SIZE_MAX};
    return &sink->base;
}

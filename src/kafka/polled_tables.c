#include "kafka/polled_tables.h"

#include <stdlib.h>

#include "base/memory.h"
#include "kafka/kafka_log.h"
#include "shard/inspect.h"
#include "shard/topic_names.h"
#include "source/source_tables.h"

/* A checkpoint that cannot be decoded, or may not be read, is some other worker's concern. */
static bool add_stream(struct topic_log *log, const struct polled_tables_request *request, const char *stream,
                       struct strings *streams, struct strings *tables, struct error *err)
{
    struct checkpoint checkpoint;
    bool is_read = inspect_checkpoint(log, &(struct shard_address){.app = request->app, .stream = stream},
                                      &checkpoint, err);
    const char *label = is_read ? rules_source_table(checkpoint.meta.settings) : NULL;
    char *own_name = label ? source_tables_stream_of(label) : NULL;
    bool is_table = own_name && strcmp(own_name, stream) == 0;
    if (is_read && checkpoint.poll.is_polled && checkpoint.poll.source_id == request->source_id &&
        (!is_table || source_tables_match_label(request->patterns, label))) {
        if (streams)
            strings_add(streams, bytes_of(stream));
        if (tables && is_table)
            strings_add(tables, bytes_of(label));
    }
    free(own_name);
    checkpoint_free(&checkpoint);
    return is_read || err->kind == ERROR_STATE || err->kind == ERROR_SYSTEM;
}

bool polled_tables_list(struct cluster *cluster, const struct polled_tables_request *request,
                        struct strings *streams, struct strings *tables, struct error *err)
{
    struct kafka_log *kafka_log = kafka_log_new(&(struct kafka_log_options){.cluster = cluster});
    struct consumer *consumer = NULL;
    struct strings topics = {0};

    bool ok = topic_list(cluster, &topics, err);
    strings_sort_unique(&topics);
    for (size_t i = 0; ok && i < topics.count; i++) {
        char *stream = topic_name_stream_of_state(request->app, topics.items[i]);
        if (stream && !(request->skips && request->skips(request->context, stream))) {
            ok = consumer ||
                 consumer_open(cluster, &(struct consumer_options){.memory_bytes = 4 * MIB}, &consumer, err);
            kafka_log_lend(kafka_log, consumer);
            ok = ok && add_stream(kafka_log_log(kafka_log), request, stream, streams, tables, err);
        }
        free(stream);
    }
    kafka_log_free(kafka_log);
    consumer_close(consumer);
    strings_free(&topics);
    return ok;
}

#include "kafka/failure_notices.h"

#include <stdlib.h>

#include "base/memory.h"
#include "kafka/kafka_log.h"
#include "kafka/producer.h"
#include "shard/partition_read.h"
#include "shard/topic_names.h"
#include "json/doc.h"

enum { NOTICE_VERSION = 1, CLIENT_BYTES = 4 * MIB, BLOCK_LIMIT_MS = 5000 };

void failure_notices_free(struct failure_notices *notices)
{
    for (size_t i = 0; i < notices->count; i++)
        failure_notice_free(&notices->items[i]);
    free(notices->items);
    *notices = (struct failure_notices){0};
}

static struct failure_notice *find(const struct failure_notices *notices, const char *stream, int32_t shard)
{
    for (size_t i = 0; i < notices->count; i++)
        if (notices->items[i].shard == shard && strcmp(notices->items[i].stream, stream) == 0)
            return &notices->items[i];
    return NULL;
}

void failure_notices_set(struct failure_notices *notices, const char *stream, int32_t shard,
                         const char *failure)
{
    struct failure_notice *notice = find(notices, stream, shard);
    if (!notice) {
        notices->items = memory_resize(notices->items, notices->count + 1, sizeof *notices->items);
        notice = &notices->items[notices->count++];
        *notice = (struct failure_notice){memory_string(stream), shard, NULL};
    }
    free(notice->failure);
    notice->failure = memory_string(failure);
}

const char *failure_notices_find(const struct failure_notices *notices, const char *stream, int32_t shard)
{
    const struct failure_notice *notice = find(notices, stream, shard);
    return notice ? notice->failure : NULL;
}

static bool take_record(void *notices, const struct topic_item *record, struct error *err)
{
    json_t *json;
    if (!json_doc_parse(record->value, ERROR_INPUT, &json, err))
        return true;
    const char *stream = json_doc_get_string(json, "stream");
    if (stream && json_object_get(json, "failure") && json_doc_get_int64(json, "version") == NOTICE_VERSION)
        failure_notices_set(notices, stream, (int32_t)json_doc_get_int64(json, "shard"),
                            json_doc_get_string(json, "failure"));
    json_decref(json);
    return true;
}

static bool read_span(struct cluster *cluster, struct span span, struct failure_notices *notices,
                      struct error *err)
{
    struct consumer *consumer;
    if (!consumer_open(cluster, &(struct consumer_options){.memory_bytes = CLIENT_BYTES}, &consumer, err))
        return false;
    struct kafka_log *kafka_log =
        kafka_log_new(&(struct kafka_log_options){.cluster = cluster, .block_limit_ms = BLOCK_LIMIT_MS});
    struct partition_read reading = {kafka_log_log(kafka_log), NULL, span.topic, 0, take_record, notices};
    kafka_log_lend(kafka_log, consumer);
    bool ok = partition_read_range(&reading, span.start, span.end, err);
    kafka_log_free(kafka_log);
    consumer_close(consumer);
    return ok;
}

bool failure_notices_read(struct cluster *cluster, const char *app, struct failure_notices *notices,
                          struct error *err)
{
    char *topic = topic_name_commands(app);
    struct span *spans = NULL;
    size_t count = 0;

    bool ok = topic_spans(cluster, topic, &spans, &count, err);
    struct span span = ok && count ? spans[0] : (struct span){0};
    if (ok && (span.start != notices->start || span.end != notices->end)) {
        failure_notices_free(notices);
        ok = span.start == span.end || read_span(cluster, span, notices, err);
        notices->start = span.start;
        notices->end = ok ? span.end : -1;
    }
    free(spans);
    free(topic);
    return ok;
}

bool failure_notices_write(struct cluster *cluster, const char *app, bool create_topics,
                           const struct failure_notices *notices, struct error *err)
{
    if (!notices->count)
        return true;
    char *topic = topic_name_commands(app);
    struct producer *producer = NULL;
    struct buffer value = {0};
    struct topic_info info;

    bool ok =
        topic_ensure(cluster, &(struct topic_request){topic, TOPIC_PLAIN, 1, create_topics}, &info, err) &&
        producer_open(cluster, &(struct producer_options){CLIENT_BYTES, info.limit_bytes, NULL}, &producer,
                      err);
    for (size_t i = 0; ok && i < notices->count; i++) {
        const struct failure_notice *notice = &notices->items[i];
        value.size = 0;
        json_doc_write(&value, json_pack("{si so si so}", "version", NOTICE_VERSION, "stream",
                                         json_doc_string(notice->stream), "shard", notice->shard, "failure",
                                         json_doc_string(notice->failure)));
        struct message message = {
            .topic = topic, .key = bytes_of(notice->stream), .value = buffer_bytes(&value)};
        ok = producer_send(producer, &message, 0, 0, err);
    }
    ok = ok && producer_flush(producer, err);
    producer_close(producer);
    buffer_free(&value);
    free(topic);
    return ok;
}

void failure_notice_free(struct failure_notice *notice)
{
    free(notice->stream);
    free(notice->failure);
}

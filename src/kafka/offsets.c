#include "kafka/offsets.h"

rd_kafka_resp_err_t offsets_ask(struct client *client, struct span *spans, size_t count, int64_t which,
                                int timeout_ms)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++)
        if (!rd_kafka_topic_partition_list_find(list, spans[i].topic, spans[i].partition))
            rd_kafka_topic_partition_list_add(list, spans[i].topic, spans[i].partition)->offset = which;
    rd_kafka_resp_err_t code =
        count ? rd_kafka_offsets_for_times(client->handle, list, timeout_ms) : RD_KAFKA_RESP_ERR_NO_ERROR;
    for (size_t i = 0; !code && i < count; i++) {
        const rd_kafka_topic_partition_t *found =
            rd_kafka_topic_partition_list_find(list, spans[i].topic, spans[i].partition);
        if (found->err || found->offset < 0)
            code = found->err ? found->err : RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
        else
            *(which == RD_KAFKA_OFFSET_END ? &spans[i].end : &spans[i].start) = found->offset;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return code;
}

/* Best effort: makes the handle learn the current leaders. */
static void refresh_leaders(struct retry_deadline *deadline, const struct span *spans, size_t count)
{
    rd_kafka_t *handle = deadline->client->handle;
    bool answers = true;
    for (size_t i = 0; answers && i < count; i++) {
        if (i && strcmp(spans[i].topic, spans[i - 1].topic) == 0)
            continue;
        const struct rd_kafka_metadata *metadata;
        rd_kafka_topic_t *topic = rd_kafka_topic_new(handle, spans[i].topic, NULL);
        answers = topic && !rd_kafka_metadata(handle, 0, topic, &metadata, retry_deadline_slice_ms(deadline));
        if (answers)
            rd_kafka_metadata_destroy(metadata);
        if (topic)
            rd_kafka_topic_destroy(topic);
    }
}

bool offsets_list(struct client *client, struct span *spans, size_t count, int64_t which, struct error *err)
{
    struct retry_deadline deadline = retry_deadline_start(client);
    rd_kafka_resp_err_t code;
    while ((code = offsets_ask(client, spans, count, which, retry_deadline_slice_ms(&deadline)))) {
        if (!retry_deadline_left(&deadline, code, err))
            return false;
        refresh_leaders(&deadline, spans, count);
    }
    return true;
}

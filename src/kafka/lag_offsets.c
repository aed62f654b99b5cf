#include "kafka/lag_offsets.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "kafka/client.h"

enum { CLOSE_WAIT_MS = 1000, ANSWER_WAIT_MS = 10000, MOST_UNDER_WAY = 1000 };

struct lag_offsets {
    struct client *client;
    rd_kafka_queue_t *results;
    char *group;
    size_t under_way;
    bool warned;
};

bool lag_offsets_open(struct cluster *cluster, const char *group, struct lag_offsets **out, struct error *err)
{
    rd_kafka_conf_t *conf = client_conf(cluster, RD_KAFKA_CONSUMER);
    client_set(conf, "group.id", group);
    struct client *client;
    if (!client_open(cluster, RD_KAFKA_CONSUMER, conf, NULL, &client, err))
        return false;
    *out = memory_new(1, sizeof **out);
    **out = (struct lag_offsets){client, rd_kafka_queue_new(client->handle), memory_string(group), 0, false};
    return true;
}

static void take_results(struct lag_offsets *lag_offsets, int timeout_ms)
{
    rd_kafka_event_t *event;
    while (lag_offsets->under_way && (event = rd_kafka_queue_poll(lag_offsets->results, timeout_ms))) {
        rd_kafka_resp_err_t code = rd_kafka_event_error(event);
        if (code && !lag_offsets->warned)
            log_warning("lag tools will not see the group %s advance: %s", lag_offsets->group,
                        rd_kafka_err2str(code));
        lag_offsets->warned = code != RD_KAFKA_RESP_ERR_NO_ERROR;
        lag_offsets->under_way--;
        rd_kafka_event_destroy(event);
    }
}

void lag_offsets_set(struct lag_offsets *lag_offsets, const struct span *spans, size_t count)
{
    rd_kafka_t *handle = lag_offsets->client->handle;
    rd_kafka_poll(handle, 0);
    for (rd_kafka_message_t *notice; (notice = rd_kafka_consumer_poll(handle, 0));)
        rd_kafka_message_destroy(notice);
    take_results(lag_offsets, 0);
    if (!count || lag_offsets->under_way >= MOST_UNDER_WAY)
        return;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++)
        rd_kafka_topic_partition_list_add(list, spans[i].topic, spans[i].partition)->offset = spans[i].start;
    if (!rd_kafka_commit_queue(handle, list, lag_offsets->results, NULL, NULL))
        lag_offsets->under_way++;
    rd_kafka_topic_partition_list_destroy(list);
}

int64_t lag_offsets_get(struct lag_offsets *lag_offsets, const char *topic, int32_t partition)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, topic, partition);
    bool answered =
        !rd_kafka_committed(lag_offsets->client->handle, list, ANSWER_WAIT_MS) && !list->elems->err;
    int64_t offset = answered ? MAX_OF(list->elems->offset, -1) : -1;
    rd_kafka_topic_partition_list_destroy(list);
    return offset;
}

void lag_offsets_close(struct lag_offsets *lag_offsets)
{
    if (!lag_offsets)
        return;
    int64_t end_ms = clock_steady_ms() + CLOSE_WAIT_MS;
    while (lag_offsets->under_way && clock_steady_ms() < end_ms)
        take_results(lag_offsets, CLIENT_SLICE_MS);
    rd_kafka_queue_destroy(lag_offsets->results);
    /* A handle with commits pending cannot be destroyed until its coordinator is back. */
    if (!lag_offsets->under_way)
        client_close(lag_offsets->client);
    else
        client_abandon(lag_offsets->client);
    free(lag_offsets->group);
    free(lag_offsets);
}

#include "base/clock.h"
#include "base/stop.h"
#include "kafka/client.h"
#include "kafka/topics.h"

static bool request_deletion(struct client *admin, const char *name, struct error *err)
{
    rd_kafka_DeleteTopic_t *topic = rd_kafka_DeleteTopic_new(name);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(admin->handle);
    rd_kafka_DeleteTopics(admin->handle, &topic, 1, NULL, queue);
    rd_kafka_DeleteTopic_destroy(topic);
    rd_kafka_event_t *event = NULL;
    bool ok = client_await(admin, queue, &event, err);
    if (ok) {
        size_t count;
        const rd_kafka_topic_result_t **results =
            rd_kafka_DeleteTopics_result_topics(rd_kafka_event_DeleteTopics_result(event), &count);
        rd_kafka_resp_err_t code =
            count ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
        if (code && code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
            ok = client_fail(code, NULL, err) ||
                 error_hint(err, "it takes the ACL Delete, and brokers with delete.topic.enable=true");
    }
    rd_kafka_event_destroy(event);
    return ok;
}

bool topic_delete(struct cluster *cluster, const char *topic, struct error *err)
{
    int64_t end_ms = clock_steady_ms() + cluster->options.timeout_ms;
    struct client *admin;
    int32_t partitions;

    if (!client_admin(cluster, &admin, err) || !request_deletion(admin, topic, err))
        return error_wrap(err, "cannot delete the topic %s", topic);
    while (topic_partitions(cluster, topic, &partitions, err)) {
        if (!partitions)
            return true;
        if (clock_steady_ms() >= end_ms)
            return error_set(err, ERROR_RETRY, "the brokers agreed to delete %s, but still list it", topic);
        if (!stop_sleep(CLIENT_SLICE_MS, err))
            return false;
    }
    return false;
}

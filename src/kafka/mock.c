#include "kafka/mock.h"

#include <stdlib.h>

#include "base/memory.h"
#include "kafka/client.h"

#include <librdkafka/rdkafka_mock.h>

struct mock {
    rd_kafka_t *host;
    rd_kafka_mock_cluster_t *cluster;
};

bool mock_start(struct mock **out, struct error *err)
{
    char cause[256] = "no port is free";
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    client_set(conf, "log_level", "0");
    struct mock *mock = memory_new(1, sizeof *mock);
    mock->host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, cause, sizeof cause);
    if (mock->host)
        mock->cluster = rd_kafka_mock_cluster_new(mock->host, 1);
    else
        rd_kafka_conf_destroy(conf);
    if (!mock->cluster) {
        mock_stop(mock);
        return error_set(err, ERROR_SYSTEM, "cannot start the in-process broker: %s", cause);
    }
    *out = mock;
    return true;
}

void mock_stop(struct mock *mock)
{
    if (!mock)
        return;
    if (mock->cluster)
        rd_kafka_mock_cluster_destroy(mock->cluster);
    if (mock->host)
        rd_kafka_destroy(mock->host);
    free(mock);
}

const char *mock_address(const struct mock *mock)
{
    return rd_kafka_mock_cluster_bootstraps(mock->cluster);
}

bool mock_create_topic(struct mock *mock, const char *topic, int32_t partitions, struct error *err)
{
    rd_kafka_resp_err_t code = rd_kafka_mock_topic_create(mock->cluster, topic, partitions, 1);
    return !code || client_fail(code, NULL, err) || error_wrap(err, "cannot create the topic %s", topic);
}

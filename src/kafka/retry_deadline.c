/* Waiting for brokers, and saying why a wait failed. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/client.h"
#include "kafka/properties.h"

enum {
    CONNECT_WAIT_MS = 500,
    FIRST_SLICE_MS = 250,
    LONGEST_SLICE_MS = 3000,
    RETRY_PAUSE_MS = 10,
    SCRAM_FIXED_VERSION = 0x02060100,
};

static void hint_at_credentials(const struct cluster *cluster, struct error *err)
{
    const struct strings *properties = cluster->options.properties;
    const char *mechanism = properties_find(properties, "sasl.mechanism");
    if (!mechanism)
        mechanism = properties_find(properties, "sasl.mechanisms");
    if (mechanism && strstr(mechanism, "SCRAM") && rd_kafka_version() < SCRAM_FIXED_VERSION)
        error_put_hint(
            err,
            "check sasl.username and sasl.password; if they are right, the fault is librdkafka %s, "
            "whose SCRAM fails against Kafka 4: use librdkafka 2.6.1 or later, or another mechanism",
            rd_kafka_version_str());
    else if (cluster->options.token_command.text)
        error_put_hint(err, "run the --token-exec command by itself, and check the token that it prints");
    else
        error_put_hint(err, "check sasl.mechanism, sasl.username and sasl.password");
}

bool client_check_refusal(struct client *client, int64_t since_ms, struct error *err)
{
    rd_kafka_poll(client->handle, 0);
    pthread_mutex_lock(&client->cluster->log_lock);
    const char *text = client->failure_text;
    rd_kafka_resp_err_t failure = client->failure_ms >= since_ms ? client->failure : 0;
    bool ok = true;
    /* A broker that goes down during the handshake gives the same codes as one that says no. */
    if (failure == RD_KAFKA_RESP_ERR__AUTHENTICATION && !strstr(text, "transport failure")) {
        ok = error_set(err, ERROR_SYSTEM, "cannot sign in to Kafka: %s", text);
        hint_at_credentials(client->cluster, err);
    } else if (failure == RD_KAFKA_RESP_ERR__SSL && strstr(text, "certificate")) {
        error_put(err, ERROR_SYSTEM, "cannot set up TLS with Kafka: %s", text);
        ok = error_hint(err, "check ssl.ca.location, the broker's host name and any client certificate");
    }
    pthread_mutex_unlock(&client->cluster->log_lock);
    /* A stop cuts --token-exec short, and is then the real cause. */
    if (!ok)
        stop_check(err);
    return ok;
}

static bool is_retriable(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case RD_KAFKA_RESP_ERR_NOT_CONTROLLER:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS:
        return true;
    default:
        return false;
    }
}

bool client_fail(rd_kafka_resp_err_t code, const char *detail, struct error *err)
{
    const char *text = detail ? detail : rd_kafka_err2str(code);
    switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
        error_put(err, ERROR_SYSTEM, "an ACL is missing: %s", text);
        return error_hint(err, "`snapcdc check` lists the ACLs that are needed");
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
        return error_set(err, ERROR_FENCED, "another process took over the stream");
    default:
        return error_set(err, is_retriable(code) ? ERROR_RETRY : ERROR_SYSTEM, "%s", text);
    }
}

struct retry_deadline retry_deadline_start(struct client *client)
{
    /* Failures that are still queued belong to earlier waits. */
    rd_kafka_poll(client->handle, 0);
    int64_t now_ms = clock_steady_ms();
    return (struct retry_deadline){client, now_ms, now_ms};
}

int retry_deadline_slice_ms(struct retry_deadline *deadline)
{
    deadline->call_ms = clock_steady_ms();
    int64_t spent_ms = deadline->call_ms - deadline->start_ms;
    int64_t slice_ms = MIN_OF(spent_ms, deadline->client->cluster->options.timeout_ms - spent_ms);
    return (int)MAX_OF(FIRST_SLICE_MS, MIN_OF(slice_ms, LONGEST_SLICE_MS));
}

static bool give_up(const struct retry_deadline *deadline, rd_kafka_resp_err_t code, struct error *err)
{
    const struct client *client = deadline->client;
    pthread_mutex_lock(&client->cluster->log_lock);
    error_put(err, ERROR_RETRY, "Kafka did not answer within %g s: %s",
              (double)client->cluster->options.timeout_ms / 1000,
              client->failure ? client->failure_text : rd_kafka_err2str(code));
    pthread_mutex_unlock(&client->cluster->log_lock);
    return error_hint(err, "check that the brokers are up, and --brokers and security.protocol; "
                           "--broker-timeout sets the wait");
}

bool retry_deadline_left(struct retry_deadline *deadline, rd_kafka_resp_err_t code, struct error *err)
{
    if (!is_retriable(code))
        return client_fail(code, NULL, err);
    if (!client_check_refusal(deadline->client, deadline->start_ms, err))
        return false;
    int64_t now_ms = clock_steady_ms();
    if (now_ms - deadline->start_ms >= deadline->client->cluster->options.timeout_ms)
        return give_up(deadline, code, err);
    int64_t pause_ms = MIN_OF(RETRY_PAUSE_MS + (now_ms - deadline->start_ms) / 10, CLIENT_SLICE_MS);
    bool ok = stop_sleep(deadline->call_ms + pause_ms - now_ms, err);
    deadline->call_ms = clock_steady_ms();
    return ok;
}

bool client_metadata(struct client *client, rd_kafka_topic_t *topic, const struct rd_kafka_metadata **out,
                     struct error *err)
{
    struct retry_deadline deadline = retry_deadline_start(client);
    rd_kafka_resp_err_t code;
    while ((code = rd_kafka_metadata(client->handle, 0, topic, out, retry_deadline_slice_ms(&deadline))))
        if (!retry_deadline_left(&deadline, code, err))
            return false;
    return true;
}

bool client_refresh(struct client *client, rd_kafka_topic_t *topic, struct error *err)
{
    const struct rd_kafka_metadata *metadata;
    if (!client_metadata(client, topic, &metadata, err))
        return false;
    rd_kafka_metadata_destroy(metadata);
    return true;
}

bool client_await(struct client *client, rd_kafka_queue_t *queue, rd_kafka_event_t **out, struct error *err)
{
    struct retry_deadline deadline = retry_deadline_start(client);
    while (!(*out = rd_kafka_queue_poll(queue, CLIENT_SLICE_MS)) &&
           retry_deadline_left(&deadline, RD_KAFKA_RESP_ERR__TIMED_OUT, err))
        continue;
    rd_kafka_queue_destroy(queue);
    return *out && (!rd_kafka_event_error(*out) ||
                    client_fail(rd_kafka_event_error(*out), rd_kafka_event_error_string(*out), err));
}

bool client_ping(struct client *client, int *broker_count, struct error *err)
{
    const struct rd_kafka_metadata *metadata;
    if (!client_metadata(client, NULL, &metadata, err))
        return false;
    if (broker_count)
        *broker_count = metadata->broker_cnt;
    rd_kafka_metadata_destroy(metadata);
    return true;
}

/* The cluster's id comes with the first answer on any connection. A ping also says why there is none, but it
 * fetches every topic's metadata, which is too much for a producer that is opened for each poll. */
bool client_connect(struct client *client, struct error *err)
{
    char *id = rd_kafka_clusterid(client->handle, CONNECT_WAIT_MS);
    bool is_connected = id != NULL;
    rd_kafka_mem_free(client->handle, id);
    return is_connected || client_ping(client, NULL, err);
}

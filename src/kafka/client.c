#include "kafka/client.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/properties.h"

enum {
    LOG_QUIET_MS = 10000,
    FIRST_SLICE_MS = 250,
    LONGEST_SLICE_MS = 3000,
    RETRY_PAUSE_MS = 20,
    SCRAM_FIXED_VERSION = 0x02060100,
};

/* Appends `text` with the user's secrets hidden. */
static void add_scrubbed(const struct cluster *cluster, const char *text, struct buffer *out)
{
    buffer_set(out, bytes_of(text));
    for (size_t i = 0; i < cluster->secrets.count; i++) {
        struct buffer scrubbed = {0};
        text_add_expanded(&scrubbed, buffer_string(out), cluster->secrets.items[i], "[hidden]");
        buffer_free(out);
        *out = scrubbed;
    }
}

/* Every client of an outage complains many times a second, so most complaints become debug lines. */
static enum log_level choose_level(struct cluster *cluster, int level, const char *facility)
{
    if (level == LOG_DEBUG && properties_find(cluster->options.properties, "debug"))
        return LOG_LEVEL_INFO;
    /* One set of properties serves producers and consumers, and each warns of the other's. */
    if (level > LOG_WARNING || strcmp(facility, "CONFWARN") == 0)
        return LOG_LEVEL_DEBUG;
    int64_t now_ms = clock_steady_ms();
    pthread_mutex_lock(&cluster->log_lock);
    int64_t *quiet_until_ms = &cluster->quiet_until_ms[strcmp(facility, "FAIL") != 0];
    bool due = now_ms >= *quiet_until_ms;
    if (due)
        *quiet_until_ms = now_ms + LOG_QUIET_MS;
    pthread_mutex_unlock(&cluster->log_lock);
    return due ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG;
}

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text)
{
    struct client *client = handle ? rd_kafka_opaque(handle) : NULL;
    if (!client)
        return;
    struct buffer line = {0};
    add_scrubbed(client->cluster, text, &line);
    log_write(choose_level(client->cluster, level, facility), "kafka: %s", buffer_string(&line));
    buffer_free(&line);
}

static void on_error(rd_kafka_t *handle, int code, const char *text, void *opaque)
{
    (void)handle;
    struct client *client = opaque;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        return;
    struct buffer line = {0};
    add_scrubbed(client->cluster, text, &line);
    pthread_mutex_lock(&client->cluster->log_lock);
    client->failure = code;
    client->failure_ms = clock_steady_ms();
    snprintf(client->failure_text, sizeof client->failure_text, "%s", buffer_string(&line));
    pthread_mutex_unlock(&client->cluster->log_lock);
    buffer_free(&line);
}

static void on_token_wanted(rd_kafka_t *handle, const char *config, void *opaque)
{
    (void)config;
    struct cluster *cluster = ((struct client *)opaque)->cluster;
    token_supply(&cluster->tokens, cluster->options.token_command, handle);
}

bool client_set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
    char cause[256];
    return rd_kafka_conf_set(conf, name, value, cause, sizeof cause) == RD_KAFKA_CONF_OK;
}

bool client_set_number(rd_kafka_conf_t *conf, const char *name, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    return client_set(conf, name, text);
}

bool client_suggest(const struct cluster *cluster, rd_kafka_conf_t *conf, const char *name, int64_t value)
{
    return properties_find(cluster->options.properties, name) || client_set_number(conf, name, value);
}

rd_kafka_conf_t *client_conf(const struct cluster *cluster, rd_kafka_type_t type)
{
    const struct cluster_options *options = &cluster->options;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    client_set(conf, "client.id", "snapcdc");
    client_set(conf, "socket.nagle.disable", "true");
    client_set(conf, "socket.keepalive.enable", "true");
    client_set(conf, "log.thread.name", "false");
    client_set(conf, "reconnect.backoff.max.ms", "2000");
    client_set(conf, "topic.metadata.refresh.fast.interval.ms", "50");
    client_set(conf, "allow.auto.create.topics", "false");
    if (type == RD_KAFKA_CONSUMER) {
        client_set(conf, "enable.auto.commit", "false");
        client_set(conf, "enable.auto.offset.store", "false");
    }
    if (options->token_command) {
        client_set(conf, "security.protocol", "sasl_ssl");
        client_set(conf, "sasl.mechanisms", "OAUTHBEARER");
        rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, on_token_wanted);
        rd_kafka_conf_enable_sasl_queue(conf, 1);
    }
    struct error checked_before;
    properties_apply(options->properties, conf, &checked_before);
    if (options->brokers)
        client_set(conf, "bootstrap.servers", options->brokers);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    return conf;
}

bool client_open(struct cluster *cluster, rd_kafka_type_t type, rd_kafka_conf_t *conf, void *owner,
                 struct client **out, struct error *err)
{
    struct client *client = memory_new(1, sizeof *client);
    client->cluster = cluster;
    client->owner = owner;
    rd_kafka_conf_set_opaque(conf, client);
    char cause[512];
    client->handle = rd_kafka_new(type, conf, cause, sizeof cause);
    if (!client->handle) {
        struct buffer text = {0};
        add_scrubbed(cluster, cause, &text);
        error_put(err, ERROR_USAGE, "the Kafka properties do not work: %s", buffer_string(&text));
        buffer_free(&text);
        rd_kafka_conf_destroy(conf);
        free(client);
        return false;
    }
    /* An idle client is not polled, and still needs fresh tokens. */
    if (cluster->options.token_command)
        rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(client->handle));
    *out = client;
    return true;
}

void client_close(struct client *client)
{
    if (!client)
        return;
    rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    free(client);
}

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
    else if (cluster->options.token_command)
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
    return ok;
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
        return error_set(err, ERROR_RETRY, "%s", text);
    default:
        return error_set(err, ERROR_SYSTEM, "%s", text);
    }
}

struct patience patience_start(struct client *client)
{
    /* Failures that are still queued belong to earlier waits. */
    rd_kafka_poll(client->handle, 0);
    int64_t now_ms = clock_steady_ms();
    return (struct patience){client, now_ms, now_ms};
}

int patience_slice_ms(struct patience *patience)
{
    patience->call_ms = clock_steady_ms();
    int64_t spent_ms = patience->call_ms - patience->start_ms;
    int64_t slice_ms = MIN_OF(spent_ms, patience->client->cluster->options.timeout_ms - spent_ms);
    return (int)MAX_OF(FIRST_SLICE_MS, MIN_OF(slice_ms, LONGEST_SLICE_MS));
}

static bool give_up(const struct patience *patience, rd_kafka_resp_err_t code, struct error *err)
{
    const struct client *client = patience->client;
    pthread_mutex_lock(&client->cluster->log_lock);
    error_put(err, ERROR_RETRY, "Kafka did not answer within %g s: %s",
              (double)client->cluster->options.timeout_ms / 1000,
              client->failure ? client->failure_text : rd_kafka_err2str(code));
    pthread_mutex_unlock(&client->cluster->log_lock);
    return error_hint(err, "check that the brokers are up, and --brokers and security.protocol; "
                           "--broker-timeout sets the wait");
}

bool patience_left(struct patience *patience, rd_kafka_resp_err_t code, struct error *err)
{
    client_fail(code, NULL, err);
    if (err->kind != ERROR_RETRY || !client_check_refusal(patience->client, patience->start_ms, err))
        return false;
    int64_t now_ms = clock_steady_ms();
    if (now_ms - patience->start_ms >= patience->client->cluster->options.timeout_ms)
        return give_up(patience, code, err);
    int64_t pause_ms = MIN_OF(RETRY_PAUSE_MS + (now_ms - patience->start_ms) / 10, CLIENT_SLICE_MS);
    bool ok = stop_sleep(patience->call_ms + pause_ms - now_ms, err);
    patience->call_ms = clock_steady_ms();
    return ok;
}

bool client_metadata(struct client *client, rd_kafka_topic_t *topic, const struct rd_kafka_metadata **out,
                     struct error *err)
{
    struct patience patience = patience_start(client);
    rd_kafka_resp_err_t code;
    while ((code = rd_kafka_metadata(client->handle, 0, topic, out, patience_slice_ms(&patience))))
        if (!patience_left(&patience, code, err))
            return false;
    return true;
}

bool client_connect(struct client *client, int *broker_count, struct error *err)
{
    const struct rd_kafka_metadata *metadata;
    if (!client_metadata(client, NULL, &metadata, err))
        return false;
    if (broker_count)
        *broker_count = metadata->broker_cnt;
    rd_kafka_metadata_destroy(metadata);
    return true;
}

#include "kafka/client.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "kafka/properties.h"

enum { LOG_QUIET_MS = 10000 };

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

/* In an outage each client logs many errors a second, so most are lowered to debug level. */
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
    struct buffer token = {0};
    struct error err;
    int64_t expires_ms;
    char cause[256]; /* not shown, since it may quote the token */
    bool ok = token_get(&cluster->tokens, cluster->options.token_command, &token, &expires_ms, &err);
    if (ok && rd_kafka_oauthbearer_set_token(handle, buffer_string(&token), expires_ms, "snapcdc",
                                             (const char **)cluster->extensions.items,
                                             cluster->extensions.count, cause, sizeof cause))
        ok = error_set(&err, ERROR_SYSTEM, "librdkafka refused its token%s",
                       cluster->extensions.count ? ", or " PROPERTY_EXTENSIONS : "");
    if (!ok) {
        error_put_place(&err, "--token-exec");
        rd_kafka_oauthbearer_set_token_failure(handle, err.message);
    }
    buffer_free(&token);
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
    if (options->token_command.text) {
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
    if (cluster->options.token_command.text)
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

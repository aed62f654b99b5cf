#include "kafka/cluster.h"

#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "kafka/client.h"
#include "kafka/properties.h"
#include "kafka/topic_configs.h"

static bool check_options(const struct cluster_options *options, struct error *err)
{
    const struct strings *properties = options->properties;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    bool ok = properties_apply(properties, conf, err);
    rd_kafka_conf_destroy(conf);
    if (!ok)
        return false;
    if (!options->brokers && !properties_find(properties, "bootstrap.servers") &&
        !properties_find(properties, "metadata.broker.list")) {
        error_put(err, ERROR_USAGE, "no Kafka brokers are given");
        return error_hint(err, "pass -b HOST:PORT, or set SNAPCDC_BROKERS");
    }
    const char *protocol = properties_find(properties, "security.protocol");
    if (options->token_command.text && protocol && strncasecmp(protocol, "sasl_", 5) != 0)
        return error_set(err, ERROR_USAGE, "--token-exec needs security.protocol=sasl_ssl or sasl_plaintext");
    if (properties_find(properties, PROPERTY_EXTENSIONS) && !options->token_command.text &&
        !properties_find(properties, "sasl.oauthbearer.method"))
        return error_set(err, ERROR_USAGE, "the Kafka property " PROPERTY_EXTENSIONS " needs --token-exec");
    return topic_configs_check(options->topic_configs, err);
}

bool cluster_open(const struct cluster_options *options, struct cluster **out, struct error *err)
{
    if (!check_options(options, err))
        return false;
    struct cluster *cluster = memory_new(1, sizeof *cluster);
    cluster->users = 1;
    for (size_t i = 0; i < options->properties->count; i++)
        strings_add(&cluster->properties, bytes_of(options->properties->items[i]));
    for (size_t i = 0; i < options->topic_configs->count; i++)
        strings_add(&cluster->topic_configs, bytes_of(options->topic_configs->items[i]));
    cluster->options = (struct cluster_options){memory_string(options->brokers),
                                                &cluster->properties,
                                                {.text = memory_string(options->token_command.text),
                                                 .last_status_only = options->token_command.last_status_only},
                                                options->timeout_ms,
                                                &cluster->topic_configs};
    properties_secrets(options->properties, &cluster->secrets);
    token_source_init(&cluster->tokens);
    pthread_mutex_init(&cluster->admin_lock, NULL);
    pthread_mutex_init(&cluster->log_lock, NULL);
    if (!properties_extensions(options->properties, &cluster->extensions, err)) {
        cluster_close(cluster);
        return false;
    }
    *out = cluster;
    return true;
}

void cluster_close(struct cluster *cluster)
{
    if (!cluster || --cluster->users)
        return;
    client_close(cluster->admin);
    token_source_free(&cluster->tokens);
    pthread_mutex_destroy(&cluster->admin_lock);
    pthread_mutex_destroy(&cluster->log_lock);
    strings_free(&cluster->extensions);
    strings_free(&cluster->topic_configs);
    strings_free(&cluster->secrets);
    strings_free(&cluster->properties);
    free((char *)cluster->options.brokers);
    free((char *)cluster->options.token_command.text);
    free(cluster);
}

static void *close_client(void *argument)
{
    struct client *client = argument;
    struct cluster *cluster = client->cluster;
    client_close(client);
    cluster_close(cluster);
    return NULL;
}

void client_abandon(struct client *client)
{
    pthread_t thread;
    client->cluster->users++;
    if (pthread_create(&thread, NULL, close_client, client) == 0)
        pthread_detach(thread);
    else
        close_client(client);
}

static bool open_admin(struct cluster *cluster, struct error *err)
{
    rd_kafka_conf_t *conf = client_conf(cluster, RD_KAFKA_CONSUMER);
    client_set(conf, "isolation.level", "read_uncommitted");
    struct client *admin = NULL;
    if (!client_open(cluster, RD_KAFKA_CONSUMER, conf, NULL, &admin, err) || !client_connect(admin, err)) {
        client_close(admin);
        return false;
    }
    char *id = rd_kafka_clusterid(admin->handle, 0);
    cluster->is_mock = id && strncmp(id, "mockCluster", strlen("mockCluster")) == 0;
    rd_kafka_mem_free(admin->handle, id);
    cluster->admin = admin;
    return true;
}

bool client_admin(struct cluster *cluster, struct client **out, struct error *err)
{
    pthread_mutex_lock(&cluster->admin_lock);
    bool ok = cluster->admin || open_admin(cluster, err);
    *out = cluster->admin;
    pthread_mutex_unlock(&cluster->admin_lock);
    return ok;
}

void cluster_limit_wait(struct cluster *cluster, int64_t timeout_ms)
{
    cluster->options.timeout_ms = MIN_OF(cluster->options.timeout_ms, timeout_ms);
}

bool cluster_connect(struct cluster *cluster, struct error *err)
{
    struct client *admin;
    return client_admin(cluster, &admin, err);
}

bool cluster_ping(struct cluster *cluster, int *broker_count, struct error *err)
{
    struct client *admin;
    return client_admin(cluster, &admin, err) && client_ping(admin, broker_count, err);
}

const char *cluster_library_version(void)
{
    return rd_kafka_version_str();
}

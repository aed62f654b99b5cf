/* One librdkafka handle with its settings, log and errors. Private to this folder. */
#pragma once

#include <librdkafka/rdkafka.h>
#include <pthread.h>
#include <stdatomic.h>

#include "io/token.h"
#include "kafka/cluster.h"

/* How long a wait may go without looking for a stop request. */
enum { CLIENT_SLICE_MS = 100 };

struct cluster {
    struct cluster_options options;
    atomic_int users; /* its owner, and each client that is closing in the background */
    struct strings properties, secrets, topic_configs;
    struct strings extensions; /* of SASL, as names and values in turn */
    struct token_source tokens;

    pthread_mutex_t admin_lock;
    struct client *admin;
    bool is_mock;
    atomic_bool lacks_describe_configs;

    pthread_mutex_t log_lock;
    int64_t quiet_until_ms[2]; /* for lost connections, and for everything else */
};

struct client {
    rd_kafka_t *handle;
    struct cluster *cluster;
    void *owner;

    /* The latest connection failure, which explains a timeout. Guarded by the cluster's log_lock. */
    rd_kafka_resp_err_t failure;
    int64_t failure_ms;
    char failure_text[512];
};

/* Settings for a handle: our defaults and then the user's, to which the caller adds its own. */
rd_kafka_conf_t *client_conf(const struct cluster *cluster, rd_kafka_type_t type);

/* False if this librdkafka lacks the property. */
bool client_set(rd_kafka_conf_t *conf, const char *name, const char *value);
bool client_set_number(rd_kafka_conf_t *conf, const char *name, int64_t value);

/* Leaves alone a property that the user gave. */
bool client_suggest(const struct cluster *cluster, rd_kafka_conf_t *conf, const char *name, int64_t value);

/* Takes `conf`. The opaque of callbacks is the client. */
bool client_open(struct cluster *cluster, rd_kafka_type_t type, rd_kafka_conf_t *conf, void *owner,
                 struct client **out, struct error *err);
void client_close(struct client *client); /* accepts NULL */

/* Closes it in the background, where closing might wait for a broker that is down. */
void client_abandon(struct client *client);

/* The cluster's own handle, connected, which reads uncommitted. */
bool client_admin(struct cluster *cluster, struct client **out, struct error *err);

/* One wait for a broker, made of short calls. */
struct retry_deadline {
    struct client *client;
    int64_t start_ms;
    int64_t call_ms; /* when the latest call began */
};

struct retry_deadline retry_deadline_start(struct client *client);

/* The timeout for the next call. It grows, so that a slow broker can still answer. */
int retry_deadline_slice_ms(struct retry_deadline *deadline);

/* After a call that gave `code`: true if it is worth another. Never spins. */
bool retry_deadline_left(struct retry_deadline *deadline, rd_kafka_resp_err_t code, struct error *err);

/* Asks about one topic, or with NULL only about the brokers. The caller destroys *out. */
bool client_metadata(struct client *client, rd_kafka_topic_t *topic, const struct rd_kafka_metadata **out,
                     struct error *err);

/* Makes the handle learn a topic's partitions and leaders now, rather than within a second. */
bool client_refresh(struct client *client, rd_kafka_topic_t *topic, struct error *err);

/* Waits for an admin request's result, and destroys its queue. The caller destroys *out, even on failure. */
bool client_await(struct client *client, rd_kafka_queue_t *queue, rd_kafka_event_t **out, struct error *err);

/* Waits for a first connection. Many calls that are made before it sleep for half a second. */
bool client_connect(struct client *client, struct error *err);

/* Makes a request now. `broker_count` may be NULL. */
bool client_ping(struct client *client, int *broker_count, struct error *err);

/* Fails if the brokers have refused this client's credentials since `since_ms`. */
bool client_check_refusal(struct client *client, int64_t since_ms, struct error *err);

/* Sets an error of the kind that the code calls for. `detail` may be NULL. Returns false. */
bool client_fail(rd_kafka_resp_err_t code, const char *detail, struct error *err);

/* The way to one Kafka cluster, shared by all of a process's clients and safe on any thread.
 *
 * Every call in this folder that waits for a broker fails with ERROR_RETRY after the cluster's
 * timeout, with ERROR_STOPPED soon after a stop request, and with ERROR_SYSTEM if credentials
 * or ACLs refuse it. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "io/process.h"

/* The struct only borrows. */
struct cluster_options {
    const char *brokers;                /* or NULL, if the properties name them */
    const struct strings *properties;   /* PROP=VALUE; the last of a name counts */
    struct shell_command token_command; /* its text may be NULL */
    int64_t timeout_ms;
    const struct strings *topic_configs; /* see topic_configs.h */
};

struct cluster;

/* Checks and copies the options (ERROR_USAGE), and makes no connection. Close its clients first. */
bool cluster_open(const struct cluster_options *options, struct cluster **out, struct error *err);
void cluster_close(struct cluster *cluster); /* accepts NULL */

/* Lowers the timeout, for a service that must show signs of life. Call it before any wait. */
void cluster_limit_wait(struct cluster *cluster, int64_t timeout_ms);

/* Makes the first connection, which proves that a broker accepts the credentials. */
bool cluster_connect(struct cluster *cluster, struct error *err);

/* The same, and proves that a broker answers now, at the cost of every topic's metadata. `broker_count` may
 * be NULL. */
bool cluster_ping(struct cluster *cluster, int *broker_count, struct error *err);

/* Of the librdkafka in use. */
const char *cluster_library_version(void);

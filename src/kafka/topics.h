/* Looking at topics, and creating them. */
#pragma once

#include "kafka/cluster.h"
#include "kafka/topic_configs.h"

struct topic_info {
    int32_t partitions; /* 0 if the topic does not exist */
    size_t limit_bytes; /* the largest message_size() that broker and producer accept */

    /* False without the ACL DescribeConfigs, or if the brokers lack that request. The limit is then Kafka's
     * default. */
    bool configs_known;
    bool compacts, deletes;      /* cleanup.policy */
    int64_t delete_retention_ms; /* negative for ever, or if the broker does not say */
};

/* 0 if the topic does not exist. Needs only the ACL Describe. */
bool topic_partitions(struct cluster *cluster, const char *topic, int32_t *count, struct error *err);

/* Appends the name of each topic that this client may describe. */
bool topic_list(struct cluster *cluster, struct strings *out, struct error *err);

bool topic_describe(struct cluster *cluster, const char *topic, struct topic_info *out, struct error *err);

/* ERROR_USAGE if an existing topic is unfit for the role. */
bool topic_check(const struct cluster *cluster, const char *topic, enum topic_role role,
                 const struct topic_info *info, struct error *err);

struct topic_request {
    const char *topic;
    enum topic_role role;
    int32_t partitions; /* if it has to be created; -1 for the broker's setting */
    bool create;        /* otherwise a missing topic is ERROR_USAGE */
};

/* Describes and checks a topic, first creating it if need be. */
bool topic_ensure(struct cluster *cluster, const struct topic_request *request, struct topic_info *out,
                  struct error *err);

/* Waits until the brokers no longer list it. Needs the ACL Delete. */
bool topic_delete(struct cluster *cluster, const char *topic, struct error *err);

/* Offsets in one partition: from `start` up to, and not including, `end`. */
struct span {
    const char *topic;
    int32_t partition;
    int64_t start, end;
};

/* Each sets that one member of every span, in one request for each broker. The end is the high
 * watermark, so it lies past open transactions. */
bool topic_starts(struct cluster *cluster, struct span *spans, size_t count, struct error *err);
bool topic_ends(struct cluster *cluster, struct span *spans, size_t count, struct error *err);

/* One quick try at topic_ends(), for a caller that can do without. */
bool topic_try_ends(struct cluster *cluster, struct span *spans, size_t count);

/* All that each partition now holds; a missing topic has no spans. The spans borrow `topic`,
 * and the caller frees *out, even on failure. */
bool topic_spans(struct cluster *cluster, const char *topic, struct span **out, size_t *count,
                 struct error *err);

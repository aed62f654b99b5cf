#include "kafka/topics.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "kafka/client.h"
#include "kafka/offsets.h"
#include "kafka/properties.h"

#define WEEK_MS 604800000
#define QUOTE(number) #number
#define TEXT_OF(number) QUOTE(number)

enum { DEFAULT_LIMIT_BYTES = 1048588, TRY_ENDS_MS = 1000 };

const char *const *topic_role_configs(enum topic_role role)
{
    static const char *const configs[][4] = {
        [TOPIC_PLAIN] = {NULL},
        [TOPIC_CHANGES] = {"cleanup.policy=compact", "min.compaction.lag.ms=" TEXT_OF(WEEK_MS),
                           "delete.retention.ms=" TEXT_OF(WEEK_MS), NULL},
        [TOPIC_STATE] = {"cleanup.policy=compact", "delete.retention.ms=" TEXT_OF(WEEK_MS), NULL},
    };
    return configs[role];
}

static bool count_partitions(struct client *admin, rd_kafka_topic_t *topic, int32_t *count, struct error *err)
{
    struct retry_deadline deadline = retry_deadline_start(admin);
    for (;;) {
        const struct rd_kafka_metadata *metadata;
        if (!client_metadata(admin, topic, &metadata, err))
            return false;
        rd_kafka_resp_err_t code =
            metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
        *count = code ? 0 : metadata->topics[0].partition_cnt;
        rd_kafka_metadata_destroy(metadata);
        if (!code || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
            return true;
        if (code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION)
            return error_set(err, ERROR_USAGE,
                             "a topic's name is up to 249 letters, digits, '.', '_' and '-'");
        if (!retry_deadline_left(&deadline, code, err))
            return false;
    }
}

bool topic_partitions(struct cluster *cluster, const char *topic, int32_t *count, struct error *err)
{
    struct client *admin;
    if (!client_admin(cluster, &admin, err))
        return false;
    rd_kafka_topic_t *handle = rd_kafka_topic_new(admin->handle, topic, NULL);
    if (!handle)
        return error_set(err, ERROR_USAGE, "'%s' cannot be the name of a topic", topic);
    bool ok = count_partitions(admin, handle, count, err);
    rd_kafka_topic_destroy(handle);
    return ok || error_wrap(err, "topic %s", topic);
}

static void read_configs(const rd_kafka_ConfigResource_t *resource, struct topic_info *info)
{
    size_t count;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]);
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        int64_t number = 0;
        bool numeric = text_to_int64(bytes_of(value), &number);
        if (value && strcmp(name, "cleanup.policy") == 0) {
            info->compacts = strstr(value, "compact") != NULL;
            info->deletes = strstr(value, "delete") != NULL;
        } else if (numeric && strcmp(name, "delete.retention.ms") == 0) {
            info->delete_retention_ms = number;
        } else if (numeric && strcmp(name, "max.message.bytes") == 0) {
            info->limit_bytes = (size_t)number;
        }
    }
    info->configs_known = true;
}

/* *code is what the broker said of the topic. */
static bool ask_configs(struct client *admin, const char *topic, struct topic_info *info,
                        rd_kafka_resp_err_t *code, struct error *err)
{
    rd_kafka_ConfigResource_t *wanted = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(admin->handle);
    rd_kafka_DescribeConfigs(admin->handle, &wanted, 1, NULL, queue);
    rd_kafka_ConfigResource_destroy(wanted);
    rd_kafka_event_t *event = NULL;
    bool ok = client_await(admin, queue, &event, err);
    if (ok) {
        size_t count;
        const rd_kafka_ConfigResource_t **resources =
            rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(event), &count);
        *code = count ? rd_kafka_ConfigResource_error(resources[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
        if (!*code)
            read_configs(resources[0], info);
    }
    rd_kafka_event_destroy(event);
    return ok;
}

static bool describe_configs(struct client *admin, const char *topic, struct topic_info *info,
                             struct error *err)
{
    struct retry_deadline deadline = retry_deadline_start(admin);
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    do {
        if (!ask_configs(admin, topic, info, &code, err))
            return false;
        if (!code || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
            return true;
    } while (retry_deadline_left(&deadline, code, err));
    return false;
}

bool topic_describe(struct cluster *cluster, const char *topic, struct topic_info *out, struct error *err)
{
    *out = (struct topic_info){.limit_bytes = DEFAULT_LIMIT_BYTES};
    if (!topic_partitions(cluster, topic, &out->partitions, err))
        return false;
    if (out->partitions && !cluster->is_mock && !describe_configs(cluster->admin, topic, out, err))
        return error_wrap(err, "topic %s", topic);
    int64_t own_limit;
    if (text_to_int64(bytes_of(properties_find(cluster->options.properties, "message.max.bytes")),
                      &own_limit))
        out->limit_bytes = MIN_OF(out->limit_bytes, (size_t)own_limit);
    return true;
}

bool topic_check(const char *topic, enum topic_role role, const struct topic_info *info, struct error *err)
{
    if (role != TOPIC_STATE)
        return true;
    if (!info->configs_known) {
        client_fail(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, "DescribeConfigs", err);
        return error_wrap(err, "topic %s", topic);
    }
    if (info->compacts && !info->deletes && info->delete_retention_ms >= WEEK_MS)
        return true;
    error_put(err, ERROR_USAGE, "the state topic %s could lose %s", topic,
              info->compacts && !info->deletes ? "deletes: its delete.retention.ms is under 7 days"
                                               : "keys: its cleanup.policy is not exactly compact");
    return error_hint(err, "set cleanup.policy=compact and delete.retention.ms=%d on it", WEEK_MS);
}

static rd_kafka_NewTopic_t *new_topic(const struct topic_request *request, struct error *err)
{
    char cause[256];
    rd_kafka_NewTopic_t *topic =
        rd_kafka_NewTopic_new(request->topic, request->partitions, -1, cause, sizeof cause);
    if (!topic)
        error_put(err, ERROR_USAGE, "--partitions: %s", cause);
    for (const char *const *config = topic_role_configs(request->role); topic && *config; config++) {
        size_t size = strcspn(*config, "=");
        char *name = memory_copy(*config, size);
        rd_kafka_NewTopic_set_config(topic, name, *config + size + 1);
        free(name);
    }
    return topic;
}

static bool create(struct client *admin, const struct topic_request *request, struct error *err)
{
    rd_kafka_NewTopic_t *topic = new_topic(request, err);
    if (!topic)
        return false;
    rd_kafka_queue_t *queue = rd_kafka_queue_new(admin->handle);
    rd_kafka_CreateTopics(admin->handle, &topic, 1, NULL, queue);
    rd_kafka_NewTopic_destroy(topic);
    rd_kafka_event_t *event = NULL;
    bool ok = client_await(admin, queue, &event, err);
    if (ok) {
        size_t count;
        const rd_kafka_topic_result_t **results =
            rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
        rd_kafka_resp_err_t code =
            count ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
        if (!code)
            log_info("created the topic %s", request->topic);
        else if (code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
            ok = client_fail(code, count ? rd_kafka_topic_result_error_string(results[0]) : NULL, err);
    }
    rd_kafka_event_destroy(event);
    return ok;
}

/* A new topic is in the metadata a moment after its creation, and has leaders a moment after that. */
static bool await_topic(struct cluster *cluster, const char *topic, struct error *err)
{
    struct retry_deadline deadline = retry_deadline_start(cluster->admin);
    for (;;) {
        struct span *spans;
        size_t count;
        bool ok = topic_spans(cluster, topic, &spans, &count, err);
        free(spans);
        if (!ok || count)
            return ok;
        if (!retry_deadline_left(&deadline, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, err))
            return false;
    }
}

bool topic_ensure(struct cluster *cluster, const struct topic_request *request, struct topic_info *out,
                  struct error *err)
{
    const char *topic = request->topic;
    if (!topic_describe(cluster, topic, out, err))
        return false;
    if (cluster->is_mock)
        return true;
    if (!out->partitions && !request->create) {
        error_put(err, ERROR_USAGE, "the topic %s does not exist", topic);
        return error_hint(err, "create it as `snapcdc check` describes, or leave out --no-create-topics");
    }
    if (!out->partitions && !(create(cluster->admin, request, err) && await_topic(cluster, topic, err) &&
                              topic_describe(cluster, topic, out, err)))
        return error_wrap(err, "cannot create the topic %s", topic);
    if (!out->partitions)
        return error_set(err, ERROR_RETRY, "not every broker knows the new topic %s yet", topic);
    return topic_check(topic, request->role, out, err);
}

bool topic_starts(struct cluster *cluster, struct span *spans, size_t count, struct error *err)
{
    struct client *admin;
    return client_admin(cluster, &admin, err) &&
           offsets_list(admin, spans, count, RD_KAFKA_OFFSET_BEGINNING, err);
}

bool topic_ends(struct cluster *cluster, struct span *spans, size_t count, struct error *err)
{
    struct client *admin;
    return client_admin(cluster, &admin, err) && offsets_list(admin, spans, count, RD_KAFKA_OFFSET_END, err);
}

bool topic_try_ends(struct cluster *cluster, struct span *spans, size_t count)
{
    struct client *admin;
    struct error ignored;
    return client_admin(cluster, &admin, &ignored) &&
           !offsets_ask(admin, spans, count, RD_KAFKA_OFFSET_END, TRY_ENDS_MS);
}

bool topic_spans(struct cluster *cluster, const char *topic, struct span **out, size_t *count,
                 struct error *err)
{
    int32_t partitions = 0;
    bool ok = topic_partitions(cluster, topic, &partitions, err);
    *count = (size_t)partitions;
    *out = memory_new(*count + 1, sizeof **out);
    for (int32_t i = 0; i < partitions; i++)
        (*out)[i] = (struct span){.topic = topic, .partition = i};
    return ok && topic_starts(cluster, *out, *count, err) && topic_ends(cluster, *out, *count, err);
}

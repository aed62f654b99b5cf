#include "kafka/topics.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "kafka/client.h"
#include "kafka/offsets.h"
#include "kafka/properties.h"

enum { DEFAULT_LIMIT_BYTES = 1048588, TRY_ENDS_MS = 1000 };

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

bool topic_list(struct cluster *cluster, struct strings *out, struct error *err)
{
    const struct rd_kafka_metadata *metadata;
    struct client *admin;
    if (!client_admin(cluster, &admin, err))
        return false;
    struct retry_deadline deadline = retry_deadline_start(admin);
    for (rd_kafka_resp_err_t code;
         (code = rd_kafka_metadata(admin->handle, 1, NULL, &metadata, retry_deadline_slice_ms(&deadline)));)
        if (!retry_deadline_left(&deadline, code, err))
            return error_wrap(err, "cannot list the topics");
    for (int i = 0; i < metadata->topic_cnt; i++)
        strings_add(out, bytes_of(metadata->topics[i].topic));
    rd_kafka_metadata_destroy(metadata);
    return true;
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
    if (event && rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE) {
        if (!atomic_exchange(&admin->cluster->lacks_describe_configs, true))
            log_warning("the brokers do not support DescribeConfigs, so nothing checks that state topics are "
                        "compacted and that input topics are not");
        ok = true;
    } else if (ok) {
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
    *out = (struct topic_info){.limit_bytes = DEFAULT_LIMIT_BYTES, .delete_retention_ms = -1};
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

bool topic_check(const struct cluster *cluster, const char *topic, enum topic_role role,
                 const struct topic_info *info, struct error *err)
{
    if (role != TOPIC_STATE || cluster->lacks_describe_configs)
        return true;
    if (!info->configs_known) {
        client_fail(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, "DescribeConfigs", err);
        return error_wrap(err, "topic %s", topic);
    }
    if (!info->compacts || info->deletes) {
        error_put(err, ERROR_USAGE,
                  "the state topic %s could lose keys: its cleanup.policy is not exactly compact", topic);
        return error_hint(err, "set cleanup.policy=compact and delete.retention.ms=%d on it", TOPIC_WEEK_MS);
    }
    /* A restore that misses a tombstone fails its checksum and starts over, so the user may accept less. */
    if (info->delete_retention_ms < 0 || info->delete_retention_ms >= TOPIC_WEEK_MS ||
        topic_configs_mention(&cluster->topic_configs, "delete.retention.ms"))
        return true;
    error_put(err, ERROR_USAGE,
              "the state topic %s could lose deletes: its delete.retention.ms is under 7 days", topic);
    return error_hint(err,
                      "set delete.retention.ms=%d on it; if the cluster forbids that, pass "
                      "--topic-config delete.retention.ms=",
                      TOPIC_WEEK_MS);
}

static rd_kafka_NewTopic_t *new_topic(const struct topic_request *request, const struct strings *configs,
                                      struct error *err)
{
    char cause[256];
    rd_kafka_NewTopic_t *topic =
        rd_kafka_NewTopic_new(request->topic, request->partitions, -1, cause, sizeof cause);
    if (!topic)
        error_put(err, ERROR_USAGE, "--partitions: %s", cause);
    for (size_t i = 0; topic && i < configs->count; i++) {
        size_t size = strcspn(configs->items[i], "=");
        char *name = memory_copy(configs->items[i], size);
        rd_kafka_NewTopic_set_config(topic, name, configs->items[i] + size + 1);
        free(name);
    }
    return topic;
}

static bool explain_refusal(rd_kafka_resp_err_t code, const char *detail, const struct strings *configs,
                            struct error *err)
{
    client_fail(code, detail, err);
    if (!configs->count ||
        (code != RD_KAFKA_RESP_ERR_INVALID_CONFIG && code != RD_KAFKA_RESP_ERR_POLICY_VIOLATION))
        return false;
    struct buffer list = {0};
    for (size_t i = 0; i < configs->count; i++)
        buffer_format(&list, " %s", configs->items[i]);
    err->kind = ERROR_USAGE;
    error_put_hint(err,
                   "it was to have%s; change one with --topic-config NAME=VALUE, or leave it out with NAME=",
                   buffer_string(&list));
    buffer_free(&list);
    return false;
}

static bool create_with(struct client *admin, const struct topic_request *request,
                        const struct strings *configs, struct error *err)
{
    rd_kafka_NewTopic_t *topic = new_topic(request, configs, err);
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
            ok = explain_refusal(code, count ? rd_kafka_topic_result_error_string(results[0]) : NULL, configs,
                                 err);
    }
    rd_kafka_event_destroy(event);
    return ok;
}

static bool create(struct client *admin, const struct topic_request *request, struct error *err)
{
    struct strings configs = {0};
    topic_configs_for(request->role, &admin->cluster->topic_configs, &configs);
    bool ok = create_with(admin, request, &configs, err);
    strings_free(&configs);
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
    return topic_check(cluster, topic, request->role, out, err);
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

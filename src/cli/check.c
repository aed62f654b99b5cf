/* Wrong settings end the check at once. After that it goes on through every fault, so that one
 * run shows them all beside the topics and ACLs that would mend them. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/needs.h"
#include "cli/service.h"
#include "cli/settings.h"
#include "kafka/properties.h"

struct check {
    struct needs needs;
    json_t *streams, *problems;
    int broker_count; /* 0 unless they answered */
    enum error_kind first_kind;
};

static void note_problem(struct check *check, const struct error *problem)
{
    if (check->first_kind == ERROR_NONE)
        check->first_kind = problem->kind;
    json_array_append_new(check->problems,
                          json_pack("{so so}", "message", cold_string(problem->message), "hint",
                                    cold_string(*problem->hint ? problem->hint : NULL)));
}

static json_t *settings_to_json(const struct options *options)
{
    struct buffer text = {0};
    options_describe(options, &text);
    json_t *lines = json_array();
    char *rest = NULL;
    for (char *line = strtok_r(buffer_string(&text), "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        json_array_append_new(lines, cold_string(line));
    buffer_free(&text);
    return lines;
}

static bool check_settings(struct check *check, const struct invocation *invocation, struct error *err)
{
    struct service service;
    bool ok = service_open(invocation, SHARD_PUBLISH, &service, err);
    check->needs.app = service.worker.app;
    for (size_t i = 0; ok && i < invocation->stream_count; i++) {
        const struct worker_stream *stream = &service.worker.streams[i];
        needs_add_stream(&check->needs, stream);
        json_array_append_new(check->streams,
                              json_pack("{ss so}", "stream", stream->pipeline.stream, "settings",
                                        settings_to_json(invocation->streams[i])));
    }
    service_close(&service);
    return ok;
}

static void check_registry(struct check *check, const struct options *options)
{
    struct error problem = {0};
    struct registry *registry = settings_registry(options);
    if (registry && !registry_ping(registry, &problem)) {
        error_put_place(&problem, "stream %s", options_stream(options));
        note_problem(check, &problem);
    }
    registry_free(registry);
}

static bool check_topic(struct cluster *cluster, struct needs *needs, struct topic_need *topic,
                        struct error *err)
{
    if (topic->follows)
        topic->partitions = MAX_OF(needs->topics[topic->follows - 1].found, 0);
    struct topic_info info;
    if (!topic_describe(cluster, topic->name, &info, err))
        return false;
    topic->found = info.partitions;
    if (!info.partitions && topic->use == USE_INPUT) {
        log_warning("the topic %s does not exist yet; send creates it", topic->name);
        return true;
    }
    if (!info.partitions)
        return topic->created ||
               error_set(err, ERROR_USAGE, "the topic %s does not exist, and --no-create-topics is set",
                         topic->name);
    if (topic->use == USE_STATE && topic->partitions && topic->partitions != info.partitions) {
        error_put(err, ERROR_USAGE, "the state topic %s has %d partitions, but the stream has %d shards",
                  topic->name, info.partitions, topic->partitions);
        return error_hint(err, "a stream cannot change --shards or its number of shards; give it a new name");
    }
    return topic_check(topic->name, topic->role, &info, err);
}

static bool check_cluster(struct check *check, const struct options *options, struct error *err)
{
    const struct strings *properties = options_list(options, OPTION_KAFKA_PROPERTY);
    if (!options_given(options, OPTION_BROKERS) && !properties_find(properties, "bootstrap.servers") &&
        !properties_find(properties, "metadata.broker.list"))
        return true;
    struct cluster *cluster = NULL;
    if (!connection_cluster(options, &cluster, err))
        return false;
    struct error problem = {0};
    bool answers = cluster_ping(cluster, &check->broker_count, &problem);
    if (!answers)
        note_problem(check, &problem);
    for (size_t i = 0; answers && i < check->needs.count; i++) {
        if (check_topic(cluster, &check->needs, &check->needs.topics[i], &problem))
            continue;
        note_problem(check, &problem);
        answers = problem.kind != ERROR_RETRY;
    }
    cluster_close(cluster);
    return true;
}

static void add_joined(struct buffer *out, const json_t *list, const char *before, const char *between)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        buffer_add_string(out, i ? between : before);
        text_add_printable(out, bytes_of(json_string_value(json_array_get(list, i))));
    }
}

static int widest_name(const json_t *list)
{
    size_t width = 0;
    for (size_t i = 0; i < json_array_size(list); i++)
        width = MAX_OF(width, strlen(cold_get_string(json_array_get(list, i), "name")));
    return (int)width;
}

static void add_name(struct buffer *out, const json_t *item, int width)
{
    const char *name = cold_get_string(item, "name");
    buffer_add_string(out, "  ");
    text_add_printable(out, bytes_of(name));
    buffer_format(out, "%*s  ", width - (int)strlen(name), "");
}

static void describe_topic(const json_t *topic, struct buffer *out)
{
    const json_t *exists = json_object_get(topic, "exists"),
                 *partitions = json_object_get(topic, "partitions");
    buffer_add_string(out, cold_get_string(topic, "use"));
    if (json_is_true(exists))
        buffer_add_string(out, ", exists");
    else if (json_is_false(exists))
        buffer_add_string(out, json_is_true(json_object_get(topic, "created_by_run")) ? ", run will create it"
                                                                                      : ", missing");
    if (json_is_integer(partitions))
        buffer_format(out, "; partitions: %lld", json_integer_value(partitions));
    else if (json_is_string(partitions))
        buffer_format(out, "; partitions: %s", json_string_value(partitions));
    add_joined(out, json_object_get(topic, "configs"), "; ", " ");
}

static void describe(const json_t *result, struct buffer *out)
{
    const json_t *topics = json_object_get(result, "topics"), *acls = json_object_get(result, "acls");
    const json_t *item;
    size_t i;
    json_array_foreach(json_object_get(result, "streams"), i, item)
    {
        buffer_format(out, "Settings of stream %s", cold_get_string(item, "stream"));
        add_joined(out, json_object_get(item, "settings"), "\n  ", "\n  ");
        buffer_add_string(out, "\n\n");
    }
    buffer_add_string(out, "Topics\n");
    json_array_foreach(topics, i, item)
    {
        add_name(out, item, widest_name(topics));
        describe_topic(item, out);
        buffer_add_char(out, '\n');
    }
    add_joined(out, json_object_get(result, "groups"), "\nGroups\n  ", "\n  ");
    buffer_add_string(out, "\n\nACLs\n");
    json_array_foreach(acls, i, item)
    {
        add_name(out, item, widest_name(acls));
        buffer_format(out, "%-8s  %-16s", cold_get_string(item, "pattern"),
                      cold_get_string(item, "resource"));
        add_joined(out, json_object_get(item, "operations"), "  ", ", ");
        buffer_add_char(out, '\n');
    }
    buffer_add_char(out, '\n');
}

static bool print_result(const struct check *check, bool as_json, struct error *err)
{
    json_t *result = json_pack("{sb so sO sO}", "ok", check->first_kind == ERROR_NONE, "brokers",
                               check->broker_count ? json_integer(check->broker_count) : json_null(),
                               "problems", check->problems, "streams", check->streams);
    needs_to_json(&check->needs, result);
    struct buffer out = {0};
    if (as_json) {
        cold_write(&out, json_incref(result));
        buffer_add_char(&out, '\n');
    } else {
        describe(result, &out);
    }
    bool ok = file_write(STDOUT_FILENO, "standard output", buffer_bytes(&out), err);
    buffer_free(&out);
    json_decref(result);
    return ok;
}

static bool conclude(const struct check *check, struct error *err)
{
    size_t count = json_array_size(check->problems);
    if (!count)
        log_info(check->broker_count ? "the brokers answer, and nothing was found wrong"
                                     : "the settings are valid; with --brokers, the cluster is checked too");
    for (size_t i = 0; i < count; i++) {
        const json_t *problem = json_array_get(check->problems, i);
        error_put(err, check->first_kind, "%s", cold_get_string(problem, "message"));
        if (cold_get_string(problem, "hint"))
            error_put_hint(err, "%s", cold_get_string(problem, "hint"));
        if (i + 1 < count) /* main prints the last */
            log_failure(LOG_LEVEL_ERROR, err);
    }
    return !count;
}

bool command_check(const struct invocation *invocation, struct error *err)
{
    struct check check = {.streams = json_array(), .problems = json_array()};
    bool ok = check_settings(&check, invocation, err) && check_cluster(&check, invocation->streams[0], err);
    for (size_t i = 0; ok && i < invocation->stream_count; i++)
        check_registry(&check, invocation->streams[i]);
    ok = ok && stop_check(err) && print_result(&check, options_flag(invocation->shared, OPTION_JSON), err) &&
         conclude(&check, err);
    needs_free(&check.needs);
    json_decref(check.streams);
    json_decref(check.problems);
    return ok;
}

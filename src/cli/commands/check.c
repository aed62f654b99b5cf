/* Wrong settings end the check at once. After that it goes on through every fault, so that one
 * run shows them all beside the topics and ACLs that would mend them. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "cli/commands/check_text.h"
#include "cli/commands/commands.h"
#include "cli/commands/needs.h"
#include "cli/options/connection.h"
#include "cli/options/service.h"
#include "cli/options/settings.h"
#include "kafka/kafka_log.h"
#include "kafka/properties.h"
#include "shard/checkpoint.h"
#include "shard/inspect.h"

struct check {
    struct service service;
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
                          json_pack("{so so}", "message", json_doc_string(problem->message), "hint",
                                    json_doc_string(*problem->hint ? problem->hint : NULL)));
}

static json_t *settings_to_json(const struct options *options)
{
    struct buffer text = {0};
    options_describe(options, &text);
    json_t *lines = json_array();
    char *rest = NULL;
    for (char *line = strtok_r(buffer_string(&text), "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        json_array_append_new(lines, json_doc_string(line));
    buffer_free(&text);
    return lines;
}

static bool check_settings(struct check *check, const struct invocation *invocation, struct error *err)
{
    if (!service_open(invocation, SHARD_PUBLISH, &check->service, err))
        return false;
    check->needs.topic_configs = options_list(invocation->streams[0], OPTION_TOPIC_CONFIG);
    check->needs.app = check->service.worker.app;
    for (size_t i = 0; i < check->service.worker.stream_count; i++) {
        const struct worker_stream *stream = check->service.worker.streams[i];
        needs_add_stream(&check->needs, stream);
        json_array_append_new(check->streams,
                              json_pack("{ss so}", "stream", stream->pipeline.stream, "settings",
                                        settings_to_json(check->service.options[i])));
    }
    return true;
}

/* A database is read as far as its first rows, which shows that the query runs and the user may read it. A
 * command is not run, since it might change something. */
static bool check_source(const struct worker_stream *stream, const struct options *options, struct error *err)
{
    struct source *source = NULL;
    struct batch batch = {.fd = -1};
    bool ok = !options_given(options, OPTION_SOURCE) ||
              (stream->poll->open(stream->poll->context, &stream->pipeline.input, &source, err) &&
               source->next(source, &batch, err));
    if (source)
        source->close(source);
    buffer_free(&batch.data);
    return ok || error_wrap(err, "stream %s", stream->pipeline.stream);
}

static void check_sources(struct check *check)
{
    const struct service *service = &check->service;
    struct error problem = {0};
    if (service->worker.has_tables && !stream_finder_outcome(service->finder, &problem))
        note_problem(check, &problem);
    for (size_t i = 0; i < service->worker.stream_count && !stop_requested(); i++)
        if (!check_source(service->worker.streams[i], service->options[i], &problem))
            note_problem(check, &problem);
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

static bool check_input(const struct worker_stream *stream, const struct topic_info *info, struct error *err)
{
    if (!info->configs_known &&
        (stream->boundary.kind == BOUNDARY_GAP || stream->boundary.kind == BOUNDARY_DRAIN))
        log_warning("without DescribeConfigs on %s, nothing can check that it is not compacted",
                    stream->topic);
    return worker_check_input(stream, info, err);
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
    if (topic->use == USE_INPUT)
        return check_input(topic->reader, &info, err);
    return topic_check(cluster, topic->name, topic->role, &info, err);
}

static bool check_outputs(const struct check *check, struct topic_log *log, struct checkpoint *checkpoint,
                          struct error *err)
{
    for (size_t i = 0; i < check->needs.count && !checkpoint->lost_output; i++) {
        const struct topic_need *topic = &check->needs.topics[i];
        bool lost = false;
        if (topic->use == USE_OUTPUT && !inspect_output_lost(log, checkpoint, topic->name, &lost, err))
            return false;
        if (lost && checkpoint->meta.reset == RESET_NONE)
            checkpoint->lost_output = memory_string(topic->name);
    }
    return checkpoint_check_output(checkpoint, err);
}

/* Compares each stream's settings with those that its first shard has stored. */
static void check_states(struct check *check, struct cluster *cluster)
{
    const struct worker_options *worker = &check->service.worker;
    struct error problem = {0};
    struct consumer *consumer = NULL;
    if (!consumer_open(cluster, &(struct consumer_options){.memory_bytes = 16 * MIB}, &consumer, &problem)) {
        note_problem(check, &problem);
        return;
    }
    struct kafka_log *kafka_log = kafka_log_new(&(struct kafka_log_options){.cluster = cluster});
    kafka_log_lend(kafka_log, consumer);
    for (size_t i = 0; i < worker->stream_count; i++) {
        if (worker->streams[i]->poll && worker->streams[i]->poll->is_unusable)
            continue;
        const struct pipeline *pipeline = &worker->streams[i]->pipeline;
        struct shard_address shard = {.app = worker->app, .stream = pipeline->stream};
        struct checkpoint checkpoint = {0};
        if (!inspect_checkpoint(kafka_log_log(kafka_log), &shard, &checkpoint, &problem) ||
            !check_outputs(check, kafka_log_log(kafka_log), &checkpoint, &problem) ||
            !stream_meta_check(&checkpoint.meta, pipeline, &problem)) {
            error_put_place(&problem, "stream %s", pipeline->stream);
            note_problem(check, &problem);
        }
        checkpoint_free(&checkpoint);
    }
    kafka_log_free(kafka_log);
    consumer_close(consumer);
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
    if (check->first_kind == ERROR_NONE)
        check_states(check, cluster);
    cluster_close(cluster);
    return true;
}

static bool print_result(const struct check *check, bool as_json, struct error *err)
{
    json_t *result = json_pack("{sb so sO sO}", "ok", check->first_kind == ERROR_NONE, "brokers",
                               check->broker_count ? json_integer(check->broker_count) : json_null(),
                               "problems", check->problems, "streams", check->streams);
    needs_to_json(&check->needs, result);
    struct buffer out = {0};
    if (as_json) {
        json_doc_write(&out, json_incref(result));
        buffer_add_char(&out, '\n');
    } else {
        check_describe(result, &out);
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
        error_put(err, check->first_kind, "%s", json_doc_get_string(problem, "message"));
        if (json_doc_get_string(problem, "hint"))
            error_put_hint(err, "%s", json_doc_get_string(problem, "hint"));
        if (i + 1 < count) /* main prints the last */
            log_failure(LOG_LEVEL_ERROR, err);
    }
    return !count;
}

bool command_check(const struct invocation *invocation, struct error *err)
{
    struct check check = {.streams = json_array(), .problems = json_array()};
    bool ok = check_settings(&check, invocation, err) && check_cluster(&check, invocation->streams[0], err);
    if (ok)
        check_sources(&check);
    for (size_t i = 0; ok && i < invocation->stream_count; i++)
        check_registry(&check, invocation->streams[i]);
    ok = ok && stop_check(err) && print_result(&check, options_flag(invocation->shared, OPTION_JSON), err) &&
         conclude(&check, err);
    service_close(&check.service);
    needs_free(&check.needs);
    json_decref(check.streams);
    json_decref(check.problems);
    return ok;
}

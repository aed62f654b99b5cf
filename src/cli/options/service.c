#include "cli/options/service.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/deliver.h"
#include "cli/options/connection.h"
#include "cli/options/settings.h"
#include "kafka/names.h"

enum { LONGEST_SERVICE_WAIT_MS = 30000 };

struct service_stream {
    const char *report_file;       /* or NULL */
    struct output_options preview; /* for standard output */
};

static bool append_report(void *context, const struct report *report, struct error *err)
{
    const struct service_stream *extra = context;
    return report_append_to_file(extra->report_file, report, err);
}

static bool print_plan(void *context, struct plan *plan, struct error *err)
{
    const struct service_stream *extra = context;
    return deliver_print(plan, &extra->preview, err);
}

static bool read_field(const struct options *options, enum option option, const char **out, struct error *err)
{
    static const char prefix[] = "field:";
    const char *text = options_text(options, option);
    if (!text)
        return true;
    if (strncmp(text, prefix, strlen(prefix)) != 0 || !text[strlen(prefix)])
        return error_set(err, ERROR_USAGE, "--%s takes field:NAME, not '%s'", option_specs[option].name,
                         text);
    *out = text + strlen(prefix);
    return true;
}

static bool read_boundary(const struct options *options, bool once, struct boundary_options *out,
                          struct error *err)
{
    *out = (struct boundary_options){
        .kind = (enum boundary_kind)options_number(options, OPTION_BOUNDARY),
        .gap_ms = MAX_OF(options_number(options, OPTION_GAP), 0),
        .timeout_ms = options_number(options, OPTION_SNAPSHOT_TIMEOUT),
        .latest = options_number(options, OPTION_CATCH_UP) > 0,
        .apply_older = options_number(options, OPTION_OLDER) > 0,
        .by_partition = options_number(options, OPTION_SHARDS) > 0,
        .once = once,
    };
    if (options_given(options, OPTION_OLDER) && out->kind != BOUNDARY_COUNT)
        log_warning("--older has no effect with --boundary %s, whose snapshots have no markers to date them",
                    options_text(options, OPTION_BOUNDARY));
    return read_field(options, OPTION_SNAPSHOT_ID, &out->id_field, err) &&
           read_field(options, OPTION_SNAPSHOT_ROWS, &out->rows_field, err);
}

static bool check_outputs(const struct worker_stream *stream, struct error *err)
{
    const struct pipeline *pipeline = &stream->pipeline;
    struct buffer topic = {0};
    bool loops = false;
    for (enum op op = 0; op < OP_COUNT; op++) {
        topic.size = 0;
        writer_topic(&pipeline->output, pipeline->stream, op, &topic);
        loops |= bytes_equal(buffer_bytes(&topic), bytes_of(stream->topic));
    }
    buffer_free(&topic);
    return !loops || error_set(err, ERROR_USAGE, "--output-topic is the input topic, %s", stream->topic);
}

/* A table can be printed but not published, so its preview is planned as for the default format. */
static bool read_pipeline(const struct options *options, enum shard_mode mode, struct pipeline *out,
                          struct error *err)
{
    if (mode == SHARD_PUBLISH || options_number(options, OPTION_OUTPUT_FORMAT) != OUTPUT_TABLE)
        return settings_pipeline(options, COMMAND_RUN, TO_TOPIC, out, err);
    bool ok = settings_pipeline(options, COMMAND_RUN, TO_STANDARD_OUTPUT, out, err) &&
              settings_output(options, out->output.registry, TO_TOPIC, &out->output, err);
    out->output.format = OUTPUT_JSON;
    return ok;
}

static bool read_stream(const struct options *options, const struct worker_options *worker,
                        struct worker_stream *stream, struct service_stream *extra, struct error *err)
{
    if (!options_require(options, OPTION_TOPIC, err) ||
        !read_pipeline(options, worker->mode, &stream->pipeline, err))
        return false;
    stream->topic = options_text(options, OPTION_TOPIC);
    stream->create_topics = !options_flag(options, OPTION_NO_CREATE_TOPICS);
    extra->report_file = options_text(options, OPTION_REPORT);
    stream->hooks.context = extra;
    if (worker->mode == SHARD_PUBLISH) {
        stream->state_dir = options_text(options, OPTION_STATE);
        stream->hooks.report = extra->report_file ? append_report : NULL;
    } else {
        stream->hooks.preview = print_plan;
    }
    return settings_output(options, stream->pipeline.output.registry, TO_STANDARD_OUTPUT, &extra->preview,
                           err) &&
           connection_partitions(options, &stream->partitions, err) &&
           read_boundary(options, worker->once, &stream->boundary, err) &&
           shard_check(&stream->pipeline, &stream->boundary, err) && check_outputs(stream, err);
}

bool service_open(const struct invocation *invocation, enum shard_mode mode, struct service *out,
                  struct error *err)
{
    const struct options *first = invocation->streams[0];
    size_t count = invocation->stream_count;
    *out = (struct service){
        .worker = {.app = options_text(first, OPTION_APP),
                   .streams = memory_new(count, sizeof *out->worker.streams),
                   .stream_count = count,
                   .mode = mode,
                   /* `check` cannot know how `run` will be started, and so must allow --boundary drain. */
                   .once = invocation->command != COMMAND_RUN || options_flag(first, OPTION_ONCE),
                   .timeout_ms = options_number(first, OPTION_BROKER_TIMEOUT),
                   .memory_bytes = (size_t)options_number(first, OPTION_MEMORY)},
        .extras = memory_new(count, sizeof *out->extras),
    };
    if (!names_check_app(out->worker.app, err) || !connection_check_shared(invocation, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct options *options = invocation->streams[i];
        if (!read_stream(options, &out->worker, &out->worker.streams[i], &out->extras[i], err))
            return count > 1 && error_wrap(err, "stream %s", options_stream(options));
    }
    return true;
}

/* Streams with no folder of their own get one that goes when the service closes. */
static bool make_scratch_dir(struct service *service, struct error *err)
{
    for (size_t i = 0; i < service->worker.stream_count; i++) {
        struct worker_stream *stream = &service->worker.streams[i];
        if (stream->state_dir)
            continue;
        if (!service->scratch_dir) {
            char *dir = memory_format("%s/snapcdc-XXXXXX", file_scratch_directory());
            if (!mkdtemp(dir)) {
                error_put_errno(err, "cannot make a folder in %s", file_scratch_directory());
                free(dir);
                return error_hint(err, "set TMPDIR to a folder on a local disk");
            }
            service->scratch_dir = dir;
        }
        stream->state_dir = service->scratch_dir;
    }
    return true;
}

bool service_run(const struct invocation *invocation, struct service *service, struct error *err)
{
    if (!connection_cluster(invocation->streams[0], &service->worker.cluster, err))
        return false;
    if (!service->worker.once)
        cluster_limit_wait(service->worker.cluster, LONGEST_SERVICE_WAIT_MS);
    /* A report that cannot be written is better found now than after its commit. */
    for (size_t i = 0; i < service->worker.stream_count; i++)
        if (service->worker.streams[i].hooks.report &&
            !file_append(service->extras[i].report_file, BYTES(""), err))
            return false;
    return make_scratch_dir(service, err) && worker_run(&service->worker, err);
}

void service_close(struct service *service)
{
    cluster_close(service->worker.cluster);
    for (size_t i = 0; i < service->worker.stream_count; i++)
        settings_free(&service->worker.streams[i].pipeline);
    if (service->scratch_dir)
        file_remove_tree(service->scratch_dir);
    free(service->scratch_dir);
    free(service->worker.streams);
    free(service->extras);
}

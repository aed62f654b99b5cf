#include "cli/options/service.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/deliver.h"
#include "cli/options/connection.h"
#include "cli/options/database_streams.h"
#include "cli/options/polling.h"
#include "cli/options/settings.h"
#include "kafka/names.h"
#include "kafka/polled_tables.h"

enum { LONGEST_SERVICE_WAIT_MS = 30000 };

struct service_stream {
    struct worker_stream base;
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

/* A table or a page can be printed but not published, so its preview is planned as for the default format. */
static bool read_pipeline(const struct options *options, enum shard_mode mode, struct pipeline *out,
                          struct error *err)
{
    int64_t format = options_number(options, OPTION_OUTPUT_FORMAT);
    if (mode == SHARD_PUBLISH || (format != OUTPUT_TABLE && format != OUTPUT_HTML))
        return settings_pipeline(options, COMMAND_RUN, TO_TOPIC, out, err);
    bool ok = settings_pipeline(options, COMMAND_RUN, TO_STANDARD_OUTPUT, out, err) &&
              settings_output(options, out->output.registry, TO_TOPIC, &out->output, err);
    out->output.format = OUTPUT_JSON;
    return ok;
}

static bool read_input_topic(const struct options *options, bool once, struct worker_stream *stream,
                             struct error *err)
{
    stream->topic = options_text(options, OPTION_TOPIC);
    return read_boundary(options, once, &stream->boundary, err) &&
           shard_check(&stream->pipeline, &stream->boundary, err) && check_outputs(stream, err);
}

static bool require_topic(const struct options *options, struct error *err)
{
    if (options_require(options, OPTION_TOPIC, err))
        return true;
    return options_given(options, OPTION_EXEC) &&
           error_hint(err, "to poll --exec in place of reading a topic, give --every or --cron");
}

static bool build_stream(void *context, struct found_stream *found, struct error *err)
{
    const struct worker_options *worker = &((const struct service *)context)->worker;
    const struct options *options = found->options;
    struct service_stream *extra = found->built = memory_new(1, sizeof *extra);
    struct worker_stream *stream = &extra->base;

    extra->report_file = options_text(options, OPTION_REPORT);
    *stream = (struct worker_stream){.poll = found->poll,
                                     .state_dir = options_text(options, OPTION_STATE),
                                     .pipeline = {.stream = found->name, .output.topic = ""},
                                     .boundary.once = worker->once,
                                     .create_topics = !options_flag(options, OPTION_NO_CREATE_TOPICS),
                                     .hooks.context = extra};
    if (worker->mode != SHARD_PUBLISH)
        stream->hooks.preview = print_plan;
    else if (extra->report_file)
        stream->hooks.report = append_report;
    if (found->poll && found->poll->is_unusable)
        return true;
    return (found->poll || require_topic(options, err)) &&
           read_pipeline(options, worker->mode, &stream->pipeline, err) &&
           settings_output(options, stream->pipeline.output.registry, TO_STANDARD_OUTPUT, &extra->preview,
                           err) &&
           connection_partitions(options, &stream->partitions, err) &&
           (found->poll || read_input_topic(options, worker->once, stream, err));
}

static void release_stream(void *built)
{
    settings_free(&((struct service_stream *)built)->base.pipeline);
    free(built);
}

static bool take_stream(void *context, const char **stopped, const struct worker_stream **stream)
{
    const struct found_stream *found = stream_finder_take(((struct service *)context)->finder);
    *stopped = found ? found->replaces : NULL;
    *stream = found ? found->built : NULL;
    return found != NULL;
}

/* Gives the worker, which has not started, the streams that have been found. */
static void add_found_streams(struct service *service)
{
    struct worker_options *worker = &service->worker;
    for (const struct found_stream *found; (found = stream_finder_take(service->finder));) {
        size_t count = ++worker->stream_count;
        worker->streams = memory_resize(worker->streams, count, sizeof(struct worker_stream *));
        service->options = memory_resize(service->options, count, sizeof(struct options *));
        worker->streams[count - 1] = found->built;
        service->options[count - 1] = found->options;
    }
}

bool service_open(const struct invocation *invocation, enum shard_mode mode, struct service *out,
                  struct error *err)
{
    const struct options *first = invocation->streams[0];
    *out = (struct service){
        .worker = {.app = options_text(first, OPTION_APP),
                   .mode = mode,
                   /* `check` cannot know how `run` will be started, and so must allow --boundary drain. */
                   .once = invocation->command != COMMAND_RUN || mode != SHARD_PUBLISH ||
                           options_flag(first, OPTION_ONCE),
                   .timeout_ms = options_number(first, OPTION_BROKER_TIMEOUT),
                   .memory_bytes = (size_t)options_number(first, OPTION_MEMORY),
                   .has_tables = options_given(invocation->shared, OPTION_TABLES)},
        .invocation = invocation,
    };
    for (size_t i = 0; i < invocation->stream_count; i++)
        if (options_given(invocation->streams[i], OPTION_SOURCE))
            database_warn_of_file_options(invocation->streams[i]);
    if (!names_check_app(out->worker.app, err) || !connection_check_shared(invocation, err) ||
        !polling_connections(first, &out->worker.source_connections, err) ||
        !stream_finder_open(invocation, (struct stream_builder){build_stream, release_stream, out},
                            &out->finder, err))
        return false;
    add_found_streams(out);
    return true;
}

static bool is_found(void *finder, const char *stream)
{
    return stream_finder_has(finder, stream);
}

/* Only Kafka remembers a table that went, or a database that became unreachable, before this start. */
static bool list_known_tables(struct service *service, struct error *err)
{
    const struct options *shared = stream_finder_invocation(service->finder)->shared;
    struct polled_tables_request request = {.app = service->worker.app,
                                            .source_id = polling_source_id(shared),
                                            .patterns = options_list(shared, OPTION_TABLES),
                                            .skips = is_found,
                                            .context = service->finder};
    service->has_listed_known =
        !options_given(shared, OPTION_TABLES) ||
        polled_tables_list(service->worker.cluster, &request, NULL, &service->known_tables, err);
    return service->has_listed_known;
}

/* The first call follows stream_finder_open(), so it asks the database again only for known tables. */
static bool search(void *context, const struct schedule **schedule, struct error *err)
{
    struct service *service = context;
    bool is_first = !service->has_listed_known;
    bool ok = (!is_first || list_known_tables(service, err)) &&
              (is_first && !service->known_tables.count
                   ? stream_finder_outcome(service->finder, err)
                   : stream_finder_refresh(service->finder, &service->known_tables, err));
    *schedule = stream_finder_schedule(service->finder);
    return ok;
}

static bool make_scratch_dir(struct service *service, const struct invocation *invocation, struct error *err)
{
    bool is_needed =
        service->worker.mode != SHARD_PUBLISH || (options_given(invocation->shared, OPTION_TABLES) &&
                                                  !options_given(invocation->shared, OPTION_STATE));
    for (size_t i = 0; i < invocation->stream_count; i++)
        is_needed |= !options_given(invocation->streams[i], OPTION_STATE);
    if (!is_needed || service->scratch_dir)
        return true;
    char *dir = memory_format("%s/snapcdc-XXXXXX", file_scratch_directory());
    if (!mkdtemp(dir)) {
        error_put_errno(err, "cannot make a folder in %s", file_scratch_directory());
        free(dir);
        return error_hint(err, "set TMPDIR to a folder on a local disk");
    }
    service->worker.scratch_dir = service->scratch_dir = dir;
    return true;
}

/* A report that cannot be written is better found now than after its commit. */
static bool check_report_files(const struct worker_options *worker, struct error *err)
{
    for (size_t i = 0; i < worker->stream_count; i++) {
        const struct service_stream *extra = (const struct service_stream *)worker->streams[i];
        if (extra->base.hooks.report && !file_append(extra->report_file, BYTES(""), err))
            return false;
    }
    return true;
}

static bool check_reload(void *context, const struct invocation *next, struct error *err)
{
    struct service *service = context;
    if (!connection_check_unchanged(service->invocation, next, err))
        return false;
    for (size_t i = 0; i < next->stream_count; i++) {
        const char *report_file = options_text(next->streams[i], OPTION_REPORT);
        if (report_file && !file_append(report_file, BYTES(""), err))
            return false;
    }
    return make_scratch_dir(service, next, err);
}

static bool reload(void *context)
{
    struct service *service = context;
    if (!stream_finder_reload(service->finder, check_reload))
        return false;
    strings_free(&service->known_tables);
    service->has_listed_known = false;
    return true;
}

bool service_run(struct service *service, struct error *err)
{
    struct worker_options *worker = &service->worker;
    const struct schedule *unused;

    if (!connection_cluster(service->invocation->streams[0], &worker->cluster, err))
        return false;
    if (!worker->once) {
        cluster_limit_wait(worker->cluster, LONGEST_SERVICE_WAIT_MS);
        worker->discovery =
            (struct discovery){search, service, reload, stream_finder_schedule(service->finder) != NULL};
        worker->take_stream = take_stream;
    } else if (worker->has_tables) {
        if (worker->mode == SHARD_PUBLISH && !search(service, &unused, err) && !service->has_listed_known)
            return false;
        add_found_streams(service);
    }
    if (!worker->once)
        return check_report_files(worker, err) && make_scratch_dir(service, service->invocation, err) &&
               worker_run(worker, err);
    /* A failed lookup may have left no stream to report it. */
    return check_report_files(worker, err) && make_scratch_dir(service, service->invocation, err) &&
           (!worker->stream_count || worker_run(worker, err)) && stream_finder_outcome(service->finder, err);
}

void service_close(struct service *service)
{
    cluster_close(service->worker.cluster);
    stream_finder_close(service->finder);
    if (service->scratch_dir)
        file_remove_tree(service->scratch_dir);
    strings_free(&service->known_tables);
    free(service->scratch_dir);
    free(service->worker.streams);
    free(service->options);
}

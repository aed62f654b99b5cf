#include "cli/commands/capture_service.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "cli/options/database_streams.h"
#include "cli/options/outputs.h"
#include "cli/options/polling.h"
#include "cli/options/reload.h"
#include "cli/options/stream_finder.h"
#include "worker/capture_worker.h"
#include "worker/watchdog.h"

enum { POLL_MIB = 64 }; /* the least --memory that a run accepts */

struct capture_service {
    const struct invocation *invocation;
    const struct strings *known;
    capture_function *capture;
    struct stream_finder *finder;
    struct capture_worker_options worker;
    bool has_searched;
};

struct service_job {
    struct capture_job base;
    const struct capture_service *service;
    struct options *options;
    struct invocation alone; /* with only this stream */
};

static bool run_job(const struct capture_job *base, struct capture_listener listener, struct error *err)
{
    const struct service_job *job = (const struct service_job *)base;
    struct capture_mode mode = {listener, job->service->worker.threads, .is_service = true};
    return job->service->capture(&job->alone, &mode, err);
}

static bool has_own_place(const struct options *options)
{
    return options_given(options, OPTION_OUTPUT_TOPIC) || options_given(options, OPTION_LOG_DIR);
}

static bool writes_one_stream(const struct options *options)
{
    return !has_own_place(options) && !options_given(options, OPTION_OUTPUT_EXEC) &&
           !options_given(options, OPTION_OUTPUT_TO);
}

/* Finds now what would otherwise fail each poll, perhaps hours later. */
static bool check_job(const struct service_job *job, struct error *err)
{
    struct pipeline pipeline = {0};
    enum destination destination;
    bool ok = outputs_destination(&job->alone, &destination, err) &&
              settings_pipeline(job->options, COMMAND_CAPTURE, destination, &pipeline, err);
    enum output_format format = pipeline.output.format;
    settings_free(&pipeline);
    if (!ok || !writes_one_stream(job->options) ||
        (format != OUTPUT_AVRO && format != OUTPUT_CSV && format != OUTPUT_PARQUET))
        return ok;
    error_put(err, ERROR_USAGE,
              "--output-format %s has a header, so one file cannot take every poll's events",
              options_text(job->options, OPTION_OUTPUT_FORMAT));
    return error_hint(err, "with a schedule, give --log-dir for a file a poll, or --output-exec");
}

static bool build_job(void *context, struct found_stream *found, struct error *err)
{
    const struct capture_service *service = context;
    struct service_job *job = found->built = memory_new(1, sizeof *job);

    job->base = (struct capture_job){
        .name = found->name,
        .dir = memory_format("%s/%s", options_text(found->options, OPTION_STATE), found->name),
        .report_file = options_text(found->options, OPTION_REPORT),
        .poll = found->poll,
        .run = run_job};
    job->service = service;
    job->options = (struct options *)found->options;
    job->alone = *found->invocation;
    job->alone.streams = &job->options;
    job->alone.stream_count = 1;
    return found->poll->is_unusable || check_job(job, err);
}

static void release_job(void *built)
{
    free((char *)((struct service_job *)built)->base.dir);
    free(built);
}

static bool take_job(void *context, const char **stopped, const struct capture_job **job)
{
    const struct found_stream *found = stream_finder_take(((struct capture_service *)context)->finder);
    *stopped = found ? found->replaces : NULL;
    *job = found ? found->built : NULL;
    return found != NULL;
}

/* The first call follows stream_finder_open(), so it asks the database again only for known tables. */
static bool search(void *context, const struct schedule **schedule, struct error *err)
{
    struct capture_service *service = context;
    bool ok = service->has_searched || service->known->count
                  ? stream_finder_refresh(service->finder, service->known, err)
                  : stream_finder_outcome(service->finder, err);
    service->has_searched = true;
    *schedule = stream_finder_schedule(service->finder);
    return ok;
}

static bool check_stream(const struct invocation *invocation, const struct options *options,
                         struct error *err)
{
    if (options_given(options, OPTION_SOURCE))
        database_warn_of_file_options(options);
    else
        database_warn_if_unused(options);
    if (!polling_repeats(invocation, options)) {
        error_put(err, ERROR_USAGE, "stream %s has no schedule, though another has", options_stream(options));
        return error_hint(err, "give it `every` or `cron`, or pick the others with --stream");
    }
    if (!options_given(options, OPTION_SOURCE) && !options_given(options, OPTION_EXEC) &&
        !invocation->operands.count)
        return error_set(err, ERROR_USAGE, "there is nothing to poll: give --source, --exec or files");
    return options_require(options, OPTION_STATE, err);
}

/* Streams are polled side by side only if none writes where another may. */
static bool plan_worker(const struct invocation *invocation, struct capture_worker_options *worker,
                        bool *are_apart, struct error *err)
{
    bool has_tables = options_given(invocation->shared, OPTION_TABLES);
    *are_apart = true;
    size_t threads, count = invocation->stream_count + has_tables;

    if (!polling_connections(invocation->shared, &threads, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct options *options =
            i < invocation->stream_count ? invocation->streams[i] : invocation->shared;
        const char *file = options_text(options, OPTION_OUTPUT);
        if (!(has_tables && i == 0 && !options_stream(options)) && !check_stream(invocation, options, err))
            return false;
        *are_apart &= has_own_place(options) || (has_tables && file && strstr(file, STREAM_TOKEN));
        worker->writes_standard_output |= writes_one_stream(options) && (!file || strcmp(file, "-") == 0);
    }
    threads = MIN_OF(threads, (size_t)options_number(invocation->shared, OPTION_MEMORY) / (POLL_MIB * MIB));
    worker->threads = *are_apart ? MAX_OF(has_tables ? threads : MIN_OF(threads, count), 1) : 1;
    return true;
}

static bool check_reload(void *context, const struct invocation *next, struct error *err)
{
    static const enum option fixed[] = {OPTION_HTTP, OPTION_MEMORY, OPTION_SOURCE_CONNECTIONS};
    const struct capture_service *service = context;
    bool are_apart;

    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (!options_agree(service->invocation->shared, next->shared, fixed[i]))
            return reload_needs_restart(fixed[i], err);
    if (!plan_worker(next, &(struct capture_worker_options){0}, &are_apart, err))
        return false;
    if (are_apart || service->worker.threads == 1)
        return true;
    error_put(err, ERROR_USAGE, "streams may now share an output, but this process polls them side by side");
    return error_hint(err, "restart the service");
}

static bool reload(void *context)
{
    struct capture_service *service = context;
    bool ok = stream_finder_reload(service->finder, check_reload);
    service->has_searched &= !ok;
    return ok;
}

bool capture_service_run(const struct invocation *invocation, const struct strings *known,
                         capture_function *capture, struct error *err)
{
    struct capture_service service = {invocation, known, capture, .worker.take_job = take_job};
    const char *address = options_text(invocation->shared, OPTION_HTTP);
    struct watchdog watchdog;
    bool are_apart;

    stop_declare_service();
    stop_accept_reloads();
    file_raise_limit();
    watchdog_start(&watchdog);
    bool ok = plan_worker(invocation, &service.worker, &are_apart, err) &&
              stream_finder_open(invocation, (struct stream_builder){build_job, release_job, &service},
                                 &service.finder, err) &&
              (!address || server_start(address, SERVER_STUCK_AFTER_MS, &service.worker.server, err));
    if (ok) {
        service.worker.discovery =
            (struct discovery){search, &service, reload, stream_finder_schedule(service.finder) != NULL};
        ok = capture_worker_run(&service.worker, err);
    }
    server_stop(service.worker.server);
    stream_finder_close(service.finder);
    watchdog_stop(&watchdog);
    return ok;
}

#include <stdlib.h>
#include <unistd.h>

#include "apply/failed.h"
#include "apply/feed_topic.h"
#include "base/log.h"
#include "capture/change_log.h"
#include "cli/commands/apply_service.h"
#include "cli/commands/commands.h"
#include "cli/options/apply_settings.h"
#include "cli/options/settings.h"
#include "kafka/names.h"

bool apply_reads_topic(const struct invocation *invocation)
{
    const struct options *options = invocation->streams[0];
    return !invocation->operands.count &&
           (options_given(options, OPTION_TOPIC) || options_given(options, OPTION_BROKERS) ||
            options_list(options, OPTION_KAFKA_PROPERTY)->count);
}

/* A service waits for its database for ever. So does a pipe, which cannot be read again. */
static int64_t retry_limit_ms(const struct apply_job *job)
{
    bool ends =
        job->files || options_flag(job->options, OPTION_ONCE) || options_flag(job->options, OPTION_FAILED);
    bool piped = job->files && strcmp(job->files->items[0], "-") == 0;
    if (!ends || (piped && !options_given(job->options, OPTION_BROKER_TIMEOUT)))
        return -1;
    return options_number(job->options, OPTION_BROKER_TIMEOUT);
}

static struct apply_options apply_options_of(const struct apply_job *job)
{
    const struct options *options = job->options;
    struct apply_options settings = apply_settings(options, OPTION_TO);
    settings.stream = options_given(options, OPTION_STREAM) ? options_stream(options) : NULL;
    settings.topic = job->files ? NULL : options_text(options, OPTION_TOPIC);
    settings.stats = job->stats;
    settings.memory_bytes = job->memory_bytes;
    settings.retry_limit_ms = retry_limit_ms(job);
    return settings;
}

static bool print_failed(const struct apply_job *job, struct error *err)
{
    struct apply_options options = apply_options_of(job);
    return failed_print(&options, err);
}

static bool apply_files(const struct apply_job *job, const struct event_reader_options *input,
                        struct error *err)
{
    struct apply_options options = apply_options_of(job);
    struct event_reader *reader = NULL;
    struct applier *applier = NULL;
    bool ok = event_reader_open_files(job->files, input, &reader, err) &&
              applier_open(&options, &applier, err) && feed_files(applier, reader, err);
    applier_close(applier);
    event_reader_close(reader);
    return ok;
}

static bool apply_topic(const struct apply_job *job, const struct event_reader_options *input,
                        struct error *err)
{
    struct apply_options options = apply_options_of(job);
    char *group = names_apply_group(options_text(job->options, OPTION_APP));
    struct feed_topic feed = {.cluster = job->cluster,
                              .stats = job->stats,
                              .topic = options.topic,
                              .lag_group = group,
                              .memory_bytes = job->memory_bytes / 8,
                              .once = options_flag(job->options, OPTION_ONCE),
                              .retry_limit_ms = options.retry_limit_ms};
    struct event_reader *reader = NULL;
    struct applier *applier = NULL;
    bool ok = options_require(job->options, OPTION_TOPIC, err) &&
              event_reader_open_topic(feed.topic, input, &reader, err) &&
              applier_open(&options, &applier, err) && feed_topic(applier, reader, &feed, err);
    applier_close(applier);
    event_reader_close(reader);
    free(group);
    return ok;
}

static bool apply_stream(const struct apply_job *job, struct error *err)
{
    if (!options_require(job->options, OPTION_TO, err))
        return false;
    if (options_flag(job->options, OPTION_FAILED))
        return print_failed(job, err);
    struct registry *registry = settings_registry(job->options);
    struct output_options output = {0};
    struct event_reader_options input = {.key = options_list(job->options, OPTION_KEY)};
    bool ok = settings_output(job->options, registry, TO_FILE, &output, err) &&
              settings_input(job->options, registry, &input.input, err);
    memcpy((void *)input.op_names, (const void *)output.op_names, sizeof input.op_names);
    ok = ok && (job->files ? apply_files : apply_topic)(job, &input, err);
    registry_free(registry);
    return ok;
}

/* Finds what is wrong with a stream's options without connecting, for a reload. */
static bool check_stream(const struct options *options, struct error *err)
{
    struct apply_options settings = apply_options_of(&(struct apply_job){.options = options});
    struct registry *registry = settings_registry(options);
    struct output_options output;
    struct input_options input;

    bool ok = options_require(options, OPTION_TO, err) && options_require(options, OPTION_TOPIC, err) &&
              settings_output(options, registry, TO_FILE, &output, err) &&
              settings_input(options, registry, &input, err) && applier_check(&settings, err);
    registry_free(registry);
    return ok;
}

static bool print_all_failed(const struct invocation *invocation, struct apply_job job, struct error *err)
{
    bool ok = true;
    for (size_t i = 0; i < invocation->stream_count; i++) {
        struct error cause = {0};
        job.options = invocation->streams[i];
        if (apply_stream(&job, &cause))
            continue;
        error_put_place(&cause, "stream %s", options_stream(job.options));
        log_failure(LOG_LEVEL_ERROR, &cause);
        ok = error_set(err, cause.kind, "not every stream was applied");
    }
    return ok;
}

bool command_apply(const struct invocation *invocation, struct error *err)
{
    struct apply_job job = {.options = invocation->streams[0],
                            .memory_bytes = (size_t)options_number(invocation->shared, OPTION_MEMORY)};
    struct strings standard_input = {(char *[]){"-"}, 1}, files = {0};
    if (invocation->operands.count) {
        /* So that all the files of a --log-dir can be named at once. */
        for (size_t i = 0; i < invocation->operands.count; i++)
            if (!change_log_is_report(invocation->operands.items[i]))
                strings_add(&files, bytes_of(invocation->operands.items[i]));
        job.files = files.count ? &files : &invocation->operands;
    } else if (options_flag(job.options, OPTION_FAILED)) {
        if (invocation->stream_count > 1)
            return print_all_failed(invocation, job, err);
    } else if (apply_reads_topic(invocation)) {
        return apply_service_run(invocation, (struct apply_work){apply_stream, check_stream}, err);
    } else {
        job.files = &standard_input;
        if (isatty(STDIN_FILENO)) {
            error_put(err, ERROR_USAGE, "there are no events to apply");
            return error_hint(err, "name files, pipe events in, or pass --brokers and --topic");
        }
    }
    bool ok = invocation_one_stream(invocation, &job.options, err) && apply_stream(&job, err);
    strings_free(&files);
    return ok;
}

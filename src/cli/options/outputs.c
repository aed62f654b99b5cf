#include "cli/options/outputs.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "apply/sink.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/options/apply_settings.h"
#include "cli/options/connection.h"

static const char *output_file(const struct options *options)
{
    const char *file = options_text(options, OPTION_OUTPUT);
    return file && strcmp(file, "-") != 0 ? file : NULL;
}

/* NULL if there is no pattern. The caller frees it. */
static char *path_for(const char *pattern, const char *stream)
{
    struct buffer path = {0};
    if (!pattern)
        return NULL;
    text_add_expanded(&path, pattern, STREAM_TOKEN, stream);
    return buffer_string(&path);
}

static bool check_apart(const char *output, const struct strings *inputs, struct error *err)
{
    struct stat ours, theirs;
    if (!output || stat(output, &ours) != 0 || !S_ISREG(ours.st_mode))
        return true;
    for (size_t i = 0; i < inputs->count; i++)
        if (stat(inputs->items[i], &theirs) == 0 && ours.st_dev == theirs.st_dev &&
            ours.st_ino == theirs.st_ino)
            return error_set(err, ERROR_USAGE, "--output would replace %s, which is an input",
                             inputs->items[i]);
    return true;
}

/* A file's name never chooses the format, though its ending leads people to expect so. */
static void warn_of_ending(const struct options *options)
{
    static const char *const endings[] = {"csv", "html", "parquet", "avro", NULL};
    const char *file = output_file(options), *dot = file ? strrchr(file, '.') : NULL;
    if (dot && text_find(endings, bytes_of(dot + 1)) >= 0 && !options_given(options, OPTION_OUTPUT_FORMAT) &&
        !options_flag(options, OPTION_SUMMARY))
        log_warning("%s gets JSON Lines, whatever its name; for %s, add --output-format %s", file, dot + 1,
                    dot + 1);
}

bool outputs_destination(const struct invocation *invocation, enum destination *out, struct error *err)
{
    const struct options *options = invocation->streams[0];
    char *file =
        path_for(output_file(options), options_stream(options) ? options_stream(options) : DEFAULT_STREAM);
    bool is_apart = check_apart(file, &invocation->operands, err);
    free(file);
    if (!is_apart)
        return false;
    warn_of_ending(options);
    bool to_topic = options_given(options, OPTION_OUTPUT_TOPIC);
    int count = to_topic + (output_file(options) != NULL) + options_given(options, OPTION_OUTPUT_EXEC) +
                options_given(options, OPTION_LOG_DIR) + options_given(options, OPTION_OUTPUT_TO);
    *out = to_topic ? TO_TOPIC : count ? TO_FILE : TO_STANDARD_OUTPUT;
    return count <= 1 ||
           error_set(err, ERROR_USAGE,
                     "give only one of --output, --output-topic, --output-to, --output-exec and --log-dir");
}

/* A path may be spelled in many ways and a command may hold a secret, so those are only named. */
static void describe(const struct options *options, struct delivery *delivery)
{
    static const enum option details[] = {OPTION_OUTPUT_TOPIC, OPTION_OUTPUT_FORMAT, OPTION_KEY_FORMAT,
                                          OPTION_OP_NAMES,     OPTION_OP_FIELD,      OPTION_DIFF_FIELD,
                                          OPTION_TOMBSTONES};
    const char *named = delivery->file           ? " --output FILE"
                        : delivery->command.text ? " --output-exec COMMAND"
                                                 : " --log-dir DIR";
    if (delivery->file || delivery->command.text || delivery->log_dir)
        buffer_format(&delivery->description, "%s", named);
    else if (!delivery->output->topic)
        return;
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        const struct strings *values = options_list(options, details[i]);
        for (size_t n = 0; options_given(options, details[i]) && n < values->count; n++)
            buffer_format(&delivery->description, " --%s=%s", option_specs[details[i]].name,
                          values->items[n]);
    }
}

/* The plan keeps part of --memory meanwhile. */
static bool open_target(const struct options *options, struct delivery *delivery, struct error *err)
{
    struct apply_options target = apply_settings(options, OPTION_OUTPUT_TO);
    target.memory_bytes = (size_t)options_number(options, OPTION_MEMORY) / 2;
    target.op_names = delivery->output->op_names;
    buffer_format(&delivery->description, " --output-to URL%s%s%s", target.table ? " --table=" : "",
                  target.table ? target.table : "", target.history ? " --history" : "");
    return apply_sink_open(&target, &delivery->change_sink, err) || error_wrap(err, "--output-to");
}

bool outputs_open(const struct options *options, const char *stream, const struct output_options *output,
                  struct delivery *out, struct error *err)
{
    *out = (struct delivery){.output = output,
                             .file = path_for(output_file(options), stream),
                             .command = options_command(options, OPTION_OUTPUT_EXEC),
                             .log_dir = path_for(options_text(options, OPTION_LOG_DIR), stream),
                             .dead_letter_file = path_for(options_text(options, OPTION_DEAD_LETTER), stream)};
    describe(options, out);
    if (options_given(options, OPTION_OUTPUT_TO) && !open_target(options, out, err))
        return false;
    /* Found only after the events, this failure would have every run send them again. */
    const char *report = options_text(options, OPTION_REPORT);
    if (report && !file_exists(report) && !file_append(report, (struct bytes){0}, err))
        return false;
    return !output->topic || connection_sink(options, &out->sink, err);
}

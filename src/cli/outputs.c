#include "cli/outputs.h"

#include "cli/connection.h"

static const char *output_file(const struct options *options)
{
    const char *file = options_text(options, OPTION_OUTPUT);
    return file && strcmp(file, "-") != 0 ? file : NULL;
}

bool outputs_destination(const struct options *options, enum destination *out, struct error *err)
{
    bool to_topic = options_given(options, OPTION_OUTPUT_TOPIC);
    int count = to_topic + (output_file(options) != NULL) + options_given(options, OPTION_OUTPUT_EXEC) +
                options_given(options, OPTION_LOG_DIR);
    *out = to_topic ? TO_TOPIC : count ? TO_FILE : TO_STANDARD_OUTPUT;
    return count <= 1 || error_set(err, ERROR_USAGE,
                                   "give only one of --output, --output-topic, --output-exec and --log-dir");
}

bool outputs_open(const struct options *options, const struct output_options *output, struct delivery *out,
                  struct error *err)
{
    *out = (struct delivery){.output = output,
                             .file = output_file(options),
                             .command = options_text(options, OPTION_OUTPUT_EXEC),
                             .log_dir = options_text(options, OPTION_LOG_DIR),
                             .dead_letter_file = options_text(options, OPTION_DEAD_LETTER)};
    return !output->topic || connection_sink(options, &out->sink, err);
}

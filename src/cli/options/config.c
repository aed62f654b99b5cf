/* Not inih: it cuts long lines and section names without a word, drops empty sections, and reads a
 * semicolon in a password as a comment. Only Debian's patched build lets a program change that. */
#include "cli/options/config.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

enum { MAX_FILE_BYTES = 4 * 1024 * 1024 };

typedef bool line_function(void *context, struct bytes line, struct error *err);

/* Leaves out blank lines and comments. */
static bool for_each_line(const char *path, line_function *take, void *context, struct error *err)
{
    struct buffer text = {0};
    bool ok = file_load(path, MAX_FILE_BYTES, &text, err);
    struct bytes rest = buffer_bytes(&text), line = {0};
    if (rest.size >= 3 && memcmp(rest.data, "\xEF\xBB\xBF", 3) == 0)
        rest = bytes_from(rest, 3);
    for (int number = 1; ok && rest.size; number++) {
        const char *end = memchr(rest.data, '\n', rest.size);
        bytes_take(&rest, end ? (size_t)(end - rest.data) + 1 : rest.size, &line);
        line = text_trim(line);
        if (line.size && line.data[0] != '#' && line.data[0] != ';' && !take(context, line, err))
            ok = error_wrap(err, "%s line %d", path, number);
    }
    buffer_free(&text);
    return ok;
}

static bool split_line(struct bytes line, struct bytes *name, struct bytes *value, struct error *err)
{
    const char *sign = memchr(line.data, '=', line.size);
    if (!sign)
        return error_set(err, ERROR_USAGE, "expected NAME = VALUE");
    *name = text_trim((struct bytes){line.data, (size_t)(sign - line.data)});
    *value = text_trim(bytes_from(line, (size_t)(sign - line.data) + 1));
    return true;
}

struct reading {
    struct config *config;
    struct option_set *set; /* NULL in [kafka] */
    enum command command;   /* of its section, or COMMAND_COUNT */
};

static bool open_command_section(struct reading *reading, struct bytes title)
{
    enum command command = 0;
    while (command < COMMAND_COUNT && !bytes_equal(title, bytes_of(command_specs[command].name)))
        command++;
    reading->command = command;
    if (command == COMMAND_COUNT)
        return false;
    if (!reading->config->commands[command])
        reading->config->commands[command] = memory_new(1, sizeof *reading->set);
    reading->set = reading->config->commands[command];
    return true;
}

static bool open_section(struct reading *reading, struct bytes title, struct error *err)
{
    struct config *config = reading->config;
    struct bytes name = title, word;
    if (open_command_section(reading, title))
        return true;
    if (bytes_equal(title, BYTES("kafka"))) {
        reading->set = NULL;
        return true;
    }
    if (!bytes_take(&name, strlen("stream "), &word) || !bytes_equal(word, BYTES("stream "))) {
        error_set(err, ERROR_USAGE, "unknown section [%.*s]", BYTES_ARGS(title));
        return error_hint(err, "sections are [stream NAME], [kafka] and a command, such as [apply]; shared "
                               "defaults go above them");
    }
    name = text_trim(name);
    for (size_t i = 0; i < config->stream_count; i++)
        if (bytes_equal(bytes_of(config->streams[i].name), name))
            return error_set(err, ERROR_USAGE, "stream %.*s has a second section", BYTES_ARGS(name));
    config->streams = memory_resize(config->streams, config->stream_count + 1, sizeof *config->streams);
    struct config_stream *stream = &config->streams[config->stream_count++];
    *stream = (struct config_stream){.name = memory_copy(name.data, name.size)};
    reading->set = &stream->set;
    return true;
}

static bool expand(struct bytes text, struct buffer *out, struct error *err)
{
    for (;;) {
        const char *open = memmem(text.data, text.size, "${", 2);
        const char *close = open ? memchr(open, '}', (size_t)(text.data + text.size - open)) : NULL;
        if (!close)
            break;
        char *name = memory_copy(open + 2, (size_t)(close - open) - 2);
        const char *value = getenv(name);
        if (!value)
            error_set(err, ERROR_USAGE, "the environment variable %s is not set", name);
        free(name);
        if (!value)
            return false;
        buffer_add(out, text.data, (size_t)(open - text.data));
        buffer_add_string(out, value);
        text = bytes_from(text, (size_t)(close - text.data) + 1);
    }
    buffer_add_bytes(out, text);
    return true;
}

static bool take_setting(void *context, struct bytes line, struct error *err)
{
    struct reading *reading = context;
    struct bytes name, value;
    enum option option = OPTION_KAFKA_PROPERTY;
    if (line.data[0] == '[' && line.data[line.size - 1] == ']')
        return open_section(reading, text_trim((struct bytes){line.data + 1, line.size - 2}), err);
    if (!split_line(line, &name, &value, err) ||
        (reading->set && !option_set_find_option(name, FOR_ALL, &option, err)))
        return false;
    if (option == OPTION_CONFIG || option == OPTION_STREAM)
        return error_set(err, ERROR_USAGE, "--%s cannot be set in the config file",
                         option_specs[option].name);
    if (reading->command != COMMAND_COUNT && !(option_specs[option].commands & 1U << reading->command))
        return error_set(err, ERROR_USAGE, "%s does not take --%s", command_specs[reading->command].name,
                         option_specs[option].name);
    struct buffer text = {0};
    if (!reading->set)
        buffer_format(&text, "%.*s=", BYTES_ARGS(name));
    bool ok =
        expand(value, &text, err) && option_set_set(reading->set ? reading->set : &reading->config->shared,
                                                    option, buffer_bytes(&text), err);
    buffer_free(&text);
    return ok;
}

bool config_read(const char *path, struct config *out, struct error *err)
{
    return for_each_line(path, take_setting, &(struct reading){out, &out->shared, COMMAND_COUNT}, err);
}

void config_free(struct config *config)
{
    option_set_free(&config->shared);
    for (size_t i = 0; i < config->stream_count; i++) {
        free(config->streams[i].name);
        option_set_free(&config->streams[i].set);
    }
    free(config->streams);
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        if (config->commands[command])
            option_set_free(config->commands[command]);
        free(config->commands[command]);
    }
}

static bool take_property(void *properties, struct bytes line, struct error *err)
{
    struct bytes name, value;
    if (!split_line(line, &name, &value, err))
        return false;
    char *pair = memory_format("%.*s=%.*s", BYTES_ARGS(name), BYTES_ARGS(value));
    strings_add(properties, bytes_of(pair));
    free(pair);
    return true;
}

bool config_read_properties(const char *path, struct strings *out, struct error *err)
{
    return for_each_line(path, take_property, out, err);
}

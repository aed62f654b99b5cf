#include "cli/options/options.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/options/arguments.h"
#include "cli/options/config.h"

enum { MAX_STREAM_NAME_BYTES = 180 }; /* with the app and a suffix, it must fit a topic's 249 */

struct sources {
    int arg_count;
    char *const *args;
    struct option_set flags, environment, defaults;
    struct config config;
};

struct options {
    enum command command;
    const struct sources *sources;
    const struct option_set *section; /* or NULL */
    const char *stream;
    char *topic, *report; /* each with {stream} filled in, or NULL if it has none */
    struct strings properties;

    /* For derived options. */
    struct option_set *overrides;
    bool withdrawn[OPTION_COUNT];
    char *own_name;
    const struct source_table *table;
};

/* `check` answers for `run`, so it takes that section unless it has its own. */
static const struct option_set *command_section(const struct options *options)
{
    struct option_set *const *sections = options->sources->config.commands;
    return options->command == COMMAND_CHECK && !sections[COMMAND_CHECK] ? sections[COMMAND_RUN]
                                                                         : sections[options->command];
}

/* NULL if only the table has a word on it. *rank is lower for a source that wins over others. */
static const struct setting *find_ranked(const struct options *options, enum option option, size_t *rank)
{
    const struct sources *sources = options->sources;
    /* Files and variables that are older than the other services' --http have it for the sake of `run`. */
    bool is_shared = option != OPTION_HTTP || options->command == COMMAND_RUN;
    const struct option_set *sets[] = {options->overrides,
                                       &sources->flags,
                                       is_shared ? &sources->environment : NULL,
                                       command_section(options),
                                       is_shared ? options->section : NULL,
                                       is_shared ? &sources->config.shared : NULL};
    size_t count = options->withdrawn[option] ? 1 : COUNT_OF(sets);
    for (*rank = 0; option_specs[option].commands & 1U << options->command && *rank < count; ++*rank)
        if (sets[*rank] && sets[*rank]->settings[option].given)
            return &sets[*rank]->settings[option];
    *rank = SIZE_MAX;
    return NULL;
}

static const struct setting *find_given(const struct options *options, enum option option)
{
    size_t rank;
    return find_ranked(options, option, &rank);
}

bool options_choose(const struct options *options, enum option one, enum option other, enum option *out,
                    struct error *err)
{
    size_t one_rank, other_rank;
    find_ranked(options, one, &one_rank);
    find_ranked(options, other, &other_rank);
    *out = one_rank < other_rank ? one : other;
    return one_rank != other_rank || error_set(err, ERROR_USAGE, "give either --%s or --%s",
                                               option_specs[one].name, option_specs[other].name);
}

static const struct setting *find(const struct options *options, enum option option)
{
    const struct setting *given = find_given(options, option);
    return given ? given : &options->sources->defaults.settings[option];
}

const char *options_stream(const struct options *options)
{
    return options->stream;
}

bool options_given(const struct options *options, enum option option)
{
    return find_given(options, option) != NULL;
}

const char *options_text(const struct options *options, enum option option)
{
    const struct strings *values = &find(options, option)->values;
    if (option == OPTION_TOPIC && options->topic)
        return options->topic;
    if (option == OPTION_REPORT && options->report)
        return options->report;
    if (values->count)
        return values->items[values->count - 1];
    return option == OPTION_TOPIC ? options->stream : NULL;
}

bool options_is(const struct options *options, enum option option, const char *word)
{
    return text_equal_caseless(bytes_of(options_text(options, option)), bytes_of(word));
}

bool options_flag(const struct options *options, enum option option)
{
    return options_number(options, option) > 0;
}

int64_t options_number(const struct options *options, enum option option)
{
    const struct setting *setting = find(options, option);
    return setting->given ? setting->number : -1;
}

const struct strings *options_list(const struct options *options, enum option option)
{
    return option == OPTION_KAFKA_PROPERTY ? &options->properties : &find(options, option)->values;
}

bool options_agree(const struct options *a, const struct options *b, enum option option)
{
    struct options given_a = {a->command, a->sources, a->section, .properties = a->properties};
    struct options given_b = {b->command, b->sources, b->section, .properties = b->properties};
    const struct strings *these = options_list(&given_a, option), *those = options_list(&given_b, option);
    size_t same = 0;
    while (same < these->count && same < those->count && strcmp(these->items[same], those->items[same]) == 0)
        same++;
    return same == these->count && same == those->count;
}

bool options_equal(const struct options *a, const struct options *b)
{
    for (enum option option = 0; option < OPTION_COUNT; option++)
        if (option != OPTION_LOG_LEVEL && option != OPTION_LOG_FORMAT && option != OPTION_TABLES &&
            !options_agree(a, b, option))
            return false;
    return true;
}

struct shell_command options_command(const struct options *options, enum option option)
{
    return (struct shell_command){.text = options_text(options, option),
                                  .last_status_only = options_number(options, OPTION_PIPEFAIL) > 0};
}

bool options_require(const struct options *options, enum option option, struct error *err)
{
    const struct command_spec *command = &command_specs[options->command];
    if (options_text(options, option))
        return true;
    error_set(err, ERROR_USAGE, "%s needs --%s %s", command->name, option_specs[option].name,
              option_specs[option].value);
    return error_hint(err, "for example: %s", command->example);
}

static bool is_public_property(struct bytes name)
{
    static const char *const words[] = {"password", "secret", "key", "token", "jaas", "oauthbearer", "pem"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (memmem(name.data, name.size, words[i], strlen(words[i])))
            return false;
    return true;
}

void options_describe(const struct options *options, struct buffer *out)
{
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const struct option_spec *spec = &option_specs[option];
        const struct strings *values = options_list(options, option);
        for (size_t i = 0; spec->commands & 1U << options->command && i < values->count; i++) {
            struct bytes value = bytes_of(values->items[i]), name = {value.data, strcspn(value.data, "=")};
            bool is_secret = spec->takes == TAKES_SECRET || spec->takes == TAKES_SECRETS;
            bool hidden =
                is_secret || (spec->takes == TAKES_PROPERTY &&
                              (spec != &option_specs[OPTION_KAFKA_PROPERTY] || !is_public_property(name)));
            if (hidden)
                value.size = is_secret ? 0 : name.size + 1;
            if (i && spec->takes == TAKES_LIST)
                out->data[out->size - 1] = ',';
            else
                buffer_format(out, "%s = ", spec->name);
            text_add_printable(out, value);
            buffer_add_string(out, hidden ? "(hidden)\n" : "\n");
        }
    }
}

static void add_properties(struct options *options, const struct option_set *set)
{
    const struct strings *values = set ? &set->settings[OPTION_KAFKA_PROPERTY].values : NULL;
    for (size_t i = 0; values && i < values->count; i++)
        strings_add(&options->properties, bytes_of(values->items[i]));
}

static bool gather_properties(struct options *options, struct error *err)
{
    const char *file = options_text(options, OPTION_KAFKA_CONFIG);
    add_properties(options, &options->sources->config.shared);
    add_properties(options, options->section);
    add_properties(options, command_section(options));
    if (file && !config_read_properties(file, &options->properties, err))
        return false;
    add_properties(options, &options->sources->environment);
    add_properties(options, &options->sources->flags);
    return true;
}

static bool check_name(const char *what, const char *name, const char *marks, struct error *err)
{
    bool fit = *name && *name != '.' && strlen(name) <= MAX_STREAM_NAME_BYTES;
    for (const char *c = name; fit && *c; c++)
        fit = isalnum((unsigned char)*c) || strchr(marks, *c);
    if (fit)
        return true;
    error_set(err, ERROR_USAGE, "'%s' cannot name %s", name, what);
    return error_hint(err, "use up to %d letters, digits and any of %s", MAX_STREAM_NAME_BYTES, marks);
}

bool options_check_stream(const char *name, struct error *err)
{
    return check_name("a stream", name, "_-.", err);
}

/* The option as it was given, if it has {stream}; or NULL. */
static const char *pattern_of(const struct options *options, enum option option)
{
    const struct setting *given = find_given(options, option);
    return given && strstr(given->values.items[0], STREAM_TOKEN) ? given->values.items[0] : NULL;
}

static void expand(const char *pattern, const char *stream, char **expanded)
{
    struct buffer text = {0};
    free(*expanded);
    *expanded = NULL;
    if (!pattern || !stream)
        return;
    text_add_expanded(&text, pattern, STREAM_TOKEN, stream);
    *expanded = buffer_string(&text);
}

static void expand_patterns(struct options *options)
{
    expand(pattern_of(options, OPTION_TOPIC), options->stream, &options->topic);
    expand(pattern_of(options, OPTION_REPORT), options->stream ? options->stream : DEFAULT_STREAM,
           &options->report);
}

/* With no name, these work on all streams, or take the name from a table. */
static bool check_topic_pattern(const struct options *options, struct error *err)
{
    if (options->stream || !pattern_of(options, OPTION_TOPIC) || options_given(options, OPTION_TABLES) ||
        options_given(options, OPTION_SOURCE_TABLE) ||
        1U << options->command & (FOR(STATUS) | FOR(HELD) | FOR(STATE) | FOR(CAPTURE)))
        return true;
    error_put(err, ERROR_USAGE, "--topic has {stream}, but nothing names a stream");
    return error_hint(err, "give --stream NAME, or [stream NAME] sections in the config file");
}

static struct options *options_new(const struct invocation *invocation, const struct option_set *section)
{
    struct options *options = memory_new(1, sizeof *options);
    *options =
        (struct options){.command = invocation->command, .sources = invocation->sources, .section = section};
    return options;
}

static bool add_stream(struct invocation *invocation, const char *name, const struct option_set *section,
                       struct error *err)
{
    for (size_t i = 0; name && i < invocation->stream_count; i++)
        if (strcmp(invocation->streams[i]->stream, name) == 0)
            return true;
    struct options *options = options_new(invocation, section);
    invocation->streams =
        memory_resize(invocation->streams, invocation->stream_count + 1, sizeof(struct options *));
    invocation->streams[invocation->stream_count++] = options;
    options->stream = name || options_given(options, OPTION_TABLES) || pattern_of(options, OPTION_TOPIC)
                          ? name
                          : options_text(options, OPTION_TOPIC);
    expand_patterns(options);
    return check_topic_pattern(options, err) &&
           (!options->stream || options_check_stream(options->stream, err)) &&
           check_name("an app", options_text(options, OPTION_APP), "_-", err) &&
           gather_properties(options, err);
}

static const struct option_set *find_section(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->stream_count; i++)
        if (strcmp(config->streams[i].name, name) == 0)
            return &config->streams[i].set;
    return NULL;
}

static bool pick_stream(struct invocation *invocation, const char *name, struct error *err)
{
    const struct config *config = &invocation->sources->config;
    const struct option_set *section = find_section(config, name);
    /* A stream is taken out of the file before it is removed, and `apply` cannot list the streams of tables.
     */
    if (section || !config->stream_count || options_given(invocation->shared, OPTION_TABLES) ||
        invocation->command == COMMAND_REMOVE ||
        (1U << invocation->command & FOR_READERS && config->shared.settings[OPTION_TABLES].given))
        return add_stream(invocation, name, section, err);
    error_set(err, ERROR_USAGE, "the config file has no [stream %s]", name);
    return error_hint(err, "pick one of its streams with --stream, such as %s", config->streams[0].name);
}

/* Among a file's streams, a --topic flag picks the one that reads that topic. */
static const char *stream_of_topic(const struct invocation *invocation, const char *topic)
{
    const struct config *config = &invocation->sources->config;
    for (size_t i = 0; i < config->stream_count; i++) {
        const struct setting *own = &config->streams[i].set.settings[OPTION_TOPIC];
        if (own->given && strcmp(own->values.items[0], topic) == 0)
            return config->streams[i].name;
    }
    return config->stream_count == 1 && invocation->command != COMMAND_REMOVE ? config->streams[0].name
                                                                              : topic;
}

static bool pick_streams(struct invocation *invocation, struct error *err)
{
    const struct sources *sources = invocation->sources;
    const struct strings *picked = options_list(invocation->shared, OPTION_STREAM);
    bool ok = true;
    for (size_t i = 0; ok && i < picked->count; i++)
        ok = pick_stream(invocation, picked->items[i], err);
    if (picked->count)
        return ok;
    bool has_topic =
        (sources->flags.settings[OPTION_TOPIC].given || sources->environment.settings[OPTION_TOPIC].given) &&
        !pattern_of(invocation->shared, OPTION_TOPIC);
    if (!sources->config.stream_count || (has_topic && 1U << invocation->command & FOR_READERS))
        return add_stream(invocation, NULL, NULL, err);
    if (has_topic && !options_given(invocation->shared, OPTION_TABLES))
        return pick_stream(invocation,
                           stream_of_topic(invocation, options_text(invocation->shared, OPTION_TOPIC)), err);
    for (size_t i = 0; ok && i < sources->config.stream_count; i++)
        ok = add_stream(invocation, sources->config.streams[i].name, &sources->config.streams[i].set, err);
    return ok;
}

void invocation_configure_log(const struct invocation *invocation)
{
    const struct options *options = invocation->shared;
    bool follows_topic = (options->command == COMMAND_RUN || options->command == COMMAND_APPLY) &&
                         options_given(options, OPTION_BROKERS);
    bool follows_schedule = options->command == COMMAND_CAPTURE &&
                            (options_given(options, OPTION_EVERY) || options_given(options, OPTION_CRON));
    bool is_service = (follows_topic || follows_schedule) && !options_flag(options, OPTION_ONCE);
    enum log_style text = is_service ? LOG_TIMED : LOG_PLAIN;
    log_configure((enum log_level)options_number(options, OPTION_LOG_LEVEL),
                  options_number(options, OPTION_LOG_FORMAT) ? LOG_JSON : text);
}

static bool read_flags(enum command command, int count, char *const *args, struct invocation *out,
                       struct error *err)
{
    struct sources *sources = memory_new(1, sizeof *sources);
    sources->arg_count = count;
    sources->args = args;
    *out = (struct invocation){.command = command, .sources = sources};
    out->shared = options_new(out, NULL);
    for (enum option option = 0; option < OPTION_COUNT; option++)
        if (option_specs[option].fallback &&
            !option_set_set(&sources->defaults, option, bytes_of(option_specs[option].fallback), err))
            return false;
    return arguments_read(command, count, args, &sources->flags, &out->operands, err);
}

static bool read_environment_and_file(struct invocation *invocation, struct error *err)
{
    if (!arguments_read_environment(invocation->command, &invocation->sources->environment, err))
        return false;
    const char *path = options_text(invocation->shared, OPTION_CONFIG);
    return !path || config_read(path, &invocation->sources->config, err);
}

bool invocation_parse(enum command command, int count, char *const *args, struct invocation *out,
                      struct error *err)
{
    if (!read_flags(command, count, args, out, err))
        return false;
    invocation_configure_log(out);
    if (!read_environment_and_file(out, err))
        return false;
    invocation_configure_log(out);
    return gather_properties(out->shared, err) && pick_streams(out, err);
}

bool invocation_reread(const struct invocation *invocation, struct invocation *out, struct error *err)
{
    const char *path = options_text(invocation->shared, OPTION_CONFIG);
    if (!read_flags(invocation->command, invocation->sources->arg_count, invocation->sources->args, out, err))
        return false;
    if (path && file_is_special(path))
        return error_set(err, ERROR_USAGE, "%s is no plain file, so it cannot be read again", path);
    return read_environment_and_file(out, err) && gather_properties(out->shared, err) &&
           pick_streams(out, err);
}

struct options *options_derive(const struct options *parent)
{
    struct options *options = memory_new(1, sizeof *options);
    *options = *parent;
    options->own_name = NULL;
    options->topic = memory_string(parent->topic);
    options->report = memory_string(parent->report);
    options->overrides = memory_new(1, sizeof *options->overrides);
    options->properties = (struct strings){0};
    for (size_t i = 0; i < parent->properties.count; i++)
        strings_add(&options->properties, bytes_of(parent->properties.items[i]));
    return options;
}

bool options_name_stream(struct options *options, const char *name, struct error *err)
{
    free(options->own_name);
    options->stream = options->own_name = memory_string(name);
    if (!options->section)
        options->section = find_section(&options->sources->config, name);
    expand_patterns(options);
    strings_free(&options->properties);
    return options_check_stream(name, err) && gather_properties(options, err);
}

bool options_override(struct options *options, enum option option, struct bytes text, struct error *err)
{
    return option_set_set(options->overrides, option, text, err);
}

void options_override_list(struct options *options, enum option option, const struct strings *items)
{
    struct setting copy = {.given = true}, *setting = &options->overrides->settings[option];
    for (size_t i = 0; i < items->count; i++)
        strings_add(&copy.values, bytes_of(items->items[i]));
    strings_free(&setting->values);
    *setting = copy;
}

void options_withdraw(struct options *options, enum option option)
{
    options->withdrawn[option] = true;
}

const struct source_table *options_table(const struct options *options)
{
    return options->table;
}

void options_set_table(struct options *options, const struct source_table *table)
{
    options->table = table;
}

void options_free(struct options *options)
{
    if (!options)
        return;
    if (options->overrides)
        option_set_free(options->overrides);
    strings_free(&options->properties);
    free(options->overrides);
    free(options->own_name);
    free(options->topic);
    free(options->report);
    free(options);
}

void invocation_free(struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->stream_count; i++)
        options_free(invocation->streams[i]);
    free(invocation->streams);
    options_free(invocation->shared);
    strings_free(&invocation->operands);
    option_set_free(&invocation->sources->flags);
    option_set_free(&invocation->sources->environment);
    option_set_free(&invocation->sources->defaults);
    config_free(&invocation->sources->config);
    free(invocation->sources);
}

bool invocation_has_flag(const struct invocation *invocation, enum option option)
{
    const struct setting *flag = &invocation->sources->flags.settings[option];
    return flag->given && (option_specs[option].takes != TAKES_FLAG || flag->number);
}

bool invocation_one_stream(const struct invocation *invocation, const struct options **out, struct error *err)
{
    *out = invocation->streams[0];
    if (invocation->stream_count == 1)
        return true;
    error_set(err, ERROR_USAGE, "%s works on one stream, and %zu are named",
              command_specs[invocation->command].name, invocation->stream_count);
    return error_hint(err, "pick one, as with --stream %s", (*out)->stream);
}

enum command options_for_command(const struct options *options)
{
    return options->command;
}

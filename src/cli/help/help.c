#include "cli/help/help.h"

#include "base/memory.h"
#include "base/text.h"
#include "cli/help/completion.h"
#include "cli/help/manual.h"

enum { PAGE_WIDTH = 80, COMMAND_MARGIN = 12, OPTION_MARGIN = 28 };

static size_t column_of(const struct buffer *out)
{
    const char *line_end = out->size ? memrchr(out->data, '\n', out->size) : NULL;
    return line_end ? (size_t)(out->data + out->size - line_end) - 1 : out->size;
}

/* Flows words from the margin to the page's edge, starting beside what is on the line if there is room. */
static void add_wrapped(struct buffer *out, size_t margin, const char *text)
{
    if (column_of(out) && column_of(out) + 2 > margin)
        buffer_add_char(out, '\n');
    while (*text) {
        size_t size = strcspn(text, " ");
        if (column_of(out) > margin)
            buffer_add_char(out, column_of(out) + 1 + size > PAGE_WIDTH ? '\n' : ' ');
        if (column_of(out) < margin)
            buffer_format(out, "%*s", (int)(margin - column_of(out)), "");
        buffer_add(out, text, size);
        text += size + strspn(text + size, " ");
    }
    buffer_add_char(out, '\n');
}

void help_overview(struct buffer *out)
{
    buffer_add_string(out, "Usage: snapcdc COMMAND [OPTION...]\n\n");
    add_wrapped(out, 0, manual_purpose);
    buffer_add_string(out, "\nCommands:\n");
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        buffer_format(out, "  %s", command_specs[command].name);
        add_wrapped(out, COMMAND_MARGIN, command_specs[command].summary);
    }
    buffer_format(out, "\nTo begin:\n  %s\n  %s\n\n", command_specs[COMMAND_DEMO].example,
                  command_specs[COMMAND_DIFF].example);
    add_wrapped(
        out, 0,
        "'snapcdc COMMAND --help' lists a command's options. 'snapcdc help reference' adds the config "
        "file, environment, exit statuses and metrics. 'snapcdc help bash', zsh or fish prints "
        "completions, and 'snapcdc --version' the libraries in use.");
}

static void add_option(struct buffer *out, const struct option_spec *spec)
{
    if (spec->letter)
        buffer_format(out, "  -%c, --%s", spec->letter, spec->name);
    else
        buffer_format(out, "      --%s", spec->name);
    if (spec->value)
        buffer_format(out, " %s", spec->value);

    struct buffer text = {0};
    manual_describe(spec, &text);
    add_wrapped(out, OPTION_MARGIN, buffer_string(&text));
    buffer_free(&text);
}

static bool in_example(enum command command, const struct option_spec *spec)
{
    const char *example = command_specs[command].example;
    for (const char *dash = strstr(example, " -"); dash; dash = strstr(dash + 1, " -")) {
        struct bytes word = {dash + 2, strcspn(dash + 2, " ")};
        if (word.data[0] == '-' ? bytes_equal(bytes_from(word, 1), bytes_of(spec->name))
                                : word.data[0] == spec->letter)
            return true;
    }
    return false;
}

static bool shares_run_settings(enum command command)
{
    return command != COMMAND_RUN && (FOR_SERVICE & 1U << command);
}

/* The commands that share run's settings list only those that say where the stream is. */
static bool is_listed(enum command command, enum option option)
{
    const struct option_spec *spec = &option_specs[option];
    if (!(spec->commands & 1U << command))
        return false;
    if (!shares_run_settings(command) || (spec->commands & FOR_SERVICE) != FOR_SERVICE)
        return true;
    return spec->group == GROUP_STREAMS || (spec->group == GROUP_KAFKA && spec->letter);
}

/* What the example uses, and what is particular to the command, comes first. */
static bool is_main(enum command command, const struct option_spec *spec)
{
    return spec->group == GROUP_ACTIONS || spec->group == GROUP_DATABASE || in_example(command, spec);
}

static void add_options(enum command command, struct buffer *out)
{
    const char *last_title = NULL;
    for (int main_ones = 1; main_ones >= 0; main_ones--) {
        for (enum option option = 0; option < OPTION_COUNT; option++) {
            const struct option_spec *spec = &option_specs[option];
            if (!is_listed(command, option) || is_main(command, spec) != main_ones)
                continue;
            const char *title = main_ones ? "Main options" : group_titles[spec->group];
            if (!last_title || strcmp(title, last_title) != 0)
                buffer_format(out, "\n%s:\n", title);
            last_title = title;
            add_option(out, spec);
        }
    }
}

void help_command(enum command command, struct buffer *out)
{
    const struct command_spec *spec = &command_specs[command];
    buffer_format(out, "Usage: snapcdc %s%s%s [OPTION...]\n\n", spec->name, *spec->operands ? " " : "",
                  spec->operands);
    add_wrapped(out, 0, spec->summary);
    buffer_format(out, "\nExample:\n  %s\n", spec->example);
    add_options(command, out);
    buffer_add_char(out, '\n');
    if (shares_run_settings(command))
        add_wrapped(out, 0,
                    "It also accepts all of a stream's settings, so run's command line or config file serves "
                    "here too: see 'snapcdc run --help'.");
    add_wrapped(out, 0,
                "Options can also come from the environment or a config file: see 'snapcdc help reference'.");
}

bool help_topic(const char *topic, struct buffer *out, struct error *err)
{
    static const struct {
        const char *name;
        void (*write)(struct buffer *out);
    } pages[] = {{"help", help_overview},   {"man", manual_roff},    {"reference", manual_markdown},
                 {"bash", completion_bash}, {"zsh", completion_zsh}, {"fish", completion_fish}};

    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        if (strcmp(topic, pages[i].name) == 0) {
            pages[i].write(out);
            return true;
        }
    }
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        if (strcmp(topic, command_specs[command].name) == 0) {
            help_command(command, out);
            return true;
        }
    }
    error_put(err, ERROR_USAGE, "there is no help on '%s'", topic);
    return error_hint(err,
                      "name a command that 'snapcdc --help' lists, or reference, man, bash, zsh or fish");
}

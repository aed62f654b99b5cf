#include "cli/help/help.h"

#include "base/memory.h"
#include "base/text.h"
#include "cli/help/completion.h"
#include "cli/help/guide.h"
#include "cli/help/manual.h"

enum { PAGE_WIDTH = 80, COMMAND_MARGIN = 12, OPTION_MARGIN = 28, NAMES_MARGIN = 24 };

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

static void add_section(enum section section, struct buffer *out)
{
    buffer_format(out, "\n%s:\n", section_titles[section]);
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        if (guides[command].section != section)
            continue;
        buffer_format(out, "  %s", command_specs[command].name);
        add_wrapped(out, COMMAND_MARGIN, command_specs[command].summary);
    }
}

void help_overview(struct buffer *out)
{
    buffer_add_string(out, "Usage: snapcdc COMMAND [OPTION...]\n\n");
    add_wrapped(out, 0, manual_purpose);
    buffer_format(out, "\nTo begin:\n  %s\n  %s\n", command_specs[COMMAND_DEMO].example,
                  command_specs[COMMAND_DIFF].example);
    add_section(SECTION_NO_BROKER, out);
    add_section(SECTION_KAFKA, out);
    add_section(SECTION_OPERATE, out);
    buffer_add_string(out, "\nMore help:\n"
                           "  snapcdc COMMAND --help       examples, and the common options\n"
                           "  snapcdc help COMMAND         all of its options\n"
                           "  snapcdc help OPTION          one option, such as max-deletes\n"
                           "  snapcdc help reference       config file, environment, exit statuses, metrics\n"
                           "  snapcdc help bash|zsh|fish   completions for that shell\n"
                           "  snapcdc --version            the libraries in use\n");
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

/* Describes the guide's options, then the command's actions, and marks them as shown. */
static void add_common_options(enum command command, bool *shown, struct buffer *out)
{
    buffer_add_string(out, "\nCommon options:\n");
    for (const enum option *option = guides[command].common; *option != OPTION_COUNT; option++) {
        add_option(out, &option_specs[*option]);
        shown[*option] = true;
    }
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (!shown[option] && is_listed(command, option) && option_specs[option].group == GROUP_ACTIONS) {
            add_option(out, &option_specs[option]);
            shown[option] = true;
        }
    }
}

static void describe_other_options(enum command command, const bool *shown, struct buffer *out)
{
    const char *last_title = NULL;
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (shown[option] || !is_listed(command, option))
            continue;
        const char *title = group_titles[option_specs[option].group];
        if (title != last_title)
            buffer_format(out, "\n%s:\n", title);
        last_title = title;
        add_option(out, &option_specs[option]);
    }
}

static void name_other_options(enum command command, const bool *shown, struct buffer *out)
{
    struct buffer names = {0};
    buffer_format(out, "\nOther options, which 'snapcdc help %s' describes:\n", command_specs[command].name);
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        enum group group = option_specs[option].group;
        if (!shown[option] && is_listed(command, option))
            buffer_format(&names, "--%s ", option_specs[option].name);
        bool ends_group = option + 1 == OPTION_COUNT || option_specs[option + 1].group != group;
        if (ends_group && names.size) {
            buffer_format(out, "  %s", group_titles[group]);
            add_wrapped(out, NAMES_MARGIN, buffer_string(&names));
            buffer_free(&names);
        }
    }
}

void help_command(enum command command, enum help_length length, struct buffer *out)
{
    const struct command_spec *spec = &command_specs[command];
    const struct guide *guide = &guides[command];
    buffer_format(out, "Usage: snapcdc %s%s%s [OPTION...]\n\n", spec->name, *spec->operands ? " " : "",
                  spec->operands);
    add_wrapped(out, 0, spec->summary);
    buffer_format(out, "\nExample%s:\n  %s\n", guide->examples[0] ? "s" : "", spec->example);
    for (size_t i = 0; i < COUNT_OF(guide->examples) && guide->examples[i]; i++)
        buffer_format(out, "  %s\n", guide->examples[i]);

    bool shown[OPTION_COUNT] = {false};
    if (guide->common)
        add_common_options(command, shown, out);
    if (guide->common && length == HELP_SHORT)
        name_other_options(command, shown, out);
    else
        describe_other_options(command, shown, out);
    buffer_add_char(out, '\n');
    if (shares_run_settings(command))
        add_wrapped(out, 0,
                    "It also accepts all of a stream's settings, so run's command line or config file serves "
                    "here too: see 'snapcdc run --help'.");
    add_wrapped(out, 0,
                "Options can also come from the environment or a config file: see 'snapcdc help reference'.");
}

static void help_option(const struct option_spec *spec, struct buffer *out)
{
    struct buffer takers = {0};
    for (enum command command = 0; command < COMMAND_COUNT; command++)
        if (spec->commands & 1U << command)
            buffer_format(&takers, "%s%s", takers.size ? ", " : "An option of ", command_specs[command].name);
    buffer_add_char(&takers, '.');
    add_option(out, spec);
    add_wrapped(out, OPTION_MARGIN, buffer_string(&takers));
    buffer_free(&takers);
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
            help_command(command, HELP_FULL, out);
            return true;
        }
    }
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        if (strcmp(topic + strspn(topic, "-"), option_specs[option].name) == 0) {
            help_option(&option_specs[option], out);
            return true;
        }
    }
    error_put(err, ERROR_USAGE, "there is no help on '%s'", topic);
    return error_hint(err, "name a command, an option, or reference, man, bash, zsh or fish");
}

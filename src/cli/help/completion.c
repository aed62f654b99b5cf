#include "cli/help/completion.h"

#include <ctype.h>

#include "base/text.h"
#include "cli/options/tables.h"

/* What can be offered as an option's value. */
enum offer { OFFER_NO_VALUE, OFFER_NOTHING, OFFER_CHOICES, OFFER_FILES, OFFER_DIRECTORIES };

static enum offer offer_of(const struct option_spec *spec)
{
    if (spec->takes == TAKES_FLAG)
        return OFFER_NO_VALUE;
    if (spec->takes == TAKES_CHOICE)
        return OFFER_CHOICES;
    if (strstr(spec->value, "FILE"))
        return OFFER_FILES;
    return strcmp(spec->value, "DIR") == 0 ? OFFER_DIRECTORIES : OFFER_NOTHING;
}

/* The "a|b|c" at the start of `text`, with spaces between. */
static void add_choices(struct buffer *out, const char *text)
{
    for (const char *c = text; *c && *c != ' '; c++)
        buffer_add_char(out, *c == '|' ? ' ' : *c);
}

/* Operands that start in lower case, as in "export|verify", are words to choose from. */
static bool has_actions(const struct command_spec *spec)
{
    return islower(spec->operands[0]);
}

static bool has_files(const struct command_spec *spec)
{
    return strstr(spec->operands, "FILE") || strstr(spec->operands, "OLD");
}

/* The first sentence, fit to stand between single quotes in any of the shells. */
static void add_summary(struct buffer *out, const char *text)
{
    for (const char *c = text; *c && !(*c == '.' && (c[1] == ' ' || !c[1]) && c[-1] != '.'); c++)
        if (!strchr("'[]\\", *c))
            buffer_add_char(out, *c);
}

static void add_bash_values(struct buffer *out)
{
    buffer_add_string(out, "    case $previous in\n");
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const struct option_spec *spec = &option_specs[option];
        enum offer offer = offer_of(spec);
        if (offer == OFFER_NO_VALUE)
            continue;
        buffer_format(out, "    --%s", spec->name);
        if (spec->letter)
            buffer_format(out, " | -%c", spec->letter);
        if (offer == OFFER_CHOICES) {
            buffer_add_string(out, ") words='");
            add_choices(out, spec->value);
            buffer_add_string(out, "' ;;\n");
        } else {
            buffer_format(out, ") %s ;;\n",
                          offer == OFFER_FILES         ? "paths=default"
                          : offer == OFFER_DIRECTORIES ? "paths=dirnames"
                                                       : "return");
        }
    }
}

static void add_bash_command(struct buffer *out, enum command command)
{
    const struct command_spec *spec = &command_specs[command];
    buffer_format(out, "        *:%s:-*) words='--help", spec->name);
    for (enum option option = 0; option < OPTION_COUNT; option++)
        if (option_specs[option].commands & 1U << command)
            buffer_format(out, " --%s", option_specs[option].name);
    buffer_add_string(out, "' ;;\n");
    if (has_actions(spec)) {
        buffer_format(out, "        2:%s:*) words='", spec->name);
        add_choices(out, spec->operands);
        buffer_add_string(out, "' ;;\n");
    }
    if (has_files(spec))
        buffer_format(out, "        *:%s:*) paths=default ;;\n", spec->name);
}

void completion_bash(struct buffer *out)
{
    buffer_add_string(out, "_snapcdc() {\n"
                           "    local current=$2 previous=$3 words='' paths=''\n"
                           "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n");
    add_bash_values(out);
    buffer_add_string(out, "    *)\n"
                           "        case $COMP_CWORD:${COMP_WORDS[1]}:$current in\n"
                           "        1:* | 2:help:*) words='help --help --version");
    for (enum command command = 0; command < COMMAND_COUNT; command++)
        buffer_format(out, " %s", command_specs[command].name);
    buffer_add_string(out, "' ;;\n");
    for (enum command command = 0; command < COMMAND_COUNT; command++)
        add_bash_command(out, command);
    buffer_add_string(out, "        esac\n"
                           "        ;;\n"
                           "    esac\n"
                           "    [[ $paths ]] && compopt -o \"$paths\"\n"
                           "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                           "}\n"
                           "complete -F _snapcdc snapcdc\n");
}

static void add_zsh_option(struct buffer *out, const struct option_spec *spec)
{
    enum offer offer = offer_of(spec);
    bool valued = offer != OFFER_NO_VALUE;
    buffer_add_string(out, " \\\n        '*'");
    if (spec->letter)
        buffer_format(out, "{-%c%s,--%s%s}'[", spec->letter, valued ? "+" : "", spec->name,
                      valued ? "=" : "");
    else
        buffer_format(out, "--%s%s'[", spec->name, valued ? "=" : "");
    add_summary(out, spec->help);
    buffer_add_char(out, ']');
    if (valued)
        buffer_format(out, ":%s:", spec->name);
    if (offer == OFFER_CHOICES) {
        buffer_add_char(out, '(');
        add_choices(out, spec->value);
        buffer_add_char(out, ')');
    } else if (valued) {
        buffer_add_string(out, offer == OFFER_FILES         ? "_files"
                               : offer == OFFER_DIRECTORIES ? "_files -/"
                                                            : " ");
    }
    buffer_add_char(out, '\'');
}

void completion_zsh(struct buffer *out)
{
    buffer_add_string(out, "#compdef snapcdc\n\nlocal -a subcommands=(\n");
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        buffer_format(out, "    '%s:", command_specs[command].name);
        add_summary(out, command_specs[command].summary);
        buffer_add_string(out, "'\n");
    }
    buffer_add_string(out, ")\n"
                           "if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
                           "    _describe command subcommands\n"
                           "    return\n"
                           "fi\n"
                           "shift words\n"
                           "((CURRENT--))\n"
                           "case $words[1] in\n");
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        const struct command_spec *spec = &command_specs[command];
        buffer_format(out, "%s)\n    _arguments '--help[Show the options]'", spec->name);
        if (has_actions(spec)) {
            buffer_add_string(out, " '1:action:(");
            add_choices(out, spec->operands);
            buffer_add_string(out, ")'");
        }
        if (has_files(spec))
            buffer_add_string(out, " '*:file:_files'");
        for (enum option option = 0; option < OPTION_COUNT; option++)
            if (option_specs[option].commands & 1U << command)
                add_zsh_option(out, &option_specs[option]);
        buffer_add_string(out, "\n    ;;\n");
    }
    buffer_add_string(out, "esac\n");
}

static void add_fish_option(struct buffer *out, const struct option_spec *spec)
{
    static const char *const offers[] = {
        [OFFER_NO_VALUE] = "",    [OFFER_NOTHING] = " -x",
        [OFFER_CHOICES] = " -x",  [OFFER_DIRECTORIES] = " -x -a '(__fish_complete_directories)'",
        [OFFER_FILES] = " -r -F",
    };
    buffer_add_string(out, "complete -c snapcdc -n '__snapcdc_is");
    for (enum command command = 0; command < COMMAND_COUNT; command++)
        if (spec->commands & 1U << command)
            buffer_format(out, " %s", command_specs[command].name);
    buffer_format(out, "' -l %s%s", spec->name, offers[offer_of(spec)]);
    if (spec->letter)
        buffer_format(out, " -s %c", spec->letter);
    if (offer_of(spec) == OFFER_CHOICES) {
        buffer_add_string(out, " -a '");
        add_choices(out, spec->value);
        buffer_add_char(out, '\'');
    }
    buffer_add_string(out, " -d '");
    add_summary(out, spec->help);
    buffer_add_string(out, "'\n");
}

void completion_fish(struct buffer *out)
{
    buffer_add_string(out, "function __snapcdc_is\n"
                           "    set -l words (commandline -opc) ''\n"
                           "    contains -- $words[2] $argv\n"
                           "end\n"
                           "complete -c snapcdc -f\n"
                           "complete -c snapcdc -l help -d 'Show the options'\n");
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        const struct command_spec *spec = &command_specs[command];
        buffer_format(out, "complete -c snapcdc -n '__snapcdc_is \"\" help' -a %s -d '", spec->name);
        add_summary(out, spec->summary);
        buffer_add_string(out, "'\n");
        if (has_files(spec))
            buffer_format(out, "complete -c snapcdc -n '__snapcdc_is %s' -F\n", spec->name);
        if (has_actions(spec)) {
            buffer_format(out, "complete -c snapcdc -n '__snapcdc_is %s' -a '", spec->name);
            add_choices(out, spec->operands);
            buffer_add_string(out, "'\n");
        }
    }
    for (enum option option = 0; option < OPTION_COUNT; option++)
        add_fish_option(out, &option_specs[option]);
}

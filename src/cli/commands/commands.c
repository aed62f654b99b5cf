#include "cli/commands/commands.h"

#include <unistd.h>

#include "base/file.h"
#include "cli/help/help.h"
#include "cli/options/stream_names.h"
#include "cli/options/unused_options.h"

static const struct {
    command_function *usual;
    command_function *local; /* for the control commands, on the state of `capture` */
} entry_points[COMMAND_COUNT] = {
    [COMMAND_RUN] = {command_run, NULL},
    [COMMAND_SEND] = {command_send, NULL},
    [COMMAND_CAPTURE] = {command_capture, NULL},
    [COMMAND_DIFF] = {command_diff, NULL},
    [COMMAND_APPLY] = {command_apply, NULL},
    [COMMAND_TAIL] = {command_tail, NULL},
    [COMMAND_STATUS] = {cluster_status, local_status},
    [COMMAND_HELD] = {cluster_held, local_held},
    [COMMAND_APPROVE] = {cluster_approve, local_approve},
    [COMMAND_RESET] = {cluster_reset, local_reset},
    [COMMAND_REMOVE] = {cluster_remove, local_remove},
    [COMMAND_STATE] = {command_state, NULL},
    [COMMAND_CHECK] = {command_check, NULL},
    [COMMAND_DEMO] = {command_demo, NULL},
};

static bool find_command(const char *word, enum command *out, struct error *err)
{
    size_t least = SIZE_MAX;
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        size_t distance = text_distance(bytes_of(word), bytes_of(command_specs[command].name));
        if (distance < least) {
            least = distance;
            *out = command;
        }
    }
    if (least == 0)
        return true;
    if (*word == '-')
        error_set(err, ERROR_USAGE, "a command must come before the options");
    else
        error_set(err, ERROR_USAGE, "unknown command '%s'", word);
    if (least <= 2)
        return error_hint(err, "the nearest is '%s'", command_specs[*out].name);
    return error_hint(err, "snapcdc --help lists the commands");
}

static bool asks_for_help(int count, char *const *args)
{
    for (int i = 0; i < count && strcmp(args[i], "--") != 0; i++)
        if (strcmp(args[i], "--help") == 0 || strcmp(args[i], "-h") == 0)
            return true;
    return false;
}

static bool run_control(const struct invocation *given, struct error *err)
{
    struct invocation named;
    bool ok = stream_names_resolve(given, &named, err);
    if (ok && local_is_meant(&named))
        ok = entry_points[named.command].local(&named, err);
    else if (ok)
        ok = entry_points[named.command].usual(&named, err);
    stream_names_free(&named);
    return ok;
}

static bool run(enum command command, int count, char *const *args, struct error *err)
{
    struct invocation invocation;
    bool ok = invocation_parse(command, count, args, &invocation, err);
    if (ok)
        unused_options_warn(&invocation);
    ok = ok && (entry_points[command].local ? run_control : entry_points[command].usual)(&invocation, err);
    invocation_free(&invocation);
    return ok;
}

bool command_execute(int count, char *const *args, struct error *err)
{
    static const char *const version_words[] = {"--version", "-V", "version", NULL};
    struct buffer text = {0};
    enum command command = COMMAND_RUN;
    bool ok = true, is_help = count && strcmp(args[0], "help") == 0;
    if (!count) {
        help_overview(&text);
        ok = file_write(STDERR_FILENO, "standard error", buffer_bytes(&text), err) &&
             error_set(err, ERROR_USAGE, "no command is given");
    } else if (is_help && count > 1 && !asks_for_help(1, args + 1)) {
        ok = help_topic(args[1], &text, err);
    } else if (is_help || asks_for_help(1, args)) {
        help_overview(&text);
    } else if (text_find(version_words, bytes_of(args[0])) >= 0) {
        help_version(&text);
    } else if (!find_command(args[0], &command, err)) {
        ok = false;
    } else if (asks_for_help(count, args)) {
        help_command(command, HELP_SHORT, &text);
    } else {
        ok = run(command, count - 1, args + 1, err);
    }
    ok = ok && file_write(STDOUT_FILENO, "standard output", buffer_bytes(&text), err);
    buffer_free(&text);
    return ok;
}

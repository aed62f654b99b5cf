#include "cli/options/arguments.h"

#include <ctype.h>
#include <unistd.h>

#include "base/log.h"

/* Whether `word` is exactly the name of one of the command's options, perhaps followed by "=value". */
static bool names_option(const char *word, enum command command)
{
    struct bytes name = {word, strcspn(word, "=")};
    for (const struct option_spec *spec = option_specs; spec < option_specs + OPTION_COUNT; spec++)
        if (spec->commands & 1U << command && bytes_equal(name, bytes_of(spec->name)))
            return true;
    return false;
}

/* Finds the option of "--name", "--name=value", "-x" or "-xvalue". *value is NULL if it has none. */
static bool find_flag(const char *word, enum command command, enum option *option, const char **value,
                      struct error *err)
{
    if (word[1] == '-') {
        struct bytes name = {word + 2, strcspn(word + 2, "=")};
        *value = name.data[name.size] ? name.data + name.size + 1 : NULL;
        return option_set_find_option(name, 1U << command, option, err);
    }
    /* Otherwise -topic would be -t with the value "opic". */
    if (names_option(word + 1, command))
        return error_set(err, ERROR_USAGE, "write -%.*s with two dashes", (int)strcspn(word, "="), word);
    *value = word[2] ? word + 2 : NULL;
    for (*option = 0; *option < OPTION_COUNT; ++*option)
        if (option_specs[*option].letter == word[1])
            return true;
    error_set(err, ERROR_USAGE, "unknown option -%c", word[1]);
    return error_hint(err, "see snapcdc %s --help", command_specs[command].name);
}

static bool refuse_flag(enum command command, const struct option_spec *spec, struct error *err)
{
    struct buffer takers = {0};
    for (enum command other = 0; other < COMMAND_COUNT; other++)
        if (spec->commands & 1U << other)
            buffer_format(&takers, "%s%s", takers.size ? ", " : "", command_specs[other].name);
    error_set(err, ERROR_USAGE, "%s does not take --%s", command_specs[command].name, spec->name);
    error_hint(err, "it is an option of %s", buffer_string(&takers));
    buffer_free(&takers);
    return false;
}

bool arguments_read(enum command command, int count, char *const *args, struct option_set *flags,
                    struct strings *operands, struct error *err)
{
    bool only_operands = false;
    for (int i = 0; i < count; i++) {
        if (only_operands || args[i][0] != '-' || !args[i][1]) {
            strings_add(operands, bytes_of(args[i]));
            continue;
        }
        only_operands = strcmp(args[i], "--") == 0;
        if (only_operands)
            continue;
        enum option option;
        const char *value;
        if (!find_flag(args[i], command, &option, &value, err))
            return false;
        const struct option_spec *spec = &option_specs[option];
        if (!(spec->commands & 1U << command))
            return refuse_flag(command, spec, err);
        bool takes_option = option == OPTION_OLD || option == OPTION_NEW;
        bool none_follows = i + 1 == count || (!takes_option && strncmp(args[i + 1], "--", 2) == 0 &&
                                               names_option(args[i + 1] + 2, command));
        if (!value && spec->takes != TAKES_FLAG && none_follows)
            return error_set(err, ERROR_USAGE, "--%s needs a value: %s", spec->name, spec->value);
        if (!value)
            value = spec->takes == TAKES_FLAG ? "true" : args[++i];
        if (!option_set_set(flags, option, bytes_of(value), err))
            return false;
    }
    if (operands->count && !*command_specs[command].operands) {
        error_set(err, ERROR_USAGE, "%s takes only options, not '%s'", command_specs[command].name,
                  operands->items[0]);
        return error_hint(err, "for example: %s", command_specs[command].example);
    }
    return true;
}

bool arguments_read_environment(enum command command, struct option_set *set, struct error *err)
{
    static const char prefix[] = "SNAPCDC_";
    for (char **variable = environ; *variable; variable++) {
        struct bytes whole = {*variable, strcspn(*variable, "=")};
        if (strncmp(*variable, prefix, strlen(prefix)) != 0 || !whole.data[whole.size])
            continue;
        char name[64];
        size_t size = 0;
        for (const char *c = *variable + strlen(prefix); *c != '=' && size < sizeof name; c++)
            name[size++] = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
        enum option option;
        struct error unknown;
        struct bytes value = bytes_of(whole.data + whole.size + 1);
        if (!option_set_find_option((struct bytes){name, size}, FOR_ALL, &option, &unknown))
            log_warning("%.*s names no option, and is ignored; %s", BYTES_ARGS(whole), unknown.hint);
        else if (value.size && option_specs[option].commands & 1U << command &&
                 !option_set_set(set, option, value, err))
            return error_wrap(err, "%.*s", BYTES_ARGS(whole));
    }
    return true;
}

#include "cli/options/polling.h"

#include <strings.h>

#include "base/digest.h"
#include "base/file.h"
#include "cli/options/database_streams.h"

bool polling_has_schedule(const struct options *options)
{
    return options_given(options, OPTION_EVERY) || options_given(options, OPTION_CRON);
}

bool polling_is_meant(const struct options *options)
{
    return options_given(options, OPTION_SOURCE) || options_given(options, OPTION_TABLES) ||
           (options_given(options, OPTION_EXEC) && polling_has_schedule(options));
}

bool polling_repeats(const struct invocation *invocation, const struct options *options)
{
    return (invocation->command == COMMAND_RUN || invocation->command == COMMAND_CAPTURE) &&
           polling_has_schedule(options) && !options_flag(options, OPTION_ONCE) &&
           !options_flag(options, OPTION_DRY_RUN);
}

static bool check_repeatable(const struct options *options, const struct strings *files, struct error *err)
{
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->items[i], "-") == 0 || file_is_special(files->items[i]))
            return error_set(err, ERROR_USAGE,
                             "standard input or a pipe cannot be read again on a schedule; use --exec");
    if (options_given(options, OPTION_ID) || options_given(options, OPTION_AS_OF))
        return error_set(err, ERROR_USAGE,
                         "--id and --as-of are for one snapshot, so they cannot go with a schedule");
    return true;
}

bool polling_check(const struct invocation *invocation, const struct options *options, struct error *err)
{
    static const struct strings none;
    const struct strings *files = invocation->command == COMMAND_CAPTURE ? &invocation->operands : &none;
    if (!database_check_only_input(options, files, err))
        return false;
    if (options_number(options, OPTION_SHARDS) > 0) {
        error_put(err, ERROR_USAGE,
                  "--shards partition needs a snapshot topic, and a polled stream has none");
        return error_hint(err, "leave it out, or write the table to a topic with `snapcdc send`");
    }
    if (invocation->command != COMMAND_RUN || polling_has_schedule(options) ||
        options_flag(options, OPTION_ONCE))
        return !polling_repeats(invocation, options) || check_repeatable(options, files, err);
    error_put(err, ERROR_USAGE, "nothing says when to read the database");
    return error_hint(err, "give --every 5m, --cron '0 3 * * *' or --once");
}

static bool read_cron(const struct options *options, struct schedule *out, struct error *err)
{
    const char *zone = options_text(options, OPTION_CRON_ZONE);
    if (!cron_parse(options_text(options, OPTION_CRON), &out->cron, err))
        return error_wrap(err, "--cron");
    if (!options_given(options, OPTION_CRON_ZONE))
        return true;
    out->zone = time_zone_open(zone);
    if (out->zone)
        return true;
    error_put(err, ERROR_USAGE, "--cron-zone: there is no time zone '%s'", zone);
    return error_hint(err, "give a name of the IANA database, such as Europe/Berlin");
}

bool polling_schedule(const struct options *options, struct schedule *out, struct error *err)
{
    enum option chosen;
    *out = (struct schedule){0};
    if (!polling_has_schedule(options))
        return true;
    if (!options_choose(options, OPTION_EVERY, OPTION_CRON, &chosen, err))
        return false;
    if (chosen == OPTION_CRON)
        return read_cron(options, out, err);
    out->every_ms = options_number(options, OPTION_EVERY);
    return out->every_ms > 0 || error_set(err, ERROR_USAGE, "--every must be longer than 0");
}

bool polling_connections(const struct options *options, size_t *out, struct error *err)
{
    *out = (size_t)options_number(options, OPTION_SOURCE_CONNECTIONS);
    return *out > 0 || error_set(err, ERROR_USAGE, "--source-connections must be at least 1");
}

/* An ODBC string can have its password under any name, so only the settings that name a place count. */
static uint64_t odbc_source_id(const char *settings)
{
    static const char *const places[] = {
        "dsn=", "server=", "servername=", "host=", "port=", "database=", NULL};
    uint64_t id = 1;
    for (const char *at = settings; *at; at += strcspn(at, ";")) {
        at += strspn(at, "; ");
        for (const char *const *place = places; *place; place++)
            if (strncasecmp(at, *place, strlen(*place)) == 0)
                id = digest_quick((struct bytes){at, strcspn(at, ";")}, id);
    }
    return id;
}

uint64_t polling_source_id(const struct options *options)
{
    const char *url = options_text(options, OPTION_SOURCE);
    if (!url)
        return 0;
    if (strncasecmp(url, "odbc:", strlen("odbc:")) == 0)
        return odbc_source_id(url + strlen("odbc:"));
    const char *user_end = strrchr(url, '@'), *place = user_end ? user_end : url;
    return digest_quick((struct bytes){place, strcspn(place, "?")}, 1);
}

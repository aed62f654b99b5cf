#include "cli/options/backfill_settings.h"

#include "base/memory.h"

bool backfill_settings_check(const struct invocation *invocation, struct error *err)
{
    static const enum option others[] = {OPTION_AS_OF,  OPTION_ID,    OPTION_EXEC, OPTION_SOURCE,
                                         OPTION_TABLES, OPTION_EVERY, OPTION_CRON};
    const struct options *options = invocation->streams[0];
    if (!options_flag(options, OPTION_BACKFILL))
        return true;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (options_given(options, others[i]))
            return error_set(
                err, ERROR_USAGE,
                "--%s cannot go with --backfill, which reads files once and dates each by its name",
                option_specs[others[i]].name);
    return invocation->operands.count ||
           error_set(err, ERROR_USAGE, "--backfill needs files, with dates in their names");
}

bool backfill_settings(const struct invocation *invocation, const struct options *options,
                       struct backfill *out, struct error *err)
{
    return !options_flag(options, OPTION_BACKFILL) ||
           backfill_plan(&invocation->operands, options_text(options, OPTION_DATE_FORMAT), out, err);
}

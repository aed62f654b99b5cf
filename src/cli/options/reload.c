#include "cli/options/reload.h"

#include "base/log.h"

void reload_log_done(const struct invocation *invocation, const struct reload_counts *counts)
{
    invocation_configure_log(invocation);
    log_info("reloaded the settings; streams: %zu added, %zu changed, %zu removed, %zu kept", counts->added,
             counts->changed, counts->removed, counts->kept);
}

void reload_log_refusal(struct error *cause)
{
    if (cause->kind == ERROR_STOPPED)
        return;
    error_put_place(cause, "the settings were not reloaded, and nothing has changed");
    log_failure(LOG_LEVEL_ERROR, cause);
}

bool reload_needs_restart(enum option option, struct error *err)
{
    error_put(err, ERROR_USAGE, "--%s has changed, and it belongs to the whole process",
              option_specs[option].name);
    return error_hint(err, "restart the service, or put it back and reload again");
}

#include "base/file.h"
#include "base/stop.h"
#include "cli/commands/commands.h"
#include "cli/options/polling.h"
#include "cli/options/service.h"
#include "worker/watchdog.h"

bool command_run(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    bool dry = options_flag(options, OPTION_DRY_RUN);
    if (dry && !options_flag(options, OPTION_ONCE) && !polling_is_meant(options))
        return error_set(err, ERROR_USAGE, "run --dry-run needs --once");
    if (!dry && !options_flag(options, OPTION_ONCE)) {
        stop_declare_service();
        stop_accept_reloads();
    }
    const char *address = options_text(options, OPTION_HTTP);
    struct watchdog watchdog;
    struct service service;
    file_raise_limit();
    watchdog_start(&watchdog);
    bool ok = service_open(invocation, dry ? SHARD_DRY_RUN : SHARD_PUBLISH, &service, err) &&
              (!address || server_start(address, SERVER_STUCK_AFTER_MS, &service.worker.server, err)) &&
              service_run(&service, err);
    server_stop(service.worker.server);
    service_close(&service);
    watchdog_stop(&watchdog);
    return ok;
}

#include <sys/resource.h>

#include "base/stop.h"
#include "cli/commands/commands.h"
#include "cli/options/polling.h"
#include "cli/options/service.h"
#include "worker/watchdog.h"

/* A shard keeps a dozen sockets and files open, and the usual soft limit is 1024. */
static void raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

bool command_run(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    bool dry = options_flag(options, OPTION_DRY_RUN);
    if (dry && !options_flag(options, OPTION_ONCE) && !polling_is_meant(options))
        return error_set(err, ERROR_USAGE, "run --dry-run needs --once");
    if (!dry && !options_flag(options, OPTION_ONCE))
        stop_declare_service();
    const char *address = options_text(options, OPTION_HTTP);
    struct watchdog watchdog;
    struct service service;
    raise_file_limit();
    watchdog_start(&watchdog);
    bool ok = service_open(invocation, dry ? SHARD_DRY_RUN : SHARD_PUBLISH, &service, err) &&
              (!address || server_start(address, SERVER_STUCK_AFTER_MS, &service.worker.server, err)) &&
              service_run(&service, err);
    server_stop(service.worker.server);
    service_close(&service);
    watchdog_stop(&watchdog);
    return ok;
}

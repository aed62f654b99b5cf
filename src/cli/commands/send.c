#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/options/connection.h"
#include "cli/options/database_streams.h"
#include "cli/options/settings.h"
#include "send/send.h"
#include "stream/older.h"

static bool send_stream(const struct invocation *invocation, struct error *err)
{
    const struct options *options;
    if (!invocation_one_stream(invocation, &options, err) || !options_require(options, OPTION_TOPIC, err))
        return false;
    char *id = settings_snapshot_id(options);
    struct send_options chosen = {.topic = options_text(options, OPTION_TOPIC),
                                  .snapshot = id,
                                  .time = settings_snapshot_time(options, TIME_READ),
                                  .overrides_older = options_given(options, OPTION_OLDER),
                                  .packs = options_flag(options, OPTION_PACK),
                                  .create_topic = !options_flag(options, OPTION_NO_CREATE_TOPICS),
                                  .producer_bytes = (size_t)options_number(options, OPTION_MEMORY) / 8};
    older_warn_of_future(chosen.topic, id, chosen.time, clock_wall_ms());

    struct pipeline pipeline = {0};
    struct cluster *cluster = NULL;
    struct source *source = NULL;
    uint64_t rows = 0;
    bool ok = settings_pipeline(options, COMMAND_SEND, TO_TOPIC, &pipeline, err) &&
              connection_cluster(options, &cluster, err) &&
              settings_source(options, &invocation->operands, &pipeline.input, &source, err) &&
              connection_partitions(options, &chosen.partitions, err) &&
              send_snapshot(cluster, &chosen, &pipeline, source, &rows, err);
    if (ok)
        log_info("sent %s to %s: %" PRIu64 " row%s", id, chosen.topic, rows, rows == 1 ? "" : "s");
    else if (err->kind == ERROR_STOPPED)
        log_warning("stopped: %s may be incomplete, and is then never applied", id);

    if (source)
        source->close(source);
    cluster_close(cluster);
    settings_free(&pipeline);
    free(id);
    return ok;
}

bool command_send(const struct invocation *invocation, struct error *err)
{
    return database_streams_each(invocation, NULL, send_stream, err);
}

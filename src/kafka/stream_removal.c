#include "kafka/stream_removal.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/group.h"
#include "kafka/names.h"
#include "kafka/producer.h"
#include "shard/topic_names.h"

enum { REBALANCE_WAIT_MS = 20000, LOOK_EVERY_MS = 250 };

/* A reload that took the stream away starts a rebalance, so one is waited out. */
static bool check_no_worker(const struct stream_removal *removal, struct error *err)
{
    int64_t end_ms = clock_steady_ms() + REBALANCE_WAIT_MS;
    char *group = names_worker_group(removal->app);
    struct group_view view;
    bool ok;

    while ((ok = group_describe(removal->cluster, group, &view, err)) && view.is_rebalancing &&
           clock_steady_ms() < end_ms && (ok = stop_sleep(LOOK_EVERY_MS, err)))
        strings_free(&view.topics);
    if (ok && (view.is_rebalancing || group_view_has(&view, removal->state_topic))) {
        error_put(err, ERROR_LOCKED, "a worker %s the stream %s",
                  view.is_rebalancing ? "may still have" : "still has", removal->stream);
        ok = error_hint(err, "take it out of each worker's config file and send SIGHUP, or stop the workers");
    }
    strings_free(&view.topics);
    free(group);
    return ok;
}

bool stream_removal_prepare(struct cluster *cluster, const char *app, const char *stream,
                            struct stream_removal *out, struct error *err)
{
    struct failure_notices notices = {0};
    *out = (struct stream_removal){cluster, app, stream, .state_topic = topic_name_state(app, stream)};
    bool ok = topic_partitions(cluster, out->state_topic, &out->shards, err) &&
              failure_notices_read(cluster, app, &notices, err) && check_no_worker(out, err);
    for (size_t i = 0; i < notices.count; i++)
        if (notices.items[i].failure && strcmp(notices.items[i].stream, stream) == 0)
            failure_notices_set(&out->withdrawals, stream, notices.items[i].shard, NULL);
    failure_notices_free(&notices);
    return ok;
}

static bool fence(const struct stream_removal *removal, int32_t shard, struct error *err)
{
    char *id = names_transactional_id(removal->app, removal->stream, shard);
    struct producer *producer = NULL;
    bool ok = producer_open(removal->cluster, &(struct producer_options){4 * MIB, MIB, id}, &producer, err);
    producer_close(producer);
    free(id);
    return ok;
}

bool stream_removal_execute(const struct stream_removal *removal, struct error *err)
{
    for (int32_t shard = 0; shard < removal->shards; shard++)
        if (!fence(removal, shard, err))
            return false;
    return (!removal->shards || topic_delete(removal->cluster, removal->state_topic, err)) &&
           failure_notices_write(removal->cluster, removal->app, false, &removal->withdrawals, err);
}

void stream_removal_free(struct stream_removal *removal)
{
    free(removal->state_topic);
    failure_notices_free(&removal->withdrawals);
}

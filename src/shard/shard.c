#include "shard/shard.h"

#include <stdlib.h>

#include "base/log.h"
#include "shard/shard_kind.h"

struct shard *shard_new(const struct shard_options *options, struct topic_log *log)
{
    struct shard *shard = options->poll ? polled_shard_new() : topic_shard_new();
    const struct pipeline *pipeline = options->pipeline;

    shard->options = *options;
    shard->options.pipeline = &shard->pipeline;
    shard->pipeline = *pipeline;
    shard->options.boundary.scoped = pipeline->rules.scope.count > 0;
    if (!options->poll)
        shard->pipeline.covers = NULL;
    shard->pipeline.input.hidden = (struct strings){0};
    if (options->boundary.id_field)
        strings_add(&shard->pipeline.input.hidden, bytes_of(options->boundary.id_field));
    if (options->boundary.rows_field)
        strings_add(&shard->pipeline.input.hidden, bytes_of(options->boundary.rows_field));
    shard->log = log;
    publisher_init(&shard->publisher, &shard->options, log, &shard->listener);
#ifdef SNAPCDC_FAULTS
    /* So that a test's small snapshots span transactions. */
    int64_t keys;
    if (text_to_int64(bytes_of(getenv("FAULT_TRANSACTION_KEYS")), &keys))
        shard->options.transaction_keys = (size_t)keys;
#endif
    return shard;
}

void shard_free(struct shard *shard)
{
    if (!shard)
        return;
    shard->close(shard);
    publisher_free(&shard->publisher);
    strings_free(&shard->pipeline.input.hidden);
    free(shard->offsets);
    free(shard);
}

const struct shard_stats *shard_stats(const struct shard *shard)
{
    return &shard->publisher.stats;
}

bool shard_outcome(const struct shard *shard, struct error *err)
{
    return publisher_outcome(&shard->publisher, err);
}

bool shard_step(struct shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err)
{
    *progress = SHARD_BUSY;
    if (shard->step(shard, wait_ms, progress, err))
        return true;
    shard->close(shard);
    uint64_t applied = shard->publisher.stats.snapshots[STATUS_APPLIED];
    if (err->kind != ERROR_DAMAGED || (shard->found_damage && applied == shard->applied_before))
        return false;

    /* The store is only a cache: opening it again finds the damage too, and rebuilds it. */
    log_warning("%s: %s", shard->pipeline.stream, err->message);
    shard->found_damage = true;
    shard->applied_before = applied;
    *progress = SHARD_BUSY;
    return true;
}

void shard_wake(struct shard *shard)
{
    shard->wake(shard);
}

bool shard_park(struct shard *shard, enum shard_parking parking, struct error *err)
{
    if (shard->park(shard, parking, err))
        return true;
    shard->close(shard);
    return false;
}

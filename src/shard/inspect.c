#include "shard/inspect.h"

#include <stdlib.h>

#include "base/memory.h"
#include "shard/anchor.h"
#include "shard/topic_names.h"

static bool keep_checkpoint(void *context, const struct topic_item *record, struct error *err)
{
    (void)err;
    if (bytes_equal(record->key, BYTES(CHECKPOINT_KEY)))
        buffer_set(context, record->value);
    return true;
}

/* The checkpoint ends its transaction, so only aborted ones can lie between it and the stable end. If
 * compaction takes it meanwhile, there is a newer one past that end. */
static bool find_checkpoint(const struct partition_read *reading, struct error *err)
{
    const struct buffer *value = reading->context;
    int64_t searched = 0, end;

    while (partition_read_edge(reading, EDGE_STABLE, &end, err)) {
        if (end == searched)
            return true;
        searched = end;
        for (int64_t span = 4; end > 0; span *= 16) {
            int64_t from = MAX_OF(end - span, 0);
            if (!partition_read_range(reading, from, end, err))
                return false;
            if (value->size)
                return true;
            end = from;
        }
    }
    return false;
}

/* The offsets that no decision covers yet. */
static bool measure_lag(struct topic_log *log, const struct shard_address *shard,
                        const struct checkpoint *checkpoint, int64_t *lag, struct error *err)
{
    const json_t *restart = json_object_get(checkpoint->input, "restart");
    struct partition_offsets edges;
    bool remade;

    if (!anchors_check(log, NULL, shard->topic, checkpoint->input_anchors, &remade, err))
        return false;
    if (remade)
        restart = NULL;
    if (!log->edges(log, shard->topic, EDGE_START, &edges, err))
        return false;
    size_t first = (size_t)shard->shard, end = checkpoint->shards || first ? first + 1 : edges.count;
    end = MIN_OF(end, edges.count);
    *lag = 0;
    for (size_t i = first; i < end; i++)
        *lag -= MAX_OF(edges.items[i], json_integer_value(json_array_get(restart, i - first)));
    if (!log->edges(log, shard->topic, EDGE_END, &edges, err))
        return false;
    for (size_t i = first; i < end && i < edges.count; i++)
        *lag += edges.items[i];
    *lag = MAX_OF(*lag, 0);
    return true;
}

bool inspect_output_lost(struct topic_log *log, const struct checkpoint *checkpoint, const char *topic,
                         bool *lost, struct error *err)
{
    struct partition_offsets ends;
    bool has_ends = false;

    *lost = false;
    for (size_t i = 0; i < checkpoint->end_offsets.count; i++) {
        const struct end_offset *written = &checkpoint->end_offsets.items[i];
        if (strcmp(written->topic, topic) != 0)
            continue;
        if (!has_ends && !log->edges(log, topic, EDGE_END, &ends, err))
            return false;
        has_ends = true;
        *lost |= (size_t)written->partition >= ends.count || ends.items[written->partition] < written->end;
    }
    return true;
}

bool inspect_checkpoint(struct topic_log *log, const struct shard_address *shard, struct checkpoint *out,
                        struct error *err)
{
    char *topic = topic_name_state(shard->app, shard->stream);
    struct buffer value = {0};
    struct partition_read reading = {log, NULL, topic, shard->shard, keep_checkpoint, &value};

    *out = (struct checkpoint){0};
    bool ok =
        find_checkpoint(&reading, err) && (!value.size || checkpoint_decode(buffer_bytes(&value), out, err) ||
                                           error_wrap(err, "topic %s", topic));
    buffer_free(&value);
    free(topic);
    return ok;
}

/* Moves the members that a status shows out of the checkpoint. */
static struct stream_status take_status(const struct shard_address *shard, struct checkpoint *checkpoint,
                                        int64_t lag)
{
    struct stream_status status = {.stream = memory_string(shard->stream),
                                   .shard = shard->shard,
                                   .has_started =
                                       checkpoint->meta.seq || checkpoint->topic || checkpoint->reports.count,
                                   .is_publishing = checkpoint->progress != NULL,
                                   .lag = lag,
                                   .hold = checkpoint->hold,
                                   .reports = checkpoint->reports,
                                   .commands = checkpoint->outcomes,
                                   .lost_output = memory_string(checkpoint->lost_output)};
    stream_meta_copy(&status.meta, &checkpoint->meta);
    checkpoint->hold = (struct hold){0};
    checkpoint->reports = (struct report_list){0};
    checkpoint->outcomes = (struct command_outcomes){0};
    return status;
}

bool inspect_status(struct topic_log *log, const struct shard_address *shard, struct stream_status *out,
                    struct error *err)
{
    struct checkpoint checkpoint;
    struct shard_address input = *shard;
    int64_t lag = -1;

    bool ok = inspect_checkpoint(log, shard, &checkpoint, err);
    if (checkpoint.topic)
        input.topic = checkpoint.topic;
    ok =
        ok && (!input.topic || checkpoint.poll.is_polled || measure_lag(log, &input, &checkpoint, &lag, err));
    if (ok)
        *out = take_status(shard, &checkpoint, lag);
    checkpoint_free(&checkpoint);
    return ok;
}

#include "shard/topic_loss.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "shard/anchor.h"
#include "shard/inspect.h"

/* Reading from offset 0, and not from the topic's start, shows what retention has taken since. */
static void pad_positions(json_t *input, size_t count)
{
    json_t *restart = json_object_get(input, "restart");
    while (restart && json_array_size(restart) < count)
        json_array_append_new(restart, json_integer(0));
}

static bool infer_input_anchors(struct publisher *publisher, bool *remade, struct error *err)
{
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    const json_t *restart = json_object_get(checkpoint->input, "restart");
    size_t first = (size_t)publisher->options->shard, count = first + json_array_size(restart);
    int64_t *positions = memory_new(count + 1, sizeof *positions);
    struct anchor *anchors = memory_new(count + 1, sizeof *anchors);

    for (size_t i = first; i < count; i++)
        positions[i] = json_integer_value(json_array_get(restart, i - first));
    bool ok = anchors_infer(publisher->log, &publisher->options->hooks, publisher->options->topic,
                            (struct partition_offsets){positions, count}, checkpoint->stored_ms, anchors,
                            remade, err);
    json_decref(checkpoint->input_anchors);
    checkpoint->input_anchors = anchors_to_json(anchors, count);
    free(positions);
    free(anchors);
    return ok;
}

static void forget_input_positions(struct checkpoint *checkpoint)
{
    json_object_del(checkpoint->input, "decided_ahead");
    json_array_clear(json_object_get(checkpoint->input, "restart"));
    json_array_clear(checkpoint->input_anchors);
}

bool topic_loss_check_input(struct publisher *publisher, size_t partitions, struct error *err)
{
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    const struct shard_options *options = publisher->options;
    bool remade;

    if (checkpoint->topic && strcmp(checkpoint->topic, options->topic) != 0) {
        log_warning("%s: the input was topic %s, and is now %s from its start",
                    publisher->options->pipeline->stream, checkpoint->topic, options->topic);
        forget_input_positions(checkpoint);
        return true;
    }
    if (!(json_array_size(checkpoint->input_anchors)
              ? anchors_check(publisher->log, &options->hooks, options->topic, checkpoint->input_anchors,
                              &remade, err)
              : infer_input_anchors(publisher, &remade, err)))
        return false;
    if (remade) {
        log_warning("%s: topic %s was deleted and made again, or cut back, so it is read from its start",
                    publisher->options->pipeline->stream, options->topic);
        forget_input_positions(checkpoint);

        /* A producer that starts over may number its snapshots from 1 again. */
        json_object_del(checkpoint->input, "decided");
        checkpoint->input_remade = true;
    }
    pad_positions(checkpoint->input, options->boundary.by_partition ? 1 : partitions);
    return true;
}

static bool find_lost_outputs(struct publisher *publisher, struct error *err)
{
    for (size_t i = 0; i < publisher->output_topics.count; i++) {
        bool lost;
        if (!inspect_output_lost(publisher->log, &publisher->epoch.checkpoint,
                                 publisher->output_topics.items[i], &lost, err))
            return false;
        if (lost)
            publisher_note_lost_output(publisher, publisher->output_topics.items[i]);
    }
    return true;
}

bool topic_loss_find_outputs(struct publisher *publisher, bool *found, struct error *err)
{
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;

    if (!find_lost_outputs(publisher, err))
        return false;
    for (size_t i = 0; i < publisher->lost_outputs.count; i++) {
        end_offsets_remove_topic(&checkpoint->end_offsets, publisher->lost_outputs.items[i]);
        free(checkpoint->lost_output);
        checkpoint->lost_output = memory_string(publisher->lost_outputs.items[i]);
    }
    *found = publisher->lost_outputs.count > 0;
    return true;
}

/* The commit is what keeps the loss known once other writers have made the topic long again. */
bool topic_loss_commit_outputs(struct publisher *publisher, struct error *err)
{
    enum reset reset = stream_meta_reset_for(&publisher->epoch.checkpoint.meta, publisher->options->pipeline);

    if (reset == RESET_RESYNC || reset == RESET_REFILL)
        topic_loss_accept(publisher);
    if (!publisher_commit(publisher, err))
        return false;
    strings_free(&publisher->lost_outputs);
    return true;
}

void topic_loss_accept(struct publisher *publisher)
{
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    if (checkpoint->lost_output)
        log_warning("%s: topic %s has lost its events; the stream goes on with reset --%s",
                    publisher->options->pipeline->stream, checkpoint->lost_output,
                    reset_names[stream_meta_reset_for(&checkpoint->meta, publisher->options->pipeline)]);
    checkpoint->resends |= checkpoint->lost_output != NULL;
    free(checkpoint->lost_output);
    checkpoint->lost_output = NULL;
}

/* `end` is the least that the partition can have if it is still the same. */
static bool confirm_own_topic(struct publisher *publisher, const char *topic, size_t partition, int64_t end,
                              struct error *err)
{
    struct partition_offsets ends;
    return publisher->log->edges(publisher->log, topic, EDGE_END, &ends, err) &&
           ((partition < ends.count && ends.items[partition] >= end) ||
            error_set(err, ERROR_RETRY, "topic %s was deleted or cut back", topic));
}

bool topic_loss_confirm_outputs(struct publisher *publisher, struct error *err)
{
    if (!publisher_writes(publisher))
        return true;
    if (!confirm_own_topic(publisher, publisher->state_topic, (size_t)publisher->options->shard,
                           publisher->epoch.checkpoint.state_end, err) ||
        !confirm_own_topic(publisher, publisher->reports_topic, 0, 0, err) ||
        !find_lost_outputs(publisher, err))
        return false;
    return !publisher->lost_outputs.count ||
           error_set(err, ERROR_RETRY, "topic %s was deleted or cut back", publisher->lost_outputs.items[0]);
}

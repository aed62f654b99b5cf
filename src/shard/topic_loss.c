/* Noticing that a topic was deleted, or deleted and made again, under a position that a shard keeps.
 *
 * A session finds out what happened when it begins. Later it only notices that something did, and ends. */
#include "shard/session.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "shard/anchor.h"
#include "shard/remote.h"

/* Reading from offset 0, and not from the topic's start, shows what retention has taken since. */
static void pad_positions(json_t *input, size_t count)
{
    json_t *restart = json_object_get(input, "restart");
    while (restart && json_array_size(restart) < count)
        json_array_append_new(restart, json_integer(0));
}

static bool infer_input_anchors(struct shard *shard, bool *remade, struct error *err)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    const json_t *restart = json_object_get(checkpoint->input, "restart");
    size_t first = (size_t)shard->options.shard, count = first + json_array_size(restart);
    int64_t *positions = memory_new(count + 1, sizeof *positions);
    struct anchor *anchors = memory_new(count + 1, sizeof *anchors);

    for (size_t i = first; i < count; i++)
        positions[i] = json_integer_value(json_array_get(restart, i - first));
    bool ok = anchors_infer(shard->log, &shard->options.hooks, shard->options.topic,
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

bool topic_loss_adopt_input(struct shard *shard, size_t partitions, struct error *err)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    const struct shard_options *options = &shard->options;
    bool remade;

    if (checkpoint->topic && strcmp(checkpoint->topic, options->topic) != 0) {
        log_warning("%s: the input was topic %s, and is now %s from its start", shard->pipeline.stream,
                    checkpoint->topic, options->topic);
        forget_input_positions(checkpoint);
        return true;
    }
    if (!(json_array_size(checkpoint->input_anchors)
              ? anchors_check(shard->log, &options->hooks, options->topic, checkpoint->input_anchors, &remade,
                              err)
              : infer_input_anchors(shard, &remade, err)))
        return false;
    if (remade) {
        log_warning("%s: topic %s was deleted and made again, or cut back, so it is read from its start",
                    shard->pipeline.stream, options->topic);
        forget_input_positions(checkpoint);

        /* A producer that starts over may number its snapshots from 1 again. */
        json_object_del(checkpoint->input, "decided");
        checkpoint->input_remade = true;
    }
    pad_positions(checkpoint->input, options->boundary.by_partition ? 1 : partitions);
    return true;
}

bool topic_loss_check_first_scan(const struct shard *shard, const struct plan_summary *summary,
                                 struct error *err)
{
    if (!shard->session->checkpoint.input_remade || shard->options.boundary.kind != BOUNDARY_GAP ||
        !summary->absent)
        return true;
    error_put(err, ERROR_INPUT, "it lacks keys, and its first rows may have been deleted with topic %s",
              shard->options.topic);
    return error_hint(err, "nothing was published; the next scan brings the table up to date");
}

static bool find_lost_outputs(struct shard *shard, struct error *err)
{
    for (size_t i = 0; i < shard->output_topics.count; i++) {
        bool lost;
        if (!remote_output_lost(shard->log, &shard->session->checkpoint, shard->output_topics.items[i], &lost,
                                err))
            return false;
        if (lost)
            topic_loss_note_output(shard, shard->output_topics.items[i]);
    }
    return true;
}

void topic_loss_note_output(struct shard *shard, const char *topic)
{
    json_object_set_new(shard->lost_outputs, topic, json_true());
}

bool topic_loss_adopt_outputs(struct shard *shard, struct error *err)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    enum reset reset = stream_meta_reset_for(&checkpoint->meta, &shard->pipeline);

    if (!find_lost_outputs(shard, err))
        return false;
    for (size_t i = 0; i < shard->output_topics.count; i++) {
        const char *topic = shard->output_topics.items[i];
        if (!json_object_get(shard->lost_outputs, topic))
            continue;
        json_object_del(checkpoint->end_offsets, topic);
        free(checkpoint->lost_output);
        checkpoint->lost_output = memory_string(topic);
        shard->session->dirty = true;
    }
    if (!shard->session->dirty)
        return true;

    /* The commit is what keeps the loss known once other writers have made the topic long again. */
    if (checkpoint->progress && !decide_resume(shard, err))
        return false;
    if (reset == RESET_RESYNC || reset == RESET_REFILL)
        topic_loss_accept(shard);
    if (!publish_commit(shard, err))
        return false;
    json_object_clear(shard->lost_outputs);
    return true;
}

void topic_loss_accept(struct shard *shard)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    if (checkpoint->lost_output)
        log_warning("%s: topic %s has lost its events; the stream goes on with reset --%s",
                    shard->pipeline.stream, checkpoint->lost_output,
                    reset_names[stream_meta_reset_for(&checkpoint->meta, &shard->pipeline)]);
    checkpoint->resends |= checkpoint->lost_output != NULL;
    free(checkpoint->lost_output);
    checkpoint->lost_output = NULL;
}

/* `end` is the least that the partition can have if it is still the same. */
static bool confirm_own_topic(struct shard *shard, const char *topic, size_t partition, int64_t end,
                              struct error *err)
{
    struct partition_offsets ends;
    return shard->log->edges(shard->log, topic, EDGE_END, &ends, err) &&
           ((partition < ends.count && ends.items[partition] >= end) ||
            error_set(err, ERROR_RETRY, "topic %s was deleted or cut back", topic));
}

bool topic_loss_confirm_read(struct shard *shard, struct error *err)
{
    return !input_reader_unconfirmed(shard->session->reader) || topic_loss_confirm(shard, err);
}

bool topic_loss_confirm(struct shard *shard, struct error *err)
{
    if (!input_reader_confirm(shard->session->reader, err))
        return false;
    if (!shard_publishes(shard))
        return true;
    if (!confirm_own_topic(shard, shard->state_topic, (size_t)shard->options.shard,
                           shard->session->checkpoint.state_end, err) ||
        !confirm_own_topic(shard, shard->reports_topic, 0, 0, err) || !find_lost_outputs(shard, err))
        return false;
    return !json_object_size(shard->lost_outputs) ||
           error_set(err, ERROR_RETRY, "topic %s was deleted or cut back",
                     json_object_iter_key(json_object_iter(shard->lost_outputs)));
}

#include "shard/commands.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "shard/anchor.h"
#include "shard/command_record.h"
#include "shard/resend_command.h"
#include "shard/topic_loss.h"
#include "stream/stream.h"

/* The commands that wait for one shard. */
struct pending_commands {
    const struct publisher *publisher;
    struct received {
        struct shard_command command;
        json_t *json; /* which the command borrows from */
        struct anchor anchor;
        int64_t timestamp_ms;
    } * items;
    size_t count;
    struct anchor last;      /* of the last record read, whichever stream it was for */
    int64_t started_over_ms; /* the time of the stream's last report before it was started over, or 0 */
};

static void pending_commands_free(struct pending_commands *pending)
{
    for (size_t i = 0; i < pending->count; i++)
        json_decref(pending->items[i].json);
    free(pending->items);
}

/* The topic is shared by the app's streams. */
static bool keep_own_command(void *context, const struct topic_item *record, struct error *err)
{
    struct pending_commands *pending = context;
    const struct shard_options *options = pending->publisher->options;
    struct received received = {.anchor = anchor_of(record), .timestamp_ms = record->origin.timestamp_ms};

    pending->last = received.anchor;
    if (!json_doc_parse(record->value, ERROR_INPUT, &received.json, err))
        return true;
    if (!command_record_from_json(received.json, &received.command) ||
        strcmp(received.command.stream, options->pipeline->stream) != 0 ||
        received.command.shard != options->shard) {
        json_decref(received.json);
        return true;
    }
    pending->items = memory_resize(pending->items, pending->count + 1, sizeof *pending->items);
    pending->items[pending->count++] = received;
    return true;
}

/* Selects the hold of scopes that an approval is for. It must have begun before the command was given. */
static bool select_scope_hold(struct checkpoint *checkpoint, const struct shard_command *command,
                              struct error *err)
{
    for (size_t i = 0; checkpoint_select_hold(checkpoint, i); i++)
        if (checkpoint->hold.report.absent_digest == command->absent_digest &&
            checkpoint->hold.scopes.since_seq <= command->seq)
            return true;
    return error_set(err, ERROR_INPUT, "no snapshot is held for those keys and columns any more");
}

static bool check_approval(struct publisher *publisher, const struct shard_command *command,
                           struct error *err)
{
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    if (checkpoint->meta.scopes.holds && !select_scope_hold(checkpoint, command, err))
        return false;
    if (!hold_is_set(&checkpoint->hold))
        return error_set(err, ERROR_INPUT, "no snapshot is held any more");
    if (command->absent_digest != checkpoint->hold.report.absent_digest)
        return error_set(err, ERROR_INPUT, "snapshot %s is held now, for other keys or columns",
                         checkpoint->hold.report.snapshot);
    return checkpoint_check_output(checkpoint, err) &&
           stream_meta_check(&checkpoint->meta, publisher->options->pipeline, err);
}

/* Rows can be sent again at any time, so a busy stream need not stand still for that. A baseline may follow
 * the snapshot that was given up for it. A held scope waits while others are published. */
static bool may_come_late(const struct epoch *epoch, const struct shard_command *command)
{
    uint64_t seq = epoch->checkpoint.meta.seq;
    if (command->reset == RESET_BASELINE)
        return command->seq + 1 == seq && seq == epoch->abandoned_seq;
    return command->kind == SHARD_COMMAND_RESET || epoch->checkpoint.meta.scopes.holds;
}

static bool check_command(struct publisher *publisher, const struct shard_command *command, struct error *err)
{
    uint64_t seq = publisher->epoch.checkpoint.meta.seq;

    if (command->kind == SHARD_COMMAND_UNKNOWN)
        return error_set(err, ERROR_INPUT, "the worker's release does not know this command");
    if (command->seq > seq)
        return error_set(err, ERROR_INPUT, "it was given before the stream was started over");
    if (command->kind == SHARD_COMMAND_RESEND)
        return true;
    if (command->seq < seq && !may_come_late(&publisher->epoch, command))
        return error_set(
            err, ERROR_INPUT,
            "a snapshot was published before the command was taken up; the stream is at seq %" PRIu64, seq);
    return command->kind == SHARD_COMMAND_RESET || check_approval(publisher, command, err);
}

static void reset(struct publisher *publisher, const struct shard_command *command)
{
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    /* After a lost topic, a snapshot under the old settings needs the reset as much. */
    json_t *awaited =
        checkpoint->lost_output ? NULL : stream_meta_new_settings(&checkpoint->meta, command->settings);

    log_info("%s: reset --%s waits for the next snapshot%s", command->stream,
             reset_names[stream_meta_needed_reset(&checkpoint->meta, command->reset)],
             awaited ? " with the new settings" : "");
    stream_reset(&checkpoint->meta, &checkpoint->hold, command->reset, awaited);
    json_decref(awaited);
    topic_loss_accept(publisher);
    publisher_meta_changed(publisher);
    publisher_add_outcome(publisher, command->ticket, NULL);
}

static bool carry_out(struct publisher *publisher, const struct shard_command *command,
                      approve_function *approve, void *context, struct error *err)
{
    struct error refusal;

    if (!check_command(publisher, command, &refusal)) {
        log_warning("%s: a command is refused: %s", command->stream, refusal.message);
        publisher_add_outcome(publisher, command->ticket, refusal.message);
    } else if (command->kind == SHARD_COMMAND_RESET) {
        reset(publisher, command);
    } else if (command->kind == SHARD_COMMAND_RESEND) {
        if (!resend_command_execute(publisher, command, err))
            return false;
    } else if (!approve(context, command->ticket, err)) {
        return false;
    }
    checkpoint_deselect_hold(&publisher->epoch.checkpoint);
    return !publisher->epoch.dirty || publisher_commit(publisher, err);
}

static void move_to(struct checkpoint *checkpoint, int64_t offset, struct anchor anchor)
{
    checkpoint->commands_offset = offset;
    json_decref(checkpoint->commands_anchors);
    checkpoint->commands_anchors = anchors_to_json(&anchor, 1);
}

bool commands_confirm_position(struct publisher *publisher, struct error *err)
{
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    const struct shard_hooks *hooks = &publisher->options->hooks;
    struct anchor anchor = {0};
    bool remade;

    if (!checkpoint->commands_offset)
        return true;
    publisher_consumer_moved(publisher);
    bool anchored = json_array_size(checkpoint->commands_anchors) > 0;
    if (!(anchored ? anchors_check(publisher->log, hooks, publisher->commands_topic,
                                   checkpoint->commands_anchors, &remade, err)
                   : anchors_infer(publisher->log, hooks, publisher->commands_topic,
                                   (struct partition_offsets){&checkpoint->commands_offset, 1},
                                   checkpoint->stored_ms, &anchor, &remade, err)))
        return false;
    if (remade || !anchored)
        move_to(checkpoint, remade ? 0 : checkpoint->commands_offset, anchor);
    return true;
}

static bool note_report(void *context, const struct topic_item *record, struct error *err)
{
    struct pending_commands *pending = context;
    json_t *report;

    if (!bytes_equal(record->key, bytes_of(pending->publisher->options->pipeline->stream)) ||
        !json_doc_parse(record->value, ERROR_INPUT, &report, err))
        return true;
    if (json_doc_get_int64(report, "shard") == pending->publisher->options->shard)
        pending->started_over_ms = MAX_OF(pending->started_over_ms, record->origin.timestamp_ms);
    json_decref(report);
    return true;
}

/* If a stream has reported nothing, any report under its name is from before it was started over. */
static bool find_earlier_reports(const struct publisher *publisher, struct pending_commands *pending,
                                 struct error *err)
{
    struct topic_log *log = publisher->log;
    struct partition_read reading = {
        log, &publisher->options->hooks, publisher->reports_topic, 0, note_report, pending};
    struct partition_offsets ends;
    int64_t end;

    if (!pending->count || publisher->epoch.checkpoint.reports.count)
        return true;
    if (!log->edges(log, reading.topic, EDGE_END, &ends, err))
        return false;
    if (!ends.count)
        return true;
    reading.partition =
        log->partition_of(bytes_of(publisher->options->pipeline->stream), (int32_t)ends.count);
    return partition_read_edge(&reading, EDGE_STABLE, &end, err) &&
           partition_read_range(&reading, 0, end, err);
}

/* A command can be met twice if its topic only seemed to have been made again. */
static bool has_outcome(const struct publisher *publisher, const struct shard_command *command)
{
    return command_outcomes_find(&publisher->epoch.checkpoint.outcomes, command->ticket) != NULL;
}

static void ignore_old_command(struct publisher *publisher, const struct shard_command *command)
{
    log_info("%s: a command from before the stream was started over is ignored", command->stream);
    publisher_add_outcome(publisher, command->ticket,
                          "the command is older than a report from before the stream was started over");
}

/* Reads the commands below *end. The caller frees the pending, even on failure. */
static bool read_pending(struct publisher *publisher, struct pending_commands *pending, int64_t *end,
                         struct error *err)
{
    const struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    struct partition_read reading = {
        publisher->log, &publisher->options->hooks, publisher->commands_topic, 0, keep_own_command, pending};

    *pending = (struct pending_commands){.publisher = publisher};
    if (!partition_read_edge(&reading, EDGE_END, end, err))
        return false;
    if (*end == checkpoint->commands_offset)
        return true;
    if (!commands_confirm_position(publisher, err))
        return false;

    publisher_consumer_moved(publisher);
    return partition_read_range(
               &reading, *end < checkpoint->commands_offset ? 0 : checkpoint->commands_offset, *end, err) &&
           find_earlier_reports(publisher, pending, err);
}

bool commands_find_reset(struct publisher *publisher, bool *found, struct error *err)
{
    struct pending_commands pending;
    int64_t end;
    bool ok = read_pending(publisher, &pending, &end, err);

    *found = false;
    for (size_t i = 0; ok && i < pending.count; i++) {
        const struct shard_command *command = &pending.items[i].command;
        *found |= command->kind == SHARD_COMMAND_RESET && !has_outcome(publisher, command);
    }
    pending_commands_free(&pending);
    return ok;
}

bool commands_execute(struct publisher *publisher, approve_function *approve, void *context,
                      struct error *err)
{
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    struct pending_commands pending;
    int64_t end = checkpoint->commands_offset;
    bool ok = read_pending(publisher, &pending, &end, err);

    for (size_t i = 0; ok && i < pending.count; i++) {
        const struct received *received = &pending.items[i];
        move_to(checkpoint, received->anchor.end, received->anchor);
        if (has_outcome(publisher, &received->command))
            continue;
        if (pending.started_over_ms && received->timestamp_ms < pending.started_over_ms)
            ignore_old_command(publisher, &received->command);
        else
            ok = carry_out(publisher, &received->command, approve, context, err);
    }
    if (pending.last.end)
        move_to(checkpoint, end, pending.last);
    checkpoint->commands_offset = end;
    pending_commands_free(&pending);
    return ok;
}

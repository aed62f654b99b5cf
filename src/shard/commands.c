/* The owner's side of `approve` and `reset`. remote.c writes the commands.
 *
 * A command's effect, its outcome and the offset past it commit together, so it is carried out once. */
#include "shard/session.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "shard/anchor.h"

enum { KEPT_OUTCOMES = 16 };

struct inbox {
    const struct shard *shard;
    json_t *commands;
    struct anchor last;      /* of any stream's */
    int64_t started_over_ms; /* the time of the last report before that, or 0 */
};

void commands_note_outcome(struct shard *shard, uint64_t ticket, const char *refusal)
{
    checkpoint_push(
        &shard->session->checkpoint.outcomes,
        json_pack("{so so}", "ticket", json_doc_hex64(ticket), "refusal", json_doc_string(refusal)),
        KEPT_OUTCOMES);
    shard->session->dirty = true;
}

/* The topic is shared by the app's streams. */
static bool sift(void *context, const struct topic_item *record, struct error *err)
{
    struct inbox *inbox = context;
    json_t *command;

    inbox->last = anchor_of(record);
    if (!json_doc_parse(record->value, ERROR_INPUT, &command, err))
        return true;
    if (bytes_equal(bytes_of(json_doc_get_string(command, "stream")),
                    bytes_of(inbox->shard->pipeline.stream)) &&
        json_doc_get_int64(command, "shard") == inbox->shard->options.shard) {
        json_object_set_new(command, "offset", json_integer(record->origin.offset));
        json_object_set_new(command, "timestamp_ms", json_integer(record->origin.timestamp_ms));
        json_object_set_new(command, "digest", json_doc_hex64(inbox->last.digest));
        json_array_append(inbox->commands, command);
    }
    json_decref(command);
    return true;
}

static bool check_approval(const struct shard *shard, const json_t *command, struct error *err)
{
    const struct checkpoint *checkpoint = &shard->session->checkpoint;
    if (!checkpoint->held)
        return error_set(err, ERROR_INPUT, "no snapshot is held any more");
    if (json_doc_get_hex64(command, "absent_digest") != json_doc_get_hex64(checkpoint->held, "absent_digest"))
        return error_set(err, ERROR_INPUT, "snapshot %s is held now, for other keys or columns",
                         json_doc_get_string(json_object_get(checkpoint->held, "snapshot"), "id"));
    return checkpoint_check_output(checkpoint, err) &&
           stream_meta_check(&checkpoint->meta, &shard->pipeline, err);
}

static bool check(const struct shard *shard, const json_t *command, int reset, struct error *err)
{
    uint64_t seq = shard->session->checkpoint.meta.seq, seen = (uint64_t)json_doc_get_int64(command, "seq");
    bool approves = bytes_equal(bytes_of(json_doc_get_string(command, "command")), BYTES("approve"));

    if (json_doc_get_int64(command, "version") != CHECKPOINT_VERSION || (!approves && reset <= RESET_NONE))
        return error_set(err, ERROR_INPUT, "the worker's release does not know this command");

    if (seen > seq)
        return error_set(err, ERROR_INPUT, "it was given before the stream was started over");

    /* Rows can be sent again at any time, so a busy stream need not stand still for that. */
    if (seen < seq && reset != RESET_RESYNC && reset != RESET_REFILL &&
        !(reset == RESET_BASELINE && seen + 1 == seq && seq == shard->session->abandoned_seq))
        return error_set(
            err, ERROR_INPUT,
            "a snapshot was published before the command was taken up; the stream is at seq %" PRIu64, seq);
    return reset > RESET_NONE || check_approval(shard, command, err);
}

static bool carry_out(struct shard *shard, const json_t *command, struct error *err)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    uint64_t ticket = json_doc_get_hex64(command, "ticket");
    int reset = text_find(reset_names, bytes_of(json_doc_get_string(command, "reset")));
    struct error refusal;

    if (!check(shard, command, reset, &refusal)) {
        log_warning("%s: a command is refused: %s", shard->pipeline.stream, refusal.message);
        commands_note_outcome(shard, ticket, refusal.message);
    } else if (reset > RESET_NONE) {
        /* After a lost topic, a snapshot under the old settings needs the reset as much. */
        json_t *awaited =
            checkpoint->lost_output
                ? NULL
                : stream_meta_new_settings(&checkpoint->meta, json_object_get(command, "settings"));
        log_info("%s: reset --%s waits for the next snapshot%s", shard->pipeline.stream, reset_names[reset],
                 awaited ? " with the new settings" : "");
        stream_meta_reset(&checkpoint->meta, (enum reset)reset, awaited);
        json_decref(awaited);
        topic_loss_accept(shard);

        /* What was held was judged without the reset. */
        json_decref(checkpoint->held);
        checkpoint->held = NULL;
        input_reader_discard_collected(shard->session->reader);
        commands_note_outcome(shard, ticket, NULL);
    } else if (!decide_approve(shard, ticket, err)) {
        return false;
    }
    return !shard->session->dirty || publish_commit(shard, err);
}

static void move_to(struct checkpoint *checkpoint, int64_t offset, struct anchor anchor)
{
    checkpoint->commands_offset = offset;
    json_decref(checkpoint->commands_anchors);
    checkpoint->commands_anchors = anchors_to_json(&anchor, 1);
}

bool commands_confirm_position(struct shard *shard, struct error *err)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    const struct shard_hooks *hooks = &shard->options.hooks;
    struct anchor anchor = {0};
    bool remade;

    if (!checkpoint->commands_offset)
        return true;
    input_reader_require_seek(shard->session->reader);
    bool anchored = json_array_size(checkpoint->commands_anchors) > 0;
    if (!(anchored ? anchors_check(shard->log, hooks, shard->commands_topic, checkpoint->commands_anchors,
                                   &remade, err)
                   : anchors_infer(shard->log, hooks, shard->commands_topic,
                                   (struct partition_offsets){&checkpoint->commands_offset, 1},
                                   checkpoint->stored_ms, &anchor, &remade, err)))
        return false;
    if (remade || !anchored)
        move_to(checkpoint, remade ? 0 : checkpoint->commands_offset, anchor);
    return true;
}

static bool note_report(void *context, const struct topic_item *record, struct error *err)
{
    struct inbox *inbox = context;
    json_t *report;

    if (!bytes_equal(record->key, bytes_of(inbox->shard->pipeline.stream)) ||
        !json_doc_parse(record->value, ERROR_INPUT, &report, err))
        return true;
    if (json_doc_get_int64(report, "shard") == inbox->shard->options.shard)
        inbox->started_over_ms = MAX_OF(inbox->started_over_ms, record->origin.timestamp_ms);
    json_decref(report);
    return true;
}

/* If a stream has reported nothing, any report under its name is from before it was started over. */
static bool find_earlier_reports(const struct shard *shard, struct inbox *inbox, struct error *err)
{
    struct topic_log *log = shard->log;
    struct scan scan = {log, &shard->options.hooks, shard->reports_topic, 0, note_report, inbox};
    struct partition_offsets ends;
    int64_t end;

    if (!json_array_size(inbox->commands) || json_array_size(shard->session->checkpoint.reports))
        return true;
    if (!log->edges(log, scan.topic, EDGE_END, &ends, err))
        return false;
    if (!ends.count)
        return true;
    scan.partition = log->partition_of(bytes_of(shard->pipeline.stream), (int32_t)ends.count);
    return scan_edge(&scan, EDGE_STABLE, &end, err) && scan_run(&scan, 0, end, err);
}

/* A command can be met twice if its topic only seemed to have been made again. */
static bool has_outcome(const struct checkpoint *checkpoint, const json_t *command)
{
    for (size_t i = 0; i < json_array_size(checkpoint->outcomes); i++)
        if (json_doc_get_hex64(json_array_get(checkpoint->outcomes, i), "ticket") ==
            json_doc_get_hex64(command, "ticket"))
            return true;
    return false;
}

static bool take_up(struct shard *shard, const struct inbox *inbox, const json_t *command, struct error *err)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    int64_t next = json_doc_get_int64(command, "offset") + 1;

    move_to(checkpoint, next, (struct anchor){next, json_doc_get_hex64(command, "digest")});
    if (has_outcome(checkpoint, command))
        return true;
    if (!inbox->started_over_ms || json_doc_get_int64(command, "timestamp_ms") >= inbox->started_over_ms)
        return carry_out(shard, command, err);
    log_info("%s: a command from before the stream was started over is ignored", shard->pipeline.stream);
    commands_note_outcome(shard, json_doc_get_hex64(command, "ticket"),
                          "the command is older than a report from before the stream was started over");
    return true;
}

/* Reads the commands below *end. The caller releases the inbox's list, even on failure. */
static bool read_inbox(struct shard *shard, struct inbox *inbox, int64_t *end, struct error *err)
{
    const struct checkpoint *checkpoint = &shard->session->checkpoint;
    struct scan scan = {shard->log, &shard->options.hooks, shard->commands_topic, 0, sift, inbox};

    *inbox = (struct inbox){.shard = shard};
    if (!scan_edge(&scan, EDGE_END, end, err))
        return false;
    if (*end == checkpoint->commands_offset)
        return true;
    if (!commands_confirm_position(shard, err))
        return false;

    inbox->commands = json_array();
    input_reader_require_seek(shard->session->reader);
    return scan_run(&scan, *end < checkpoint->commands_offset ? 0 : checkpoint->commands_offset, *end, err) &&
           find_earlier_reports(shard, inbox, err);
}

bool commands_find_reset(struct shard *shard, bool *found, struct error *err)
{
    struct inbox inbox;
    int64_t end;
    bool ok = read_inbox(shard, &inbox, &end, err);

    *found = false;
    for (size_t i = 0; ok && i < json_array_size(inbox.commands); i++) {
        const json_t *command = json_array_get(inbox.commands, i);
        *found |= json_doc_get_string(command, "reset") && !has_outcome(&shard->session->checkpoint, command);
    }
    json_decref(inbox.commands);
    return ok;
}

bool commands_execute(struct shard *shard, struct error *err)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    struct inbox inbox;
    int64_t end = checkpoint->commands_offset;
    bool ok = read_inbox(shard, &inbox, &end, err);

    for (size_t i = 0; ok && i < json_array_size(inbox.commands); i++)
        ok = take_up(shard, &inbox, json_array_get(inbox.commands, i), err);
    json_decref(inbox.commands);
    if (inbox.last.end)
        move_to(checkpoint, end, inbox.last);
    checkpoint->commands_offset = end;
    return ok;
}

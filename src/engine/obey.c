/* The owner's side of `approve` and `reset`. remote.c writes the commands.
 *
 * A command's effect, its outcome and the offset past it commit together, so it is carried out once. */
#include "engine/session.h"

#include <inttypes.h>

#include "base/log.h"
#include "engine/scan.h"

enum { KEPT_OUTCOMES = 16 };

struct inbox {
    const struct shard *shard;
    json_t *commands;
};

void obey_note_outcome(struct shard *shard, uint64_t ticket, const char *refusal)
{
    checkpoint_push(&shard->session->checkpoint.outcomes,
                    json_pack("{so so}", "ticket", cold_hex64(ticket), "refusal", cold_string(refusal)),
                    KEPT_OUTCOMES);
    shard->session->dirty = true;
}

/* The topic is shared by the app's streams. */
static bool sift(void *context, const struct log_item *record, struct error *err)
{
    const struct inbox *inbox = context;
    json_t *command;

    if (!cold_parse(record->value, ERROR_INPUT, &command, err))
        return true;
    if (bytes_equal(bytes_of(cold_get_string(command, "stream")), bytes_of(inbox->shard->pipeline.stream)) &&
        cold_get_int64(command, "shard") == inbox->shard->options.shard) {
        json_object_set_new(command, "offset", json_integer(record->origin.offset));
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
    if (cold_get_hex64(command, "absent_digest") != cold_get_hex64(checkpoint->held, "absent_digest"))
        return error_set(err, ERROR_INPUT, "snapshot %s is held now, for other keys or columns",
                         cold_get_string(json_object_get(checkpoint->held, "snapshot"), "id"));
    return ledger_check(&checkpoint->ledger, &shard->pipeline, err);
}

static bool check(const struct shard *shard, const json_t *command, int reset, struct error *err)
{
    uint64_t seq = shard->session->checkpoint.ledger.seq, seen = (uint64_t)cold_get_int64(command, "seq");
    bool approves = bytes_equal(bytes_of(cold_get_string(command, "command")), BYTES("approve"));

    if (cold_get_int64(command, "version") != CHECKPOINT_VERSION || (!approves && reset <= RESET_NONE))
        return error_set(err, ERROR_INPUT, "the worker's release does not know this command");

    /* Rows can be sent again at any time, so a busy stream need not stand still for that. */
    if (seen > seq || (seen < seq && reset != RESET_RESYNC && reset != RESET_REFILL))
        return error_set(
            err, ERROR_INPUT,
            "a snapshot was published before the command was taken up; the stream is at seq %" PRIu64, seq);
    return reset > RESET_NONE || check_approval(shard, command, err);
}

static bool carry_out(struct shard *shard, const json_t *command, struct error *err)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    uint64_t ticket = cold_get_hex64(command, "ticket");
    int reset = text_find(reset_names, bytes_of(cold_get_string(command, "reset")));
    struct error refusal;

    checkpoint->commands_offset = cold_get_int64(command, "offset") + 1;
    if (!check(shard, command, reset, &refusal)) {
        log_warning("%s: a command is refused: %s", shard->pipeline.stream, refusal.message);
        obey_note_outcome(shard, ticket, refusal.message);
    } else if (reset > RESET_NONE) {
        log_info("%s: reset --%s waits for the next snapshot", shard->pipeline.stream, reset_names[reset]);
        checkpoint->ledger.reset = (enum reset)reset;

        /* What was held was judged without the reset. */
        json_decref(checkpoint->held);
        checkpoint->held = NULL;
        intake_recollect(shard->session->intake);
        obey_note_outcome(shard, ticket, NULL);
    } else if (!decide_approve(shard, ticket, err)) {
        return false;
    }
    return !shard->session->dirty || publish_commit(shard, err);
}

bool obey_commands(struct shard *shard, struct error *err)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    struct inbox inbox = {.shard = shard};
    struct scan scan = {shard->log, &shard->options.hooks, shard->commands_topic, 0, sift, &inbox};
    int64_t end;

    if (!scan_edge(&scan, LOG_END, &end, err))
        return false;
    if (end == checkpoint->commands_offset)
        return true;

    /* An end below the offset means that the topic was made anew. */
    inbox.commands = json_array();
    intake_displace(shard->session->intake);
    bool ok = scan_run(&scan, end < checkpoint->commands_offset ? 0 : checkpoint->commands_offset, end, err);
    for (size_t i = 0; ok && i < json_array_size(inbox.commands); i++)
        ok = carry_out(shard, json_array_get(inbox.commands, i), err);
    json_decref(inbox.commands);
    checkpoint->commands_offset = end;
    return ok;
}

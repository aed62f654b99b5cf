#include "shard/command_record.h"

#include "base/digest.h"

enum { COMMAND_VERSION = 1 };

static uint64_t write_command(const struct stream_status *status, const char *name, json_t *members,
                              struct buffer *out)
{
    uint64_t ticket;
    digest_random(&ticket, sizeof ticket);
    json_t *command = json_pack("{si ss so so si sI}", "version", COMMAND_VERSION, "command", name, "ticket",
                                json_doc_hex64(ticket), "stream", json_doc_string(status->stream), "shard",
                                status->shard, "seq", (json_int_t)status->meta.seq);
    json_object_update_new(command, members);
    json_doc_write(out, command);
    return ticket;
}

uint64_t command_record_approve(const struct stream_status *status, const struct hold *hold,
                                struct buffer *out)
{
    return write_command(status, "approve",
                         json_pack("{so}", "absent_digest", json_doc_hex64(hold->report.absent_digest)), out);
}

uint64_t command_record_reset(const struct stream_status *status, enum reset reset, json_t *settings,
                              struct buffer *out)
{
    return write_command(status, "reset",
                         json_pack("{ss sO*}", "reset", reset_names[reset], "settings", settings), out);
}

uint64_t command_record_resend(const struct stream_status *status, const char *keys, struct buffer *out)
{
    return write_command(status, "resend", json_pack("{so}", "keys", json_doc_string(keys)), out);
}

bool command_record_from_json(const json_t *json, struct shard_command *out)
{
    struct required required = {0};

    *out = (struct shard_command){.ticket = required_hex64(&required, json, "ticket"),
                                  .stream = required_string(&required, json, "stream"),
                                  .shard = (int32_t)required_int64(&required, json, "shard"),
                                  .settings = json_object_get(json, "settings")};
    if (required.missing)
        return false;
    const char *name = required_string(&required, json, "command");
    out->seq = required_count(&required, json, "seq");
    if (strcmp(name, "approve") == 0) {
        out->kind = SHARD_COMMAND_APPROVE;
        out->absent_digest = required_hex64(&required, json, "absent_digest");
    } else if (strcmp(name, "resend") == 0) {
        out->kind = SHARD_COMMAND_RESEND;
        out->keys = required_string(&required, json, "keys");
    } else if (strcmp(name, "reset") == 0) {
        out->reset = (enum reset)required_choice(&required, json, "reset", reset_names);
        out->kind = out->reset == RESET_NONE ? SHARD_COMMAND_UNKNOWN : SHARD_COMMAND_RESET;
    }
    if (required_int64(&required, json, "version") != COMMAND_VERSION || required.missing)
        out->kind = SHARD_COMMAND_UNKNOWN;
    return true;
}

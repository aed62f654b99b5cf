/* `approve` and `reset`, as records for partition 0 of APP.commands. They are produced outside any
 * transaction, and the shard's owner carries them out. */
#pragma once

#include "stream/status.h"

/* It borrows from a status, or from the JSON that it was read from. */
struct shard_command {
    enum { SHARD_COMMAND_UNKNOWN, SHARD_COMMAND_APPROVE, SHARD_COMMAND_RESET, SHARD_COMMAND_RESEND } kind;
    uint64_t ticket; /* random; its outcome is noted under it */
    const char *stream;
    int32_t shard;
    uint64_t seq;           /* of the shard, as its sender saw it */
    uint64_t absent_digest; /* of the hold that it approves */
    enum reset reset;
    json_t *settings; /* that a reset is for, as stream_meta_new_settings() takes them; or NULL */
    const char *keys; /* to send again, as key_set_write() gives them */
};

/* Each appends a record's value and returns its ticket. */
uint64_t command_record_approve(const struct stream_status *status, const struct hold *hold,
                                struct buffer *out);
uint64_t command_record_reset(const struct stream_status *status, enum reset reset, json_t *settings,
                              struct buffer *out);
uint64_t command_record_resend(const struct stream_status *status, const char *keys, struct buffer *out);

/* False unless it has a stream, a shard and a ticket. One that lacks more, or is of another version, is
 * SHARD_COMMAND_UNKNOWN. */
bool command_record_from_json(const json_t *json, struct shard_command *out);

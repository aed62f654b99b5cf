/* A shard seen and commanded from any machine. Nothing here fences or writes. */
#pragma once

#include "shard/checkpoint.h"
#include "shard/topic_log.h"

/* APP.STREAM.state, APP.reports and APP.commands. The caller frees each. */
char *remote_state_topic(const char *app, const char *stream);
char *remote_reports_topic(const char *app);
char *remote_commands_topic(const char *app);

struct remote_shard {
    const char *app;
    const char *stream;
    const char *topic; /* the input, for the lag; or NULL */
    int32_t shard;     /* the state topic has a partition for each */
};

/* Reads only the end of the state topic. *out is zeroed if there is no topic or no checkpoint. The
 * caller frees it, even on failure. */
bool remote_checkpoint(struct topic_log *log, const struct remote_shard *shard, struct checkpoint *out,
                       struct error *err);

/* Sets *lost if a change topic is now shorter than the checkpoint says. Only its ends can tell, since it is
 * compacted and `run` has no right to read it. */
bool remote_output_lost(struct topic_log *log, const struct checkpoint *checkpoint, const char *topic,
                        bool *lost, struct error *err);

/* The object that control_print_status() describes, from that checkpoint. The caller owns *out. */
bool remote_status(struct topic_log *log, const struct remote_shard *shard, json_t **out, struct error *err);

/* Each appends the value of a record for partition 0 of the commands topic, to be produced outside
 * any transaction, and sets *ticket. `status` is remote_status()'s.
 *
 * `snapshot` is the id that the user gave, or NULL for the one now held. Approval is ERROR_INPUT if
 * nothing is held, or if what is held is not that snapshot or one held for the same keys and columns. */
bool remote_approve(const json_t *status, const char *snapshot, struct buffer *out, uint64_t *ticket,
                    struct error *err);

/* Likewise. `settings` are those that the reset is for, as stream_meta_new_settings() takes them, or NULL. */
void remote_reset(const json_t *status, enum reset reset, json_t *settings, struct buffer *out,
                  uint64_t *ticket);

/* Looks for a command's outcome in a fresh status. Sets *done once it is carried out, which for an
 * approval means published. A refusal is ERROR_INPUT, with the reason. */
bool remote_outcome(const json_t *status, uint64_t ticket, bool *done, struct error *err);

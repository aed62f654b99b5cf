/* A shard's parts, shared by shard.c, decide.c, publish.c, obey.c and topic_loss.c only.
 *
 * A session runs from one fence to the next failure. Its checkpoint may be ahead of Kafka's, by
 * decisions not yet committed; a failure throws both away, and the next session makes them again. */
#pragma once

#include "shard/checkpoint.h"
#include "shard/input_reader.h"
#include "state/store.h"

struct session {
    struct store *store;
    struct checkpoint checkpoint;
    struct input_reader *reader;

    /* 0 in the read-only modes. */
    size_t event_limit_bytes, state_limit_bytes, report_limit_bytes;

    /* Not yet committed. */
    bool dirty;
    bool in_transaction;
    bool unflushed; /* events whose offsets are not yet in the checkpoint */
    json_t *reports;
    struct strings hints; /* one for each report */
    uint64_t events[OP_COUNT];
    struct outcome {
        int64_t first_ms; /* of the newest snapshot decided, or -1 */
        struct error cause;
    } outcome;

    uint64_t abandoned_seq; /* of a snapshot that this session gave up, or 0 */
    int64_t pass_due_ms, commands_due_ms;
    int64_t confirm_due_ms; /* when to look for deleted topics, if no snapshot calls for that sooner */
    int64_t heard_ms;       /* when a record last came, or a pass began */
    int64_t blocked_ms;     /* since when a pass has got nothing, or 0 */
    bool warned_of_block;
};

struct shard {
    struct shard_options options;
    struct pipeline pipeline;
    struct topic_log *log;
    char *state_topic, *reports_topic, *commands_topic;
    char *dead_letter_topic; /* or NULL */
    struct strings output_topics;
    json_t *lost_outputs; /* a set of those that have lost events, until a checkpoint says so */

    struct session *session; /* or NULL */
    struct outcome outcome;
    struct shard_stats stats;
    int64_t *offsets;  /* behind the lists of `stats` */
    struct error hold; /* why a snapshot is held, as of the last commit or restore */
    bool found_damage; /* and has applied nothing since */
    bool found_no_topic;
};

static inline bool shard_publishes(const struct shard *shard)
{
    return shard->options.mode == SHARD_PUBLISH;
}

/* shard.c: brings `stats` up to date. */
void shard_measure(struct shard *shard);

/* publish.c */

/* Creates what topics are missing, and learns their limits. */
bool publish_prepare(struct shard *shard, struct error *err);

/* Queues a report for the next commit, and returns it without its bulky members. The caller fills in
 * what is particular to the snapshot, and owns the result. */
json_t *publish_report(struct shard *shard, struct report *report, int64_t first_ms);

/* Publishes and stores a plan's items, and commits all but the last transaction. It keeps the cursor in
 * the checkpoint's `progress`. `writer` is NULL in the read-only modes. */
bool publish_items(struct shard *shard, struct plan *plan, const struct writer *writer, struct error *err);

/* Commits what was sent, the queued reports and a checkpoint to Kafka, and then the store. */
bool publish_commit(struct shard *shard, struct error *err);

/* decide.c */

/* Decides waiting snapshots until there is none or the deadline passes, and sets *any. */
bool decide_waiting(struct shard *shard, int64_t deadline_ms, bool *any, struct error *err);

/* Finishes the snapshot that the checkpoint has in progress. */
bool decide_resume(struct shard *shard, struct error *err);

/* Publishes the held snapshot, and notes the outcome under the ticket. */
bool decide_approve(struct shard *shard, uint64_t ticket, struct error *err);
bool decide_show_held(struct shard *shard, struct error *err);

/* obey.c */

/* Carries out the commands that have come for this shard. */
bool commands_execute(struct shard *shard, struct error *err);

/* Goes back to the start of a commands topic that was deleted and made again. */
bool commands_confirm_position(struct shard *shard, struct error *err);

/* Whether a reset is among them. */
bool commands_find_reset(struct shard *shard, bool *found, struct error *err);

/* `refusal` is NULL for a command that was carried out. */
void commands_note_outcome(struct shard *shard, uint64_t ticket, const char *refusal);

/* topic_loss.c */

/* Before the input reader opens: forgets the checkpoint's input positions if they are of another topic, or of
 * an earlier one with this name. */
bool topic_loss_adopt_input(struct shard *shard, size_t partitions, struct error *err);

/* After it opens: commits the loss of a change topic, and gives up a snapshot that was partly in it. */
bool topic_loss_adopt_outputs(struct shard *shard, struct error *err);
void topic_loss_note_output(struct shard *shard, const char *topic);

/* A reset is pending, which lets the stream go on after such a loss. */
void topic_loss_accept(struct shard *shard);

/* ERROR_RETRY if a topic was deleted during the session. The second looks only if input was read since the
 * last look. */
bool topic_loss_confirm(struct shard *shard, struct error *err);
bool topic_loss_confirm_read(struct shard *shard, struct error *err);

/* ERROR_INPUT for a snapshot that has no count, lacks keys, and may have begun in a topic now deleted. */
bool topic_loss_check_first_scan(const struct shard *shard, const struct plan_summary *summary,
                                 struct error *err);

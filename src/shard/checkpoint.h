/* The records of a state topic: one for each key, and one checkpoint.
 *
 * Every transaction ends with a whole checkpoint, since compaction keeps only the last. */
#pragma once

#include "diff/stream_meta.h"

/* Of the checkpoint, and of the key records beside it. */
enum { CHECKPOINT_VERSION = 1 };

/* No key record has it, for their keys are JSON objects. */
#define CHECKPOINT_KEY "checkpoint"

/* Owns what it points to. The JSON members may be NULL, and a zeroed struct is a new stream. */
struct checkpoint {
    struct stream_meta meta;
    char *topic;             /* of the input */
    int64_t shards;          /* the input's partition count with --shards partition, and otherwise 0 */
    json_t *input;           /* boundary_save() */
    json_t *end_offsets;     /* {"TOPIC":{"PARTITION":END}} */
    int64_t commands_offset; /* of the next command to read */
    json_t *outcomes;        /* of the last few commands: [{"ticket","refusal"}] */
    json_t *reports;         /* the last few, without their schemas and offsets */

    /* {"snapshot","ts_ms","digest","absent_digest","report","replaced":[{"id","absent_digest"}]} */
    json_t *held;

    /* The snapshot that is being published: {"snapshot","summary","started_ms","ticket","published",
     * "cursor":{"phase","digest","key"}}. Only an approved one has a ticket. */
    json_t *progress;

    /* Release 1.0 neither writes these nor keeps them. */
    json_t *input_anchors, *commands_anchors; /* anchors_to_json() */
    bool input_remade;                        /* and no snapshot of the new topic is decided yet */
    bool resends;                             /* the pending reset is to fill a change topic that was lost */
    char *lost_output; /* a change topic that has lost events, until a reset; or NULL */

    /* Of its record, not in it; 0 if it has none. */
    int64_t stored_ms; /* the timestamp that it had when it was restored */
    int64_t state_end; /* the offset after it */
};

void checkpoint_free(struct checkpoint *checkpoint);

/* The JSON shares members with the checkpoint, so write it before that changes. */
json_t *checkpoint_to_json(const struct checkpoint *checkpoint);

/* Appends a record's value: JSON, in a zstd frame if it would otherwise pass `limit_bytes`. */
void checkpoint_encode(const struct checkpoint *checkpoint, size_t limit_bytes, struct buffer *out);

/* One that is unreadable or too new is ERROR_STATE. The caller frees *out, even on failure. */
bool checkpoint_decode(struct bytes value, struct checkpoint *out, struct error *err);

/* ERROR_STATE, with the remedy, while a change topic's loss waits for a reset. */
bool checkpoint_check_output(const struct checkpoint *checkpoint, struct error *err);

/* Appends to one of the short lists, which it creates if need be, and drops the oldest past `limit`. */
void checkpoint_push(json_t **list, json_t *item, size_t limit);

/* The checkpoint of a state topic: all that a shard remembers beside its keys' records.
 *
 * Every transaction ends with a whole checkpoint, since compaction keeps only the last. */
#pragma once

#include "stream/status.h"

/* Of the checkpoint, and of the key records beside it. A stream stays at 1 until it has a --scope or a
 * --window. */
enum { CHECKPOINT_VERSION = 2 };

/* No key record has it, for their keys are JSON objects. */
#define CHECKPOINT_KEY "checkpoint"

/* What it takes to read a held or partly published snapshot again, and to know it for the same. */
struct snapshot_ref {
    json_t *location; /* snapshot_to_json(); only {"id","time"} if its rows are in no topic */
    uint64_t digest;  /* collector_digest() */
    int64_t ts_ms;    /* of its events */
};

/* Its time. The first release stores none, but only an --as-of makes `ts_ms` differ from `first_ms`. */
struct snapshot_time checkpoint_snapshot_time(struct snapshot_time stated, int64_t first_ms, int64_t ts_ms);

/* The snapshot that is being published. */
struct progress {
    struct snapshot_ref snapshot;
    struct plan_summary summary;
    int64_t started_ms;
    uint64_t published[OP_COUNT]; /* events committed so far */
    bool has_ticket;              /* it was approved, by the command with `ticket` */
    uint64_t ticket;

    /* The last item that is committed. */
    bool has_cursor;
    enum phase phase;
    uint64_t scope, key_digest;
    struct buffer key;
};

void progress_free(struct progress *progress); /* accepts NULL */

/* Stored only for a stream that reads its source itself. */
struct poll_record {
    bool is_polled;
    int64_t started_ms; /* of the last poll that did not fail, from which the next is counted; or 0 */
    uint64_t source_id; /* as in struct poll_options */
};

/* Owns what it points to, and any pointer may be NULL. A zeroed struct is a new stream. */
struct checkpoint {
    struct stream_meta meta;
    char *topic;    /* of the input */
    int64_t shards; /* the input's partition count with --shards partition, and otherwise 0 */
    json_t *input;  /* boundary_save() */
    struct end_offsets end_offsets;
    int64_t commands_offset; /* of the next command to read */
    struct command_outcomes outcomes;
    struct report_list reports; /* the last few */
    struct hold hold;
    struct snapshot_ref held; /* counts only while `hold` is set */
    struct progress *progress;

    /* Release 1.0 neither writes these nor keeps them. */
    json_t *input_anchors, *commands_anchors; /* anchors_to_json() */
    bool input_remade;                        /* and no snapshot of the new topic is decided yet */
    bool resends;                             /* the pending reset is to fill a change topic that was lost */
    struct poll_record poll;
    char *lost_output; /* a change topic that has lost events, until a reset; or NULL */

    /* Of its record, not in it; 0 if it has none. */
    int64_t stored_ms; /* the timestamp that it had when it was restored */
    int64_t state_end; /* the offset after it */
};

void checkpoint_free(struct checkpoint *checkpoint);

/* Makes the hold with this index `hold` and `held`: that of the whole stream, or one of those of its scopes.
 * False if there is none. A scopes' hold stays there only until checkpoint_deselect_hold(). */
bool checkpoint_select_hold(struct checkpoint *checkpoint, size_t index);
void checkpoint_deselect_hold(struct checkpoint *checkpoint);

/* Appends a record's value: JSON, in a zstd frame if it would otherwise pass `limit_bytes`. */
void checkpoint_encode(const struct checkpoint *checkpoint, size_t limit_bytes, struct buffer *out);

/* One that is unreadable, lacks a member or is too new is ERROR_STATE. The caller frees *out, even on
 * failure. */
bool checkpoint_decode(struct bytes value, struct checkpoint *out, struct error *err);

/* ERROR_STATE, with the remedy, while a change topic's loss waits for a reset. */
bool checkpoint_check_output(const struct checkpoint *checkpoint, struct error *err);

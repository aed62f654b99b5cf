/* What becomes of a snapshot: it is skipped, rejected, held or published, and then reported.
 *
 * The rules are here and nowhere else. A backend says how things are stored and sent: capture/ in a local
 * folder, shard/ in Kafka transactions. A snapshot says where its rows come from.
 *
 * Until publishing begins, ERROR_INPUT is the snapshot's fault and rejects it. Any other failure decides
 * nothing. After a failure, `meta` and `hold` may be ahead of what is stored, so load them again. */
#pragma once

#include "stream/hold.h"

struct stream_snapshot;

/* For a snapshot whose rows do not come from a `struct source`. */
struct snapshot_input {
    /* Gives its rows, in a collector that the caller closes even on failure. It may correct `time` and
     * `ts_ms`, and sets `is_gone` if the rows can no longer be read. */
    bool (*collect)(struct stream_snapshot *snapshot, struct collector **out, struct error *err);

    /* Sees the totals of a new snapshot before the guards do, and may fail as collect() does. Or NULL. */
    bool (*check)(struct stream_snapshot *snapshot, const struct plan_summary *summary, struct error *err);

    /* Learns the status of a new snapshot, before the backend stores or sends anything for it. Or NULL. */
    void (*decided)(struct stream_snapshot *snapshot, enum status status);
};

/* A complete snapshot on its way through. Zero it, and set what applies. */
struct stream_snapshot {
    const char *id;
    struct snapshot_time time;
    int64_t ts_ms;      /* of its events */
    int64_t started_ms; /* for its report */
    uint64_t rows;      /* for its report, if it gets no plan */

    /* From its markers, in place of the pipeline's; or NULL. The collector of `input` is given `covers`. */
    const char *covers, *since;
    int64_t began_ms; /* the timestamp of its first record, if snapshots can overtake one another; or 0 */

    /* Its rows: a source, which is read once, or an input, or a saved `plan`. With none, they are gone. */
    struct source *source;
    const struct snapshot_input *input;
    bool needs_every_row; /* collect() must skip none as unchanged */
    bool is_gone;         /* so it is reported as incomplete, not as rejected */

    /* Only for one whose publishing was interrupted: the summary of all of it, and the last item that went
     * out, or NULL to send everything. */
    const struct plan_summary *interrupted;
    const struct plan_resume *resume;

    /* Only for the log backend: where the rows can be read again, or NULL; and its place in time among the
     * others, of which the latest gives `run --once` its exit status. */
    json_t *location;
    int64_t order_ms;

    bool is_partly_applied; /* for the backend: after its hold, its other scopes are published */

    /* stream_snapshot_free() releases these, and `location`. */
    struct plan *plan;
    struct writer *writer; /* the backend's, if it keeps one from register_schemas() to publish() */
};

void stream_snapshot_free(struct stream_snapshot *snapshot);

struct stream;

/* Each function that takes a report may add to it, or move it elsewhere and leave it zeroed. */
struct stream_backend {
    int64_t (*now_ms)(struct stream *stream);

    /* Before a plan is built: sets the request's reference, its limits and where it is built. */
    bool (*prepare)(struct stream *stream, struct plan_request *request, struct error *err);

    /* The last step at which a snapshot can be rejected. */
    bool (*register_schemas)(struct stream *stream, struct stream_snapshot *snapshot, struct error *err);

    /* Sends the plan's events and applies its items to the store, so that a crash can be recovered from. */
    bool (*publish)(struct stream *stream, struct stream_snapshot *snapshot, struct error *err);

    /* After publish(): commits the store and `meta`, and gives out the report. */
    bool (*commit)(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                   struct error *err);

    /* Stores `hold`, with what it takes to publish the snapshot later, and gives out the report. If the plan
     * has a `hold_id`, the hold is in `meta`, and the plan's records of scopes are stored with it. */
    bool (*hold)(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                 struct error *err);

    /* Gives out the report of a snapshot that changed nothing. */
    bool (*report)(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                   struct error *err);
};

/* It only borrows. */
struct stream {
    const struct stream_backend *backend;
    void *context; /* the backend's */
    const char *name;
    int32_t shard;
    const struct pipeline *pipeline; /* may be NULL while no plan has to be built */
    struct stream_meta *meta;
    struct hold *hold; /* of the whole stream; or for an approval, one from scope_holds_load() */
};

struct decision {
    enum status status;
    struct error cause;     /* unless it was applied */
    bool is_partly_applied; /* only some of its scopes were held or skipped */
};

/* The snapshots that the next one must not be older than. Borrowed until the next decision. With --scope
 * there are none, since each scope has its own. */
struct predecessors stream_predecessors(const struct stream *stream);

/* --max-state-age: ERROR_STATE if the last snapshot was applied longer ago. */
bool stream_check_age(struct stream *stream, struct error *err);

/* Decides a new snapshot, and carries that out. One that is not applied is no failure. */
bool stream_decide(struct stream *stream, struct stream_snapshot *snapshot, struct decision *out,
                   struct error *err);

/* Only reports a snapshot that was ruled out before it got here, such as an incomplete one. */
bool stream_pass_over(struct stream *stream, struct stream_snapshot *snapshot, enum status status,
                      const struct error *cause, struct error *err);

/* Publishes the held snapshot, or another reading of the table that is held for the same keys and columns.
 * Without a saved plan it is planned again, and if that fails the hold is dropped. One that no
 * approval may release stays held. Neither is a failure: *out says why. */
bool stream_approve(struct stream *stream, struct stream_snapshot *snapshot, struct decision *out,
                    struct error *err);

/* Only leaves in `snapshot->plan` what stream_approve() would publish. */
bool stream_plan_approved(struct stream *stream, struct stream_snapshot *snapshot, struct error *err);

/* For an interrupted snapshot with no saved plan: plans what is left. After ERROR_INPUT, abandon it. */
bool stream_plan_rest(struct stream *stream, struct stream_snapshot *snapshot, struct error *err);

/* Publishes `snapshot->plan`, whatever the guards say. This is how an interrupted snapshot is finished. */
bool stream_publish(struct stream *stream, struct stream_snapshot *snapshot, struct error *err);

/* Gives up an interrupted snapshot, which keeps its seq. `published` counts the events that are known to
 * have gone out. The caller commits `meta`, and gives out and frees *report. */
void stream_abandon(struct stream *stream, const struct stream_snapshot *snapshot,
                    const uint64_t published[OP_COUNT], const struct error *cause, struct report *report);

/* Makes a reset pending as stream_meta_reset() does, and drops the hold, which was judged without it. The
 * caller commits both. */
void stream_reset(struct stream_meta *meta, struct hold *hold, enum reset reset, json_t *awaited);

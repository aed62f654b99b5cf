/* The local backend of a stream: delivery at least once, with no transaction to lean on.
 *
 * The plan is synced to disk, then delivered, then stored, and only then removed.
 * A plan that is left over is finished before anything else. */
#pragma once

#include "capture/deliver.h"
#include "capture/state_folder.h"
#include "stream/stream.h"

/* Sees each report. A zeroed struct sees none. */
struct capture_listener {
    void (*report)(void *context, const struct report *report);
    void *context;
};

struct capture {
    struct capture_state state;
    struct delivery delivery;
    const char *report_file; /* or NULL */
    struct capture_listener listener;
    int64_t started_ms;
    bool more_follow; /* this run has another snapshot to come, and may yet fail */
};

struct capture_input {
    const struct pipeline *pipeline;
    struct source *source;
    const char *snapshot;
    struct snapshot_time time; /* also the events' */
    bool may_be_older;         /* being skipped is no failure */
};

bool capture_finish_leftover(struct capture *capture, struct error *err);

/* Whether the state suits these settings, and --max-state-age. */
bool capture_check_state(struct capture *capture, const struct pipeline *pipeline, struct error *err);

/* Publishes, holds, rejects or skips a snapshot, and reports it. It fails unless it is published. */
bool capture_snapshot(struct capture *capture, const struct capture_input *input, struct error *err);

/* Reports a poll that failed, which changes nothing. It needs only the state to be open. */
bool capture_report_failure(struct capture *capture, const char *snapshot, const struct error *cause,
                            struct error *err);

/* For a run that has no snapshot: leaves in --output only the events that were unread. */
bool capture_nothing(struct capture *capture, struct error *err);

/* Prints what that would publish, and fails as it would. Writes nothing else. */
bool capture_dry_run(struct capture *capture, const struct capture_input *input, struct error *err);

/* For the other files of this folder. Both results borrow from the arguments. */
struct stream capture_backend_stream(struct capture *capture, const char *name);
struct stream_snapshot capture_input_snapshot(const struct capture *capture,
                                              const struct capture_input *input);

/* `capture`: delivery at least once, with no transaction to lean on.
 *
 * The plan is synced to disk, then delivered, then stored, and only then removed.
 * A plan that is left over is finished before anything else. */
#pragma once

#include "capture/state_folder.h"

struct capture {
    struct capture_state state;
    struct delivery delivery;
    const char *report_file; /* or NULL */
    int64_t started_ms;
};

struct capture_input {
    const struct pipeline *pipeline;
    struct source *source;
    const char *snapshot;
    struct snapshot_time time; /* also the events' */
};

bool capture_finish_leftover(struct capture *capture, struct error *err);

/* Publishes, holds, rejects or skips a snapshot, and reports it. */
bool capture_snapshot(struct capture *capture, const struct capture_input *input, struct error *err);

/* Prints what that would publish, and fails as it would. Writes nothing else. */
bool capture_dry_run(struct capture *capture, const struct capture_input *input, struct error *err);

bool capture_approve(struct capture *capture, struct plan *held, struct error *err);

/* Appends a report to a file, if there is one. */
bool capture_write_report(const char *file, const json_t *report, struct error *err);

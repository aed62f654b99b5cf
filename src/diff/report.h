/* What became of a snapshot, for programs and for people. */
#pragma once

#include "diff/plan.h"

enum status { STATUS_APPLIED, STATUS_HELD, STATUS_REJECTED, STATUS_INCOMPLETE, STATUS_SKIPPED, STATUS_COUNT };

/* By status; ends in NULL. */
extern const char *const status_names[];

/* The struct only borrows. */
struct report {
    const char *stream;
    int32_t shard;
    const char *snapshot;
    enum status status;
    const struct error *cause;          /* why it was not applied, or NULL */
    const char *older_than;             /* the snapshot for which --older skipped it, or NULL */
    const struct stream_meta *meta;     /* as it stands now: gives seq and checksum */
    const struct plan_summary *summary; /* NULL if there was no plan */
    uint64_t rows;                      /* seen, if there was no plan */
    json_t *end_offsets;                /* {"TOPIC":{"PARTITION":END}}, or NULL */
    int64_t started_ms, finished_ms;
};

/* A held report also has `absent` and `absent_digest`, and one that --older skipped has `older_than`. */
json_t *report_to_json(const struct report *report);

/* Appends one line for people, from a report's JSON: "monday applied: 3 rows, 1 new, ...". */
void report_describe(const json_t *report, struct buffer *out);

/* Only "3 rows, 1 new, ...". */
void report_describe_counts(const json_t *report, struct buffer *out);

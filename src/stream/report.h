/* What became of a snapshot, for programs and for people. */
#pragma once

#include "diff/plan.h"
#include "stream/end_offsets.h"

enum status {
    STATUS_APPLIED,
    STATUS_HELD,
    STATUS_REJECTED,
    STATUS_INCOMPLETE,
    STATUS_SKIPPED,
    STATUS_FAILED, /* a poll could not read its source, or got no further for a reason other than its rows */
    STATUS_COUNT
};

/* By status; ends in NULL. */
extern const char *const status_names[];

/* Owns what it points to. */
struct report {
    char *stream;
    int32_t shard;
    char *snapshot;
    enum status status;
    char *reason;           /* why it was not applied, or NULL */
    char *hint;             /* the remedy, or NULL; it is logged but not stored */
    char *older_than;       /* the snapshot for which --older skipped it, or NULL */
    uint64_t seq, checksum; /* of the stream, after this decision */
    struct plan_counts counts;
    uint64_t absent, absent_digest; /* as in the plan's summary; stored only if it is held */
    bool withheld;                  /* likewise */
    struct strings columns_added, columns_removed, columns_retyped;
    int64_t started_ms, finished_ms;
    json_t *scopes;       /* an array of the first few that it is about; NULL without --scope */
    uint64_t scope_count; /* of all that it is about */

    /* These can be large, so they are empty in a report that is kept for `status`. */
    json_t *columns_changed; /* or NULL */
    struct columns schema;
    struct end_offsets end_offsets;
};

/* What report_init() copies from. */
struct report_facts {
    const char *stream;
    int32_t shard;
    const char *snapshot;
    enum status status;
    const struct error *cause;          /* or NULL */
    const char *older_than;             /* or NULL */
    const struct stream_meta *meta;     /* as it stands now */
    const struct plan_summary *summary; /* NULL if there was no plan */
    json_t *scopes;                     /* these two are used if there was no plan */
    uint64_t scope_count;
    uint64_t rows; /* seen, if there was no plan */
    int64_t started_ms, finished_ms;
};

void report_init(struct report *report, const struct report_facts *facts);
void report_free(struct report *report); /* leaves it zeroed */

/* Has the report name the first `most` of these scopes, which may be NULL. */
void report_keep_scopes(struct report *report, const json_t *scopes, size_t most);

/* Without the large members, and with few scopes. *to is zeroed or unset. */
void report_copy_brief(struct report *to, const struct report *from);

/* Whether a poll with this report calls for attention to its source. */
static inline bool report_is_failure(const struct report *report)
{
    return report->status == STATUS_FAILED || report->status == STATUS_REJECTED;
}

json_t *report_to_json(const struct report *report);

/* Reads all but the large members. The caller frees *out, even if a member is missing. */
void report_from_json(struct required *required, const json_t *json, struct report *out);

/* Appends a line of JSON to a file, unless that is NULL. */
bool report_append_to_file(const char *file, const struct report *report, struct error *err);

/* Appends one line for people: "monday applied: 3 rows, 1 new, ...". A dry run says "would be applied". */
enum report_wording { REPORT_DONE, REPORT_DRY_RUN };
void report_describe(const struct report *report, enum report_wording wording, struct buffer *out);

/* Only "3 rows, 1 new, ...". */
void report_describe_counts(const struct report *report, struct buffer *out);

/* Oldest first. A zeroed struct is empty. */
struct report_list {
    struct report *items;
    size_t count, capacity;
};

/* Moves *report to the end of the list, and drops the oldest past `limit`. */
void report_list_push(struct report_list *list, struct report *report, size_t limit);
void report_list_free(struct report_list *list);
json_t *report_list_to_json(const struct report_list *list);

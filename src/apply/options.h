/* What `apply` and `--output-to` are told to do. */
#pragma once

#include "apply/stats.h"
#include "base/text.h"

/* What becomes of a NUL in text, where the database cannot store one. */
enum nul_handling { NUL_REFUSE, NUL_REPLACE, NUL_STRIP };

struct endpoint_options {
    const char *state_dir;
    const char *stream; /* names the records there, where apply_options has none; may be NULL */
    size_t batch_size, concurrency;
    const struct strings *headers;
    const char *rate, *signing_secret, *ca_file; /* each may be NULL */
    int64_t timeout_ms;                          /* of a request; 0 for none */
    int64_t retry_after_limit_ms;                /* the longest pause to wait out, under a retry limit */
};

struct history_options {
    const char *valid_from, *valid_to; /* NULL for those very names */
    bool has_open_end;                 /* otherwise a current version ends in null */
    int64_t open_end_ms;
    const struct strings *untracked; /* with backslash escapes */
};

/* The struct only borrows, and outlives the applier. */
struct apply_options {
    const char *url;
    const char *table;  /* [SCHEMA.]NAME, with backslash escapes and perhaps {stream} */
    const char *stream; /* for {stream}; NULL to take each event's */
    const char *topic;  /* NULL for files */
    const char *hash_column, *time_column, *deleted_column; /* each may be NULL */
    bool history;
    struct history_options versions;
    struct endpoint_options endpoint;
    enum nul_handling nul;
    size_t memory_bytes;
    int64_t retry_limit_ms; /* with a destination that is down; -1 for no limit */

    struct apply_stats *stats; /* or NULL */

    /* For --output-to. */
    bool source_types; /* the events' column types are the source's own, so a decimal's size is meant */
    bool changes_only; /* earlier rows will not come again, so a dropped table cannot be filled afresh */
    const char *const *op_names; /* by op; NULL where not renamed */
};

enum apply_access { APPLY_READ, APPLY_WRITE };

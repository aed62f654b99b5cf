/* What `apply` and `--output-to` are told to do. */
#pragma once

#include "base/text.h"

/* What becomes of a NUL in text, where the database cannot store one. */
enum nul_handling { NUL_REFUSE, NUL_REPLACE, NUL_STRIP };

/* The struct only borrows, and outlives the applier. */
struct apply_options {
    const char *url;
    const char *table;                     /* [SCHEMA.]NAME, with backslash escapes and perhaps {stream} */
    const char *stream;                    /* for {stream}; NULL to take each event's */
    const char *topic;                     /* NULL for files */
    const char *hash_column, *time_column; /* each may be NULL */
    bool history;
    enum nul_handling nul;
    size_t memory_bytes;
    int64_t retry_limit_ms; /* with a destination that is down; -1 for no limit */

    /* For --output-to. */
    bool source_types; /* the events' column types are the source's own, so a decimal's size is meant */
    bool changes_only; /* earlier rows will not come again, so a dropped table cannot be filled afresh */
};

enum apply_access { APPLY_READ, APPLY_WRITE };

/* The user's choices on when a snapshot is complete. The struct only borrows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum boundary_kind { BOUNDARY_COUNT, BOUNDARY_MESSAGE, BOUNDARY_GAP, BOUNDARY_DRAIN };

struct boundary_options {
    enum boundary_kind kind;
    int64_t gap_ms;         /* 0 if not given */
    int64_t timeout_ms;     /* --snapshot-timeout */
    const char *id_field;   /* the NAME of --snapshot-id field:NAME, or NULL */
    const char *rows_field; /* likewise for --snapshot-rows */
    bool latest;            /* --catch-up latest */
    bool apply_older;       /* --older apply, for snapshots whose markers do not say */
    bool scoped;            /* --scope, so that a snapshot replaces only those that declare the same scope */
    bool by_partition;      /* --shards partition */
    bool once;
};

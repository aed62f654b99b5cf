/* One thread's part of the sort-merge join of a snapshot with its reference. It decides the event and the
 * state change for each key. */
#pragma once

#include "diff/column_changes.h"
#include "diff/dedup.h"
#include "diff/plan_file.h"
#include "row/remask.h"

/* The same for all threads. */
struct join_settings {
    const struct collector *collector;
    const struct plan_request *request;
    struct plan *plan;
    const struct writer *writer; /* to try events on, or NULL */
    uint64_t seq;
    enum reset reset;
    unsigned emit;
    uint64_t last_refreshed_digest; /* see unchanged_last_refreshed_digest() */
    bool deletes_at_once;
    uint64_t delete_after; /* 0 if absent keys are left alone */
};

struct join_totals {
    struct plan_counts counts;
    struct state_checksum stored;
    uint64_t events, absent, absent_digest, marks;
    unsigned event_ops;
    uint64_t same_fingerprint;            /* rows that changed although their fingerprints did not */
    uint64_t unchanged, unchanged_digest; /* of the stored entries whose rows were left out */
};

struct merge_join {
    bool writes_key; /* an item changes the entry of the key at hand */
    const struct join_settings *settings;
    struct dedup dedup;
    struct cursor *cursor;
    struct renderer *renderer;
    struct column_changes *column_changes; /* NULL unless rows are kept */
    struct remasker *remasker;             /* if the state is from before a --mask, or NULL */
    uint64_t stored_checksum;              /* of the entry of the key at hand, as the state has it */
    size_t range;
    struct buffer chunks[PHASE_COUNT];
    struct buffer after, diff, hop_hash, scratch;
    struct join_totals totals;
};

/* Close it even if this fails. */
bool merge_join_open(struct merge_join *join, const struct join_settings *settings, struct error *err);
void merge_join_close(struct merge_join *join);

/* `range` numbers the bins' part of the plan. */
bool merge_join_bins(struct merge_join *join, size_t range, size_t first_bin, size_t last_bin,
                     struct error *err);

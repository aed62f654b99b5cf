/* One thread's share of the merge of a snapshot with its reference: what becomes of each key. */
#pragma once

#include "diff/plan_file.h"
#include "diff/unique.h"

/* The same for all threads. */
struct merge_terms {
    const struct collector *collector;
    const struct plan_request *request;
    struct plan *plan;
    const struct writer *writer; /* to try events on, or NULL */
    uint64_t seq;
    enum reset reset;
    unsigned emit;
    bool deletes_at_once;
    uint64_t delete_after; /* 0 if absent keys are left alone */
};

struct merge_totals {
    struct plan_counts counts;
    struct state_checksum stored;
    uint64_t events, absent, absent_digest, marks;
    unsigned event_ops;
};

struct merge {
    bool writes_key; /* an item changes the entry of the key at hand */
    const struct merge_terms *terms;
    struct unique unique;
    struct cursor *cursor;
    struct renderer *renderer;
    size_t range;
    struct buffer chunks[PHASE_COUNT];
    struct buffer after, diff, hop_hash, scratch;
    struct merge_totals totals;
};

/* Close it even if this fails. */
bool merge_open(struct merge *merge, const struct merge_terms *terms, struct error *err);
void merge_close(struct merge *merge);

/* `range` numbers the bins' part of the plan. */
bool merge_bins(struct merge *merge, size_t range, size_t first_bin, size_t last_bin, struct error *err);

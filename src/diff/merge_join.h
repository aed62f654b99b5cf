/* One thread's part of the sort-merge join of a snapshot with its reference. It decides the event and the
 * state change for each key. */
#pragma once

#include "diff/column_changes.h"
#include "diff/dedup.h"
#include "diff/plan_file.h"
#include "diff/scope_result.h"
#include "row/remask.h"

/* The same for all threads, but for what a scope has of its own. */
struct join_settings {
    const struct collector *collector;
    const struct plan_request *request;
    struct plan *plan;
    const struct writer *writer; /* to try events on, or NULL */
    uint64_t seq;
    uint64_t previous_seq;     /* whose absence marks count */
    struct bytes window_start; /* no bytes if every absent key counts */
    bool changes_key, sweeps, forgets_spared;
    bool withheld; /* only totals are wanted */
    enum reset reset;
    unsigned emit;
    uint64_t last_refreshed_digest; /* see unchanged_last_refreshed_digest() */
    bool deletes_at_once;
    uint64_t delete_after; /* 0 if absent keys are left alone */
};

/* Sets `reset`, and what follows from it. */
void join_settings_take_reset(struct join_settings *settings, enum reset reset);

/* Of the scope at hand. */
struct scope_changes {
    struct state_checksum change; /* to its entries, modulo 2^64 */
    struct state_checksum marked;
    uint64_t rows_digest;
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
    struct scope_changes scope;
};

/* Close it even if this fails. */
bool merge_join_open(struct merge_join *join, const struct join_settings *settings, struct error *err);
void merge_join_close(struct merge_join *join);

/* `range` numbers the bins' part of the plan. */
bool merge_join_bins(struct merge_join *join, size_t range, size_t first_bin, size_t last_bin,
                     struct error *err);

/* The rest is for merge_join_key.c and scope_join.c. */

/* Frees the buffers that a large row has grown. */
void merge_join_free_row(struct merge_join *join);

/* Joins a range of one scope with the items from *item on, and leaves that at the first of a later scope. */
bool merge_join_range(struct merge_join *join, struct position_range range, const struct item **item,
                      struct error *err);

/* One of the two may be NULL. */
bool merge_join_key(struct merge_join *join, const struct item *item, const struct entry *stored,
                    struct error *err);

bool merge_join_delete_all(struct merge_join *join, struct position_range range, struct error *err);
bool merge_join_add_item(struct merge_join *join, const struct plan_item *item, struct error *err);

/* Gives the plan the items that are still buffered. */
bool merge_join_end_range(struct merge_join *join, struct error *err);

/* Fails with ERROR_DAMAGED. */
bool merge_join_refuse_state(struct state_checksum found, struct state_checksum expected, struct error *err);

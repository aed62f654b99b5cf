/* What the join found for one scope. A plan of a scoped stream begins with these, in PHASE_SCOPE_RESULTS. */
#pragma once

#include "diff/plan.h"

struct join_totals {
    struct plan_counts counts; /* `rows` is counted only within scopes */
    struct state_checksum stored;
    uint64_t events, absent, absent_digest, marks;
    uint64_t aged_out; /* absent keys that are outside the window */
    unsigned event_ops;
    uint64_t same_fingerprint;            /* rows that changed although their fingerprints did not */
    uint64_t unchanged, unchanged_digest; /* of the stored entries whose rows were left out */
};

void join_totals_add(struct join_totals *into, const struct join_totals *from);

/* Sets the summary's counts of events and keys. */
void join_totals_summarize(const struct join_totals *totals, struct plan_summary *summary);

struct scope_result {
    struct join_totals totals;
    struct state_checksum state;  /* of its entries, once the plan is applied */
    struct state_checksum marked; /* of those that are only marked as absent, which an approval deletes */
    uint64_t rows_digest;
    enum reset reset;
    bool adds_mask;
};

/* The item borrows from `name` and `packed`. */
struct plan_item scope_result_item(uint64_t scope, struct bytes name, const struct scope_result *result,
                                   struct buffer *packed);
bool scope_result_from_item(const struct plan_item *item, struct scope_result *out, struct error *err);

/* What an approval of the scope is given for: its absent keys, and if it is held for the number of its
 * changes, its rows too. */
uint64_t scope_result_digest(uint64_t scope, const struct scope_result *result, bool with_rows);

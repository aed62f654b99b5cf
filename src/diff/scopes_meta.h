/* What a stream remembers of all its scopes together. It does not grow with them: whatever holds for many
 * scopes is said by comparing the seq in a scope's record with one here. */
#pragma once

#include "diff/reset.h"
#include "json/doc.h"

/* A zeroed struct is a stream that never had a --scope or a --window. Its lists are shared between copies,
 * so replace them and do not change them. */
struct scopes_meta {
    bool is_used; /* some entry has, or once had, a scope or a window value */

    /* The last reset, and the seq of the snapshot that took it. It is still due in every scope whose last
     * snapshot is earlier. */
    enum reset reset;
    uint64_t reset_seq;
    bool forgets_spared; /* as in struct plan_request */

    uint64_t untimed_seq; /* a reset has forgotten the times of snapshots up to this one */

    json_t *abandoned; /* the seqs of the last plans that were given up, or NULL */
    bool must_sweep;   /* one of them was to replace every scope; see stream_meta_sweeps() */

    json_t *holds; /* see stream/scope_holds.h; or NULL */
    uint64_t last_hold_id;
};

void scopes_meta_free(struct scopes_meta *scopes);
struct scopes_meta scopes_meta_copy(const struct scopes_meta *scopes);

json_t *scopes_meta_to_json(const struct scopes_meta *scopes); /* NULL unless it is used */
bool scopes_meta_from_json(const json_t *json, struct scopes_meta *out, struct error *err);

void scopes_meta_drop_holds(struct scopes_meta *scopes);

void scopes_meta_abandon(struct scopes_meta *scopes, uint64_t seq);
bool scopes_meta_was_abandoned(const struct scopes_meta *scopes, uint64_t seq);

/* Whether a scope's entries must add up to its record, which has this seq, or 0 if there is none. */
bool scopes_meta_is_exact(const struct scopes_meta *scopes, uint64_t seq);

/* The holds of a scoped stream: one for each snapshot that is held for some of its scopes.
 *
 * They are kept as JSON in the stream's metadata. Which scopes a hold has is in those scopes' records, so a
 * hold takes the same room however many they are. A stream has either these or a hold of all of it. */
#pragma once

#include "stream/hold.h"

/* Past this many, the oldest is dropped. Nothing of it was published, so the next snapshot of its scopes is
 * judged as if it had never come. */
enum { SCOPE_HOLDS_KEPT = 1000 };

static inline size_t scope_holds_count(const struct stream_meta *meta)
{
    return json_array_size(meta->scopes.holds);
}

bool scope_holds_has(const struct stream_meta *meta, uint64_t id);

/* Clears *out, and then reads the hold with this index, if there is one. They are oldest first. */
bool scope_holds_load(const struct stream_meta *meta, size_t index, struct hold *out);

/* For a loop over all of a stream's holds: gives `whole`, or a scopes' hold that it loads into *room. NULL at
 * the end, which leaves *room cleared. */
const struct hold *scope_holds_next(const struct stream_meta *meta, const struct hold *whole, size_t index,
                                    struct hold *room);

/* Takes the plan's scopes out of the holds that they were under, and drops a hold that has none left, or that
 * was judged under other settings. */
void scope_holds_release(struct stream_meta *meta, const struct plan_summary *summary);

/* The same, and then puts them under a new hold. If that replaces one that was held for the very same keys,
 * approvals of the old one are good for it. */
void scope_holds_add(struct stream_meta *meta, const struct plan_summary *summary, struct hold *hold);

void scope_holds_remove(struct stream_meta *meta, uint64_t id);

/* As hold_check_approval(), with an error that suits a stream with several holds. */
bool scope_holds_check_approval(const struct stream_meta *meta, const struct hold *hold, const char *id,
                                struct error *err);

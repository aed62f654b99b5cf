/* The rows of a snapshot that were not decoded, since their fingerprints show that the reference has them.
 *
 * The join counts such a stored entry as an identical row. If that does not add up, the snapshot is read
 * again with nothing left out, so a duplicate key is always handled by the plain path. */
#pragma once

#include "codec/pushdown.h"
#include "codec/source.h"
#include "diff/entry.h"

struct unchanged {
    struct stored_fingerprints stored;
    struct reference *reference; /* NULL if no row may be left out */
    struct source *source;       /* the one with a pushdown, or NULL */
    uint64_t rows;               /* left out so far */
};

/* Before and after a source is read. */
bool unchanged_begin(struct unchanged *unchanged, struct source *source, struct error *err);
void unchanged_end(struct unchanged *unchanged, const struct source *source);

/* Once the reading has ended, from any thread. */
static inline bool unchanged_has(const struct unchanged *unchanged, const struct entry *entry)
{
    if (!unchanged->rows || !entry->fingerprint.size)
        return false;
    const struct pushdown *pushdown = unchanged->source->pushdown;
    return pushdown->is_unchanged(pushdown, entry->fingerprint);
}

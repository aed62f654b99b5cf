/* The rows of a snapshot that are not decoded, since their fingerprints show that the reference has them.
 *
 * Fingerprints come from the source, if it has a pushdown, and otherwise from the rows' raw bytes. Either way
 * the join counts a stored entry whose fingerprint was seen as an identical row. If that does not add up, the
 * snapshot is read again with nothing left out, so duplicate keys are always handled by the plain path.
 *
 * A stream's `fingerprint_basis` is, in hex, the seed of its fingerprints and then the traits of its columns.
 * When it no longer describes every row that has a fingerprint it is dropped, and so those match nothing. */
#pragma once

#include "codec/pushdown.h"
#include "diff/column_traits.h"
#include "diff/fingerprint_table.h"
#include "diff/stream_meta.h"

struct unchanged {
    struct stored_fingerprints stored;
    struct reference *reference; /* NULL if no row may be left out */
    struct state_checksum state; /* with `seq`, the reference as it was when the reading began */
    uint64_t seq;
    uint64_t rows; /* left out, up to the last unchanged_end() */

    struct source *source; /* the one with a pushdown, or NULL */

    struct fingerprint_key *key; /* NULL unless rows get fingerprints of their raw bytes */
    char seed[FINGERPRINT_SEED_BYTES];
    char *basis; /* the stream's, if `seed` is from it; or NULL */
    struct missing_traits missing;
    size_t table_bytes; /* 0 if there is to be no table */
    struct fingerprint_table table;
};

/* `reference` may be NULL. `rule_count` is that of the compiled rules. */
void unchanged_open(struct unchanged *unchanged, const struct pipeline *pipeline,
                    const struct stream_meta *meta, struct reference *reference, size_t rule_count);
void unchanged_close(struct unchanged *unchanged);

/* Before each reading of a source. */
bool unchanged_begin(struct unchanged *unchanged, struct source *source, struct error *err);

/* After it. `skipped` counts the rows that were found in the table so far. */
void unchanged_end(struct unchanged *unchanged, uint64_t skipped);

/* From now on no row is left out. Rows still get fingerprints. */
void unchanged_disable(struct unchanged *unchanged);

/* After the last reading. */
bool unchanged_seal(struct unchanged *unchanged, struct error *err);

/* Then, from any thread. */
static inline bool unchanged_has(const struct unchanged *unchanged, const struct entry *entry)
{
    if (!unchanged->rows || !entry->fingerprint.size)
        return false;
    if (!unchanged->source)
        return fingerprint_table_was_seen(&unchanged->table, entry->at.digest, entry->fingerprint);
    return unchanged->source->pushdown->is_unchanged(unchanged->source->pushdown, entry->fingerprint);
}

/* Whether the reference is still as it was when the reading began. */
bool unchanged_is_current(const struct unchanged *unchanged, const struct stream_meta *meta);

/* Identical rows take their new fingerprints up to this digest of their keys. Rows that are spelt anew in
 * every snapshot, as with an ignored column of export times, would have the whole state rewritten each time.
 * So if hardly any row was skipped, only a sample is refreshed, and the rest follow once the sample has been
 * seen again. */
uint64_t unchanged_last_refreshed_digest(const struct unchanged *unchanged);

/* The basis for the stream once its columns have these traits, or NULL. The caller frees it. */
char *unchanged_next_basis(const struct unchanged *unchanged, struct bytes traits);

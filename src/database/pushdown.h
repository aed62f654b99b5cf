/* The database's part in --pushdown: it fingerprints a table or query, sums and lists the fingerprints by
 * bucket, and gives the rows that are wanted. All of it takes only SELECT.
 *
 * The steps run in the order in which they stand here. Any of them after the first may be left out, and
 * then every row is fetched. */
#pragma once

#include "database/buckets.h"
#include "database/fingerprint.h"
#include "database/scan.h"

enum pushdown_mode { PUSHDOWN_OFF, PUSHDOWN_HASH, PUSHDOWN_XMIN, PUSHDOWN_COLUMN };

/* Names are the source's own. */
struct pushdown_terms {
    enum pushdown_mode mode;
    const char *version_column; /* for PUSHDOWN_COLUMN */
    struct strings key;
    bool key_is_primary;
    const char *settings; /* all else that decides what a row becomes */

    /* Not 0 if the fingerprints are compared with another database's, which has the same seed. */
    uint64_t shared_seed;
};

struct db_pushdown {
    struct pushdown_terms terms; /* owned */
    const struct db_scan *scan;

    /* From db_pushdown_describe(). */
    const char *obstacle; /* why there can be no fingerprints, or NULL */
    uint64_t
        basis; /* a digest of the columns, their types' definitions, the table, the server and the terms */
    struct buffer method; /* equal for two databases that give equal rows equal fingerprints */
    struct fingerprint_rule rule;
    size_t most_wanted; /* that are worth fetching one by one; 0 for any number */

    uint64_t rows; /* from db_pushdown_count() */
    struct buckets buckets;
    bool fetches_wanted;  /* set it to fetch `buckets.wanted`, which are sorted, and not every row */
    bool is_inconsistent; /* a step found the rows, or the basis, other than an earlier one did */

    struct pushdown_statements *statements;
};

/* Copies the terms. The scan outlives it. */
struct db_pushdown *db_pushdown_new(const struct pushdown_terms *terms, const struct db_scan *scan);
void db_pushdown_free(struct db_pushdown *pushdown); /* accepts NULL */

typedef bool db_pushdown_step(struct db_pushdown *pushdown, struct db *db, struct error *err);

/* Starts the transaction. A version column that the rows lack is ERROR_USAGE. */
db_pushdown_step db_pushdown_describe;

/* Makes all later statements see one moment. */
db_pushdown_step db_pushdown_hold_snapshot;

db_pushdown_step db_pushdown_count;

/* Fills the totals of buckets that have been started. */
db_pushdown_step db_pushdown_sum;

/* Lists the rows of the chosen buckets. */
db_pushdown_step db_pushdown_list;

/* As db_scan_begin() and db_scan_fetch(). The layout may end in columns that only `rule` reads. */
bool db_pushdown_begin(struct db_pushdown *pushdown, struct db *db, struct db_layout *out, struct error *err);
bool db_pushdown_fetch(struct db_pushdown *pushdown, struct db *db, size_t wanted_bytes, struct buffer *rows,
                       uint64_t *count, bool *ended, struct error *err);

/* One side's rows as fingerprints, grouped into buckets by a hash of their keys.
 *
 * Two sides whose buckets have the same count and sum have the same rows there. The rows of the other
 * buckets are listed, and those that only one side has are wanted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A key's hash has these bits. */
enum { KEY_HASH_MASK = INT32_MAX };

struct bucket {
    uint64_t rows;
    uint64_t sum; /* of their fingerprints */
};

struct listed_row {
    uint64_t group; /* rows of one group are wanted together: the fingerprint, or else the key's hash */
    uint64_t fingerprint;
    uint64_t locator; /* by which the database finds the row again, if it has such a thing */
};

struct listed_rows {
    struct listed_row *items;
    size_t count, capacity;
};

/* A zeroed struct is empty. */
struct buckets {
    bool sums_by_xor; /* rather than modulo 2^64 */
    bool groups_by_key;
    size_t count;
    struct bucket *totals;
    bool *is_chosen; /* for listing, and at last for fetching */

    struct listed_rows listed, wanted;
    size_t most_listed;         /* more are only counted */
    struct bucket listed_total; /* of all that were offered */
};

/* Makes that many empty buckets. */
void buckets_start(struct buckets *buckets, size_t count);
void buckets_free(struct buckets *buckets);

static inline size_t buckets_index(const struct buckets *buckets, uint64_t key_hash)
{
    return (uint32_t)key_hash % (uint32_t)buckets->count;
}

static inline void buckets_add(const struct buckets *buckets, struct bucket *total, struct bucket more)
{
    total->rows += more.rows;
    total->sum = buckets->sums_by_xor ? total->sum ^ more.sum : total->sum + more.sum;
}

/* Adds a row of a chosen bucket to `listed`. */
void buckets_list_row(struct buckets *buckets, uint64_t key_hash, uint64_t fingerprint, uint64_t locator);

/* Whether the listed rows are those that the chosen buckets' totals describe. */
bool buckets_listing_adds_up(const struct buckets *buckets);

/* Moves to `wanted` each group of listed rows that is not the same on both sides, and drops the others. */
void buckets_match(struct buckets *older, struct buckets *newer);

/* By group, and then by fingerprint. */
void listed_rows_sort(struct listed_rows *rows);

/* For sorted rows that are grouped by fingerprint. */
bool listed_rows_have(const struct listed_rows *rows, uint64_t fingerprint);
void listed_rows_free(struct listed_rows *rows);

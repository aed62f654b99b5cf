/* Buckets that differ are listed in passes, each of which fits in memory. */
#include "source/bucket_search.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"

/* With one row in a thousand changed, this size makes the sums and the lists about equally long. */
enum { ROWS_PER_BUCKET = 48, MOST_BUCKETS = 1 << 19 };

/* When most buckets differ, a first pass over about this many rows tells whether most rows do. */
enum { SAMPLE_ROWS = 4096 };

/* A listed row takes room on both sides and in the sort, and for every two of them there may be a wanted one
 * on both sides. */
enum { BYTES_PER_ROW = 4 * sizeof(struct listed_row) };

struct search {
    struct bucket_search *given;
    struct buckets *older, *newer;
    struct db_pushdown *pushdowns[2]; /* the old one may be NULL */
    size_t most_rows;                 /* listed in one pass */
    const char *reason;               /* to read every row, or NULL */
};

static bool differs(const struct search *search, size_t bucket)
{
    struct bucket a = search->older->totals[bucket], b = search->newer->totals[bucket];
    return a.rows != b.rows || a.sum != b.sum;
}

/* Two databases work side by side. */
static bool run_step(struct search *search, db_pushdown_step *step, struct error *err)
{
    const struct bucket_search *given = search->given;
    if (given->older)
        query_source_start(given->older, step);
    query_source_start(given->newer, step);
    if ((given->older && !query_source_wait(given->older, err)) || !query_source_wait(given->newer, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(search->pushdowns); i++)
        if (search->pushdowns[i] && search->pushdowns[i]->is_inconsistent)
            search->reason = "the source changed between two statements";
    return true;
}

static bool sum_stored(void *context, struct bytes key, struct bytes fingerprint, struct error *err)
{
    struct buckets *buckets = context;
    struct row_fingerprint row;
    (void)key;
    (void)err;
    if (fingerprint_load(fingerprint, &row))
        buckets_add(buckets, &buckets->totals[buckets_index(buckets, row.key_hash)],
                    (struct bucket){1, row.fingerprint});
    return true;
}

static bool list_stored(void *context, struct bytes key, struct bytes fingerprint, struct error *err)
{
    struct buckets *buckets = context;
    struct row_fingerprint row;
    (void)key;
    (void)err;
    if (fingerprint_load(fingerprint, &row) && buckets->is_chosen[buckets_index(buckets, row.key_hash)])
        buckets_list_row(buckets, row.key_hash, row.fingerprint, 0);
    return true;
}

static uint64_t count_rows(const struct buckets *buckets)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < buckets->count; i++)
        rows += buckets->totals[i].rows;
    return rows;
}

static void start_buckets(struct search *search, uint64_t rows)
{
    struct buckets *sides[] = {search->older, search->newer};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        buckets_start(sides[i], MIN_OF(rows / ROWS_PER_BUCKET + 1, MOST_BUCKETS));
        sides[i]->sums_by_xor = search->newer->sums_by_xor;
        sides[i]->most_listed = search->most_rows;
        /* A row that one side repeats must come with its twin, to be found a duplicate. */
        sides[i]->groups_by_key = search->given->older;
    }
}

static bool sum_buckets(struct search *search, struct error *err)
{
    const struct stored_fingerprints *stored = search->given->stored;
    if (!stored && !run_step(search, db_pushdown_count, err))
        return false;
    start_buckets(search,
                  stored ? stored->keys : MAX_OF(search->pushdowns[0]->rows, search->pushdowns[1]->rows));
    if (stored && !stored->each(stored, sum_stored, search->older, err))
        return false;
    if (stored && count_rows(search->older) <= stored->keys / 2)
        search->reason = "the state has few fingerprints";
    return search->reason || (run_step(search, db_pushdown_hold_snapshot, err) &&
                              (search->reason || run_step(search, db_pushdown_sum, err)));
}

/* Chooses the differing buckets from *next on that have up to `most` rows, and at least one if any is left.
 * Returns how many. */
static size_t choose_buckets(struct search *search, size_t *next, uint64_t most)
{
    size_t chosen = 0;
    memset(search->older->is_chosen, 0, search->older->count);
    for (uint64_t rows = 0; *next < search->newer->count; ++*next) {
        if (!differs(search, *next))
            continue;
        rows += MAX_OF(search->older->totals[*next].rows, search->newer->totals[*next].rows);
        if (chosen && rows > most)
            break;
        search->older->is_chosen[*next] = true;
        chosen++;
    }
    memcpy(search->newer->is_chosen, search->older->is_chosen, search->older->count);
    return chosen;
}

/* Of the buckets before `end`. */
static void judge_share(struct search *search, size_t end)
{
    uint64_t rows = 0, most_wanted = search->pushdowns[1]->most_wanted;
    size_t wanted = MAX_OF(search->older->wanted.count, search->newer->wanted.count);
    for (size_t i = 0; i < end; i++)
        rows += search->newer->totals[i].rows;
    if (search->newer->wanted.count > rows / 2)
        search->reason = "most rows have changed";
    else if (wanted > search->most_rows / 2 || (most_wanted && search->newer->wanted.count > most_wanted))
        search->reason = "too many rows have changed to fetch them one by one";
}

static bool list_buckets(struct search *search, struct error *err)
{
    const struct stored_fingerprints *stored = search->given->stored;
    size_t next = 0, differing = choose_buckets(search, &(size_t){0}, UINT64_MAX);
    uint64_t most = differing > search->newer->count / 10 * 9 ? SAMPLE_ROWS : search->most_rows;
    for (; !search->reason && choose_buckets(search, &next, most); most = search->most_rows) {
        if (!run_step(search, db_pushdown_list, err) ||
            (stored && !stored->each(stored, list_stored, search->older, err)))
            return false;
        if (!search->reason && !buckets_listing_adds_up(search->older))
            search->reason = "a bucket has too many rows";
        buckets_match(search->older, search->newer);
        if (!search->reason)
            judge_share(search, next);
    }
    return true;
}

static void conclude(struct search *search)
{
    struct bucket_search *given = search->given;
    struct buckets *sides[] = {search->older, search->newer};
    if (!search->reason && count_rows(search->newer) == search->newer->wanted.count)
        search->reason = "no row is unchanged";
    given->is_found = !search->reason;
    if (given->is_found) {
        given->shared_rows = count_rows(search->newer) - search->newer->wanted.count;
        choose_buckets(search, &(size_t){0}, UINT64_MAX);
    } else {
        log_debug("--pushdown reads every row: %s", search->reason);
    }
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        listed_rows_free(&sides[i]->listed);
        listed_rows_sort(&sides[i]->wanted);
        if (!given->is_found)
            buckets_free(sides[i]);
        if (search->pushdowns[i])
            search->pushdowns[i]->fetches_wanted = given->is_found;
    }
}

bool bucket_search_run(struct bucket_search *given, struct error *err)
{
    struct db_pushdown *older = given->older ? query_source_pushdown(given->older) : NULL,
                       *newer = query_source_pushdown(given->newer);
    struct search search = {.given = given,
                            .older = older ? &older->buckets : given->stored_buckets,
                            .newer = &newer->buckets,
                            .pushdowns = {older, newer},
                            .most_rows = given->memory_bytes / BYTES_PER_ROW};
    if (!sum_buckets(&search, err) || (!search.reason && !list_buckets(&search, err)))
        return false;
    conclude(&search);
    return true;
}

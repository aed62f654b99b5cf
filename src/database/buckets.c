#include "database/buckets.h"

#include <stdlib.h>

#include "base/memory.h"

void buckets_start(struct buckets *buckets, size_t count)
{
    buckets->count = count;
    buckets->totals = memory_new(count, sizeof *buckets->totals);
    buckets->is_chosen = memory_new(count, sizeof *buckets->is_chosen);
}

void buckets_free(struct buckets *buckets)
{
    free(buckets->totals);
    free(buckets->is_chosen);
    listed_rows_free(&buckets->listed);
    listed_rows_free(&buckets->wanted);
    *buckets = (struct buckets){0};
}

static void append(struct listed_rows *rows, struct listed_row row)
{
    rows->items = memory_grow(rows->items, &rows->capacity, rows->count + 1, sizeof row);
    rows->items[rows->count++] = row;
}

void buckets_list_row(struct buckets *buckets, uint64_t key_hash, uint64_t fingerprint, uint64_t locator)
{
    buckets_add(buckets, &buckets->listed_total, (struct bucket){1, fingerprint});
    if (buckets->listed.count < buckets->most_listed)
        append(&buckets->listed,
               (struct listed_row){buckets->groups_by_key ? key_hash : fingerprint, fingerprint, locator});
}

bool buckets_listing_adds_up(const struct buckets *buckets)
{
    struct bucket expected = {0};
    for (size_t i = 0; i < buckets->count; i++)
        if (buckets->is_chosen[i])
            buckets_add(buckets, &expected, buckets->totals[i]);
    return expected.rows == buckets->listed.count && expected.rows == buckets->listed_total.rows &&
           expected.sum == buckets->listed_total.sum;
}

static int compare_rows(const void *a, const void *b)
{
    const struct listed_row *x = a, *y = b;
    if (x->group != y->group)
        return x->group < y->group ? -1 : 1;
    return (x->fingerprint > y->fingerprint) - (x->fingerprint < y->fingerprint);
}

void listed_rows_sort(struct listed_rows *rows)
{
    if (rows->count)
        qsort(rows->items, rows->count, sizeof *rows->items, compare_rows);
}

bool listed_rows_have(const struct listed_rows *rows, uint64_t fingerprint)
{
    const struct listed_row wanted = {.group = fingerprint, .fingerprint = fingerprint};
    return rows->count && bsearch(&wanted, rows->items, rows->count, sizeof wanted, compare_rows);
}

void listed_rows_free(struct listed_rows *rows)
{
    free(rows->items);
    *rows = (struct listed_rows){0};
}

static size_t group_size(const struct listed_rows *rows, size_t start, uint64_t group)
{
    size_t end = start;
    while (end < rows->count && rows->items[end].group == group)
        end++;
    return end - start;
}

void buckets_match(struct buckets *older, struct buckets *newer)
{
    struct listed_rows *a = &older->listed, *b = &newer->listed;
    listed_rows_sort(a);
    listed_rows_sort(b);
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        uint64_t group = MIN_OF(i < a->count ? a->items[i].group : UINT64_MAX,
                                j < b->count ? b->items[j].group : UINT64_MAX);
        size_t in_a = group_size(a, i, group), in_b = group_size(b, j, group);
        bool is_same = in_a == in_b;
        for (size_t k = 0; is_same && k < in_a; k++)
            is_same = a->items[i + k].fingerprint == b->items[j + k].fingerprint;
        for (size_t k = 0; !is_same && k < in_a; k++)
            append(&older->wanted, a->items[i + k]);
        for (size_t k = 0; !is_same && k < in_b; k++)
            append(&newer->wanted, b->items[j + k]);
        i += in_a;
        j += in_b;
    }
    a->count = b->count = 0;
    older->listed_total = newer->listed_total = (struct bucket){0};
}

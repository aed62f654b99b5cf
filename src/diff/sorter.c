#include "diff/sorter.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/stop.h"
#include "diff/external_sort.h"

enum { GROUP_ITEMS = 4096, SHORT_RUN = 24, PREFETCH_AHEAD = 16 };

struct handle {
    uint64_t digest;
    const struct item *item;
};

struct sorter {
    struct bin_set *const *bin_sets;
    size_t bin_set_count;
    const char *dir;
    size_t memory_bytes; /* half for items read from disk, half for handles */
    size_t bin, end_bin;
    bool skips_sorting;

    struct handle *handles, *spare;
    size_t count, capacity, at;
    uint32_t *starts;
    struct buffer loaded; /* never grows while handles point into it */

    struct external_sort *runs; /* or NULL, if the bin fits */
    struct buffer current;
};

struct sorter *sorter_new(struct bin_set *const *bin_sets, size_t bin_set_count, const char *dir,
                          size_t memory_bytes)
{
    struct sorter *sorter = memory_new(1, sizeof *sorter);
    *sorter = (struct sorter){.bin_sets = bin_sets,
                              .bin_set_count = bin_set_count,
                              .dir = dir,
                              .memory_bytes = MAX_OF(memory_bytes, (size_t)8 * ITEM_MAX_BYTES)};
    return sorter;
}

void sorter_free(struct sorter *sorter)
{
    if (!sorter)
        return;
    external_sort_free(sorter->runs);
    buffer_free(&sorter->loaded);
    buffer_free(&sorter->current);
    free(sorter->handles);
    free(sorter->spare);
    free(sorter->starts);
    free(sorter);
}

void sorter_skip_sorting(struct sorter *sorter)
{
    sorter->skips_sorting = true;
}

void sorter_seek(struct sorter *sorter, size_t first_bin, size_t last_bin)
{
    external_sort_free(sorter->runs);
    sorter->runs = NULL;
    sorter->bin = first_bin;
    sorter->end_bin = last_bin + 1;
    sorter->count = sorter->at = 0;
}

static int compare_handles(const void *a, const void *b)
{
    const struct handle *x = a, *y = b;
    return x->digest != y->digest ? (x->digest < y->digest ? -1 : 1) : item_compare(x->item, y->item);
}

/* An item's first word is its scope if it has one, which would leave all the work to qsort(). */
static void use_digests_if_one_scope(struct handle *handles, size_t count)
{
    uint64_t scope = item_position(handles[0].item).scope;
    for (size_t i = 1; scope && i < count; i++)
        scope = handles[i].digest == scope ? scope : SCOPE_NONE;
    for (size_t i = 0; scope && i < count; i++)
        handles[i].digest = item_position(handles[i].item).digest;
}

/* Digests are spread evenly, so one counting pass leaves each handle next to its place. */
static void sort_handles(struct sorter *sorter)
{
    struct handle *from = sorter->handles, *to = sorter->spare;
    size_t count = sorter->count;
    uint64_t low = UINT64_MAX, high = 0;
    unsigned shift = 0;
    if (count < 2 || sorter->skips_sorting)
        return;
    use_digests_if_one_scope(from, count);
    for (size_t i = 0; i < count; i++) {
        low = MIN_OF(low, from[i].digest);
        high = MAX_OF(high, from[i].digest);
    }
    while ((high - low) >> shift >= 2 * count)
        shift++;
    size_t slots = ((high - low) >> shift) + 1;
    uint32_t *starts = memset(sorter->starts, 0, slots * sizeof *starts), total = 0, longest = 0;
    for (size_t i = 0; i < count; i++)
        starts[(from[i].digest - low) >> shift]++;
    for (size_t i = 0; i < slots; i++) {
        longest = MAX_OF(longest, starts[i]);
        starts[i] = total += starts[i];
    }
    for (size_t i = count; i-- > 0;)
        to[--starts[(from[i].digest - low) >> shift]] = from[i];
    for (size_t i = 0; longest > SHORT_RUN && i < slots; i++)
        qsort(to + starts[i], (i + 1 < slots ? starts[i + 1] : count) - starts[i], sizeof *to,
              compare_handles);
    for (size_t i = 1; i < count; i++) {
        struct handle moving = to[i];
        size_t at = i;
        for (; at && compare_handles(&moving, &to[at - 1]) < 0; at--)
            to[at] = to[at - 1];
        to[at] = moving;
    }
    sorter->handles = to;
    sorter->spare = from;
}

static bool write_run(struct sorter *sorter, struct error *err)
{
    sort_handles(sorter);
    if (!sorter->runs)
        sorter->runs = external_sort_new(sorter->dir);
    for (size_t i = 0; i < sorter->count; i++)
        if (!external_sort_add(sorter->runs, sorter->handles[i].item, err))
            return false;
    sorter->count = sorter->loaded.size = 0;
    return external_sort_end_run(sorter->runs, err) && stop_check(err);
}

/* Returns the bytes that held whole items. */
static size_t take_items(struct sorter *sorter, struct bytes items)
{
    size_t most = sorter->count + items.size / sizeof(struct item), used = 0;
    if (most > sorter->capacity) {
        sorter->capacity = most + most / 4;
        sorter->handles = memory_resize(sorter->handles, sorter->capacity, sizeof *sorter->handles);
        sorter->spare = memory_resize(sorter->spare, sorter->capacity, sizeof *sorter->spare);
        sorter->starts = memory_resize(sorter->starts, 2 * sorter->capacity, sizeof *sorter->starts);
    }
    while (items.size - used >= sizeof(struct item)) {
        const struct item *item = (const struct item *)(items.data + used);
        if (item_size(item) > items.size - used)
            break;
        __builtin_prefetch(items.data + used + 512);
        sorter->handles[sorter->count++] = (struct handle){item->digest, item};
        used += item_size(item);
    }
    return used;
}

static bool is_full(const struct sorter *sorter)
{
    return sorter->count * (2 * sizeof(struct handle) + 2 * sizeof(uint32_t)) > sorter->memory_bytes / 2;
}

static bool take_from_disk(struct sorter *sorter, const struct spool *disk, uint64_t offset, uint64_t end,
                           struct error *err)
{
    struct buffer *loaded = &sorter->loaded;
    while (offset < end) {
        buffer_reserve(loaded, loaded->data ? 0 : sorter->memory_bytes / 2);
        if ((loaded->capacity - loaded->size < ITEM_MAX_BYTES || is_full(sorter)) && !write_run(sorter, err))
            return false;
        size_t start = loaded->size, size = MIN_OF(MIN_OF(end - offset, MIB), loaded->capacity - start);
        if (!spool_read(disk, offset, size, loaded, err))
            return false;
        loaded->size = start + take_items(sorter, bytes_from(buffer_bytes(loaded), start));
        offset += loaded->size - start;
    }
    return true;
}

static bool take_bins(struct sorter *sorter, const struct bin_set *bin_set, size_t first, size_t end,
                      struct error *err)
{
    for (size_t i = 0; i < bin_set->run_count; i++)
        if (!take_from_disk(sorter, &bin_set->disk, bin_set->runs[i][first], bin_set->runs[i][end], err))
            return false;
    for (const struct bin *bin = bin_set->bins + first; bin < bin_set->bins + end; bin++) {
        for (const struct page *page = bin->newest; page; page = page->older) {
            if (is_full(sorter) && !write_run(sorter, err))
                return false;
            take_items(sorter, page_items(bin, page));
        }
    }
    return true;
}

/* Sorts the next bin, with those after it while they are small. */
static bool load_bins(struct sorter *sorter, struct error *err)
{
    size_t first = sorter->bin, end = first;
    for (uint64_t items = 0; end < sorter->end_bin && items < GROUP_ITEMS; end++)
        for (size_t i = 0; i < sorter->bin_set_count; i++)
            items += sorter->bin_sets[i]->bins[end].count;
    sorter_seek(sorter, end, sorter->end_bin - 1);
    sorter->loaded.size = 0;
    for (size_t i = 0; i < sorter->bin_set_count; i++)
        if (!take_bins(sorter, sorter->bin_sets[i], first, end, err))
            return false;
    if (sorter->runs)
        return write_run(sorter, err) && external_sort_start(sorter->runs, sorter->memory_bytes / 2, err);
    sort_handles(sorter);
    return true;
}

static bool same_position(const struct item *a, const struct item *b)
{
    return b && position_compare(item_position(a), item_position(b)) == 0;
}

bool sorter_next(struct sorter *sorter, const struct item **item, bool *repeats, struct error *err)
{
    while (sorter->at == sorter->count) {
        const struct item *lowest = sorter->runs ? external_sort_peek(sorter->runs) : NULL;
        *item = NULL;
        if (lowest) {
            buffer_set(&sorter->current, (struct bytes){(const char *)lowest, item_size(lowest)});
            *item = (const struct item *)sorter->current.data;
            if (!external_sort_advance(sorter->runs, err))
                return false;
            *repeats = same_position(*item, external_sort_peek(sorter->runs));
            return true;
        }
        if (sorter->bin == sorter->end_bin)
            return true;
        if (!load_bins(sorter, err))
            return false;
    }
    const struct handle *handle = &sorter->handles[sorter->at++];
    size_t left = sorter->count - sorter->at;
    if (left > PREFETCH_AHEAD) {
        /* An item mostly lies across two cache lines. */
        __builtin_prefetch(handle[PREFETCH_AHEAD].item);
        __builtin_prefetch((const char *)handle[PREFETCH_AHEAD].item + 64);
    }
    *item = handle->item;
    *repeats = left && handle[1].digest == handle->digest && same_position(*item, handle[1].item);
    return true;
}

#include "diff/sorted.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/stop.h"
#include "diff/runs.h"

enum { GROUP_ITEMS = 4096, SHORT_RUN = 24, PREFETCH_AHEAD = 16 };

struct handle {
    uint64_t digest;
    const struct item *item;
};

struct sorted {
    struct bin_set *const *bin_sets;
    size_t bin_set_count;
    const char *dir;
    size_t memory_bytes; /* half for items read from disk, half for handles */
    size_t bin, end_bin;

    struct handle *handles, *spare;
    size_t count, capacity, at;
    uint32_t *starts;
    struct buffer loaded; /* never grows while handles point into it */

    struct runs *runs; /* or NULL, if the bin fits */
    struct buffer current;
};

struct sorted *sorted_new(struct bin_set *const *bin_sets, size_t bin_set_count, const char *dir,
                          size_t memory_bytes)
{
    struct sorted *sorted = memory_new(1, sizeof *sorted);
    *sorted = (struct sorted){.bin_sets = bin_sets,
                              .bin_set_count = bin_set_count,
                              .dir = dir,
                              .memory_bytes = MAX_OF(memory_bytes, (size_t)8 * ITEM_MAX_BYTES)};
    return sorted;
}

void sorted_free(struct sorted *sorted)
{
    if (!sorted)
        return;
    runs_free(sorted->runs);
    buffer_free(&sorted->loaded);
    buffer_free(&sorted->current);
    free(sorted->handles);
    free(sorted->spare);
    free(sorted->starts);
    free(sorted);
}

void sorted_seek(struct sorted *sorted, size_t first_bin, size_t last_bin)
{
    runs_free(sorted->runs);
    sorted->runs = NULL;
    sorted->bin = first_bin;
    sorted->end_bin = last_bin + 1;
    sorted->count = sorted->at = 0;
}

static int compare_handles(const void *a, const void *b)
{
    const struct handle *x = a, *y = b;
    return x->digest != y->digest ? (x->digest < y->digest ? -1 : 1) : item_compare(x->item, y->item);
}

/* Digests are spread evenly, so one counting pass leaves each handle next to its place. */
static void sort_handles(struct sorted *sorted)
{
    struct handle *from = sorted->handles, *to = sorted->spare;
    size_t count = sorted->count;
    uint64_t low = UINT64_MAX, high = 0;
    unsigned shift = 0;
    if (count < 2)
        return;
    for (size_t i = 0; i < count; i++) {
        low = MIN_OF(low, from[i].digest);
        high = MAX_OF(high, from[i].digest);
    }
    while ((high - low) >> shift >= 2 * count)
        shift++;
    size_t slots = ((high - low) >> shift) + 1;
    uint32_t *starts = memset(sorted->starts, 0, slots * sizeof *starts), total = 0, longest = 0;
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
    sorted->handles = to;
    sorted->spare = from;
}

static bool write_run(struct sorted *sorted, struct error *err)
{
    sort_handles(sorted);
    if (!sorted->runs)
        sorted->runs = runs_new(sorted->dir);
    for (size_t i = 0; i < sorted->count; i++)
        if (!runs_add(sorted->runs, sorted->handles[i].item, err))
            return false;
    sorted->count = sorted->loaded.size = 0;
    return runs_end_run(sorted->runs, err) && stop_check(err);
}

/* Returns the bytes that held whole items. */
static size_t take_items(struct sorted *sorted, struct bytes items)
{
    size_t most = sorted->count + items.size / sizeof(struct item), used = 0;
    if (most > sorted->capacity) {
        sorted->capacity = most + most / 4;
        sorted->handles = memory_resize(sorted->handles, sorted->capacity, sizeof *sorted->handles);
        sorted->spare = memory_resize(sorted->spare, sorted->capacity, sizeof *sorted->spare);
        sorted->starts = memory_resize(sorted->starts, 2 * sorted->capacity, sizeof *sorted->starts);
    }
    while (items.size - used >= sizeof(struct item)) {
        const struct item *item = (const struct item *)(items.data + used);
        if (item_size(item) > items.size - used)
            break;
        __builtin_prefetch(items.data + used + 512);
        sorted->handles[sorted->count++] = (struct handle){item->digest, item};
        used += item_size(item);
    }
    return used;
}

static bool is_full(const struct sorted *sorted)
{
    return sorted->count * (2 * sizeof(struct handle) + 2 * sizeof(uint32_t)) > sorted->memory_bytes / 2;
}

static bool take_from_disk(struct sorted *sorted, const struct spool *disk, uint64_t offset, uint64_t end,
                           struct error *err)
{
    struct buffer *loaded = &sorted->loaded;
    while (offset < end) {
        buffer_reserve(loaded, loaded->data ? 0 : sorted->memory_bytes / 2);
        if ((loaded->capacity - loaded->size < ITEM_MAX_BYTES || is_full(sorted)) && !write_run(sorted, err))
            return false;
        size_t start = loaded->size, size = MIN_OF(MIN_OF(end - offset, MIB), loaded->capacity - start);
        if (!spool_read(disk, offset, size, loaded, err))
            return false;
        loaded->size = start + take_items(sorted, bytes_from(buffer_bytes(loaded), start));
        offset += loaded->size - start;
    }
    return true;
}

static bool take_bins(struct sorted *sorted, const struct bin_set *bin_set, size_t first, size_t end,
                      struct error *err)
{
    for (size_t i = 0; i < bin_set->run_count; i++)
        if (!take_from_disk(sorted, &bin_set->disk, bin_set->runs[i][first], bin_set->runs[i][end], err))
            return false;
    for (const struct bin *bin = bin_set->bins + first; bin < bin_set->bins + end; bin++) {
        for (const struct page *page = bin->newest; page; page = page->older) {
            if (is_full(sorted) && !write_run(sorted, err))
                return false;
            take_items(sorted, page_items(bin, page));
        }
    }
    return true;
}

/* Sorts the next bin, with those after it while they are small. */
static bool load_bins(struct sorted *sorted, struct error *err)
{
    size_t first = sorted->bin, end = first;
    for (uint64_t items = 0; end < sorted->end_bin && items < GROUP_ITEMS; end++)
        for (size_t i = 0; i < sorted->bin_set_count; i++)
            items += sorted->bin_sets[i]->bins[end].count;
    sorted_seek(sorted, end, sorted->end_bin - 1);
    sorted->loaded.size = 0;
    for (size_t i = 0; i < sorted->bin_set_count; i++)
        if (!take_bins(sorted, sorted->bin_sets[i], first, end, err))
            return false;
    if (sorted->runs)
        return write_run(sorted, err) && runs_start(sorted->runs, sorted->memory_bytes / 2, err);
    sort_handles(sorted);
    return true;
}

static bool same_position(const struct item *a, const struct item *b)
{
    return b && position_compare(item_position(a), item_position(b)) == 0;
}

bool sorted_next(struct sorted *sorted, const struct item **item, bool *repeats, struct error *err)
{
    while (sorted->at == sorted->count) {
        const struct item *lowest = sorted->runs ? runs_peek(sorted->runs) : NULL;
        *item = NULL;
        if (lowest) {
            buffer_set(&sorted->current, (struct bytes){(const char *)lowest, item_size(lowest)});
            *item = (const struct item *)sorted->current.data;
            if (!runs_advance(sorted->runs, err))
                return false;
            *repeats = same_position(*item, runs_peek(sorted->runs));
            return true;
        }
        if (sorted->bin == sorted->end_bin)
            return true;
        if (!load_bins(sorted, err))
            return false;
    }
    const struct handle *handle = &sorted->handles[sorted->at++];
    size_t left = sorted->count - sorted->at;
    if (left > PREFETCH_AHEAD) {
        /* An item mostly lies across two cache lines. */
        __builtin_prefetch(handle[PREFETCH_AHEAD].item);
        __builtin_prefetch((const char *)handle[PREFETCH_AHEAD].item + 64);
    }
    *item = handle->item;
    *repeats = left && handle[1].digest == handle->digest && same_position(*item, handle[1].item);
    return true;
}

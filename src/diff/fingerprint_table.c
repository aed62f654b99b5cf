#include "diff/fingerprint_table.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"

enum {
    USUAL_LOAD_PERCENT = 60,
    MOST_LOAD_PERCENT = 90,
    SPARE_SLOTS = 64,
    GROUP = 64, /* fingerprints whose slots are fetched together */
    FILTER_KEYS_IN_WORD = 4,
    FILTER_MAX_WORDS = 256 * 1024,
};

size_t fingerprint_table_bytes(uint64_t keys, size_t limit_bytes)
{
    uint64_t slots = MIN_OF(keys * 100 / USUAL_LOAD_PERCENT + SPARE_SLOTS, UINT32_MAX);
    return MIN_OF(slots, limit_bytes / sizeof(uint64_t)) * sizeof(uint64_t);
}

static size_t bytes_of_slots(const struct fingerprint_table *table)
{
    return table->size * sizeof *table->slots;
}

static void unmap_slots(struct fingerprint_table *table)
{
    if (table->slots)
        munmap((void *)table->slots, bytes_of_slots(table));
    table->slots = NULL;
}

static bool map_slots(struct fingerprint_table *table, struct error *err)
{
    table->slots = memory_map(bytes_of_slots(table), err);
    if (table->slots)
        madvise((void *)table->slots, bytes_of_slots(table), MADV_HUGEPAGE);
    return table->slots;
}

static void insert(const struct fingerprint_table *table, struct fingerprint fingerprint)
{
    const uint64_t tag = fingerprint.tag & ~(uint64_t)SLOT_SEEN;
    for (size_t at = fingerprint_table_home(table, fingerprint);; at = at + 1 < table->size ? at + 1 : 0) {
        uint64_t slot = atomic_load_explicit(&table->slots[at], memory_order_relaxed);
        if ((!slot && atomic_compare_exchange_strong(&table->slots[at], &slot, tag)) ||
            (slot | SLOT_SEEN) == (tag | SLOT_SEEN))
            return;
    }
}

/* Gives fewer than GROUP only at the cursor's end. */
static bool take_group(struct cursor *cursor, struct fingerprint group[GROUP], size_t *count,
                       struct error *err)
{
    for (*count = 0; *count < GROUP;) {
        const struct entry *entry;
        if (!cursor->next(cursor, &entry, err))
            return false;
        if (!entry)
            break;
        *count += fingerprint_read(entry->fingerprint, &group[*count]);
        if (cursor->take_fingerprints)
            *count += cursor->take_fingerprints(cursor, group + *count, GROUP - *count);
    }
    return true;
}

/* Ends all loading once the table is full. */
static bool load_bins(struct fingerprint_table *table, struct cursor *cursor, size_t first, size_t end,
                      struct error *err)
{
    struct fingerprint group[GROUP];
    if (!stop_check(err) || !cursor->seek(cursor, range_of_bins(SCOPE_NONE, first, end - 1), err))
        return false;
    for (size_t count = GROUP; count == GROUP;) {
        if (!take_group(cursor, group, &count, err))
            return false;
        if (atomic_fetch_sub(&table->room, (long long)count) < (long long)count) {
            table->next_bin = BIN_COUNT;
            return true;
        }
        for (size_t i = 0; i < count; i++)
            fingerprint_table_prefetch(table, group[i]);
        for (size_t i = 0; i < count; i++)
            insert(table, group[i]);
    }
    for (size_t bin = first; bin < end; bin++)
        table->has_whole_bin[bin] = true;
    return true;
}

static bool open_cursor(struct reference *reference, struct cursor **out, struct error *err)
{
    return (reference->open_unordered ? reference->open_unordered : reference->open)(reference, out, err);
}

bool fingerprint_table_load_sample(struct fingerprint_table *table, struct reference *reference,
                                   uint64_t keys, size_t bytes, struct error *err)
{
    const size_t size = bytes / sizeof *table->slots;
    const size_t end = keys < SAMPLED_MIN_KEYS ? BIN_COUNT : BIN_COUNT / SAMPLE_SHARE;
    struct cursor *cursor;
    *table = (struct fingerprint_table){.size = size,
                                        .reference = reference,
                                        .next_bin = end,
                                        .room = (long long)(size * MOST_LOAD_PERCENT / 100)};
    if (!map_slots(table, err) || !open_cursor(reference, &cursor, err))
        return false;
    bool ok = load_bins(table, cursor, 0, end, err);
    cursor->close(cursor);
    return ok;
}

bool fingerprint_table_load_rest(struct fingerprint_table *table, struct error *err)
{
    struct cursor *cursor;
    bool ok = true;
    if (!open_cursor(table->reference, &cursor, err))
        return false;
    for (size_t bin; ok && (bin = atomic_fetch_add(&table->next_bin, 1)) < BIN_COUNT;)
        ok = load_bins(table, cursor, bin, bin + 1, err);
    cursor->close(cursor);
    return ok;
}

void fingerprint_table_free(struct fingerprint_table *table)
{
    unmap_slots(table);
    if (table->parked.dir)
        spool_free(&table->parked);
    free(table->unseen);
    *table = (struct fingerprint_table){0};
}

bool fingerprint_table_park(struct fingerprint_table *table, const char *dir, struct error *err)
{
    if (!table->slots)
        return true;
    table->parked = spool_new(dir, NULL);
    if (!spool_to_disk(&table->parked, err) ||
        !spool_append(&table->parked, (struct bytes){(const char *)table->slots, bytes_of_slots(table)}, err))
        return false;
    unmap_slots(table);
    return true;
}

bool fingerprint_table_resume(struct fingerprint_table *table, struct error *err)
{
    if (table->slots || !table->size)
        return true;
    bool ok = map_slots(table, err) && file_read_at(table->parked.fd, "a working file", 0,
                                                    (char *)table->slots, bytes_of_slots(table), err);
    spool_free(&table->parked);
    return ok;
}

void fingerprint_table_seal(struct fingerprint_table *table, uint64_t unseen)
{
    size_t words = 1;
    while (words < FILTER_MAX_WORDS && words * FILTER_KEYS_IN_WORD < unseen)
        words *= 2;
    uint64_t *filter = table->unseen = memory_new(words, sizeof *filter);
    table->unseen_mask = words - 1;
    for (size_t i = 0; i < table->size; i++) {
        uint64_t slot = atomic_load_explicit(&table->slots[i], memory_order_relaxed);
        /* One branch, which is seldom taken: whether a slot is empty cannot be predicted. */
        if (!((slot | !slot) & SLOT_SEEN))
            filter[slot >> 32 & (words - 1)] |= fingerprint_filter_bits(slot);
    }
}

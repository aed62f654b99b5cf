#include "diff/fingerprint_table.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "base/threads.h"

enum {
    USUAL_LOAD_PERCENT = 60,
    MOST_LOAD_PERCENT = 90,
    SPARE_SLOTS = 64,
    GROUP = 64, /* fingerprints whose slots are fetched together */
    FILTER_KEYS_IN_WORD = 4,
    FILTER_MAX_WORDS = 256 * 1024,
    KEYS_FOR_THREADS = 16384,
};

struct loading {
    struct fingerprint_table *table;
    struct reference *reference;
    size_t bins_in_step;
    atomic_size_t next_bin;
    atomic_llong room;    /* for so many more fingerprints */
    pthread_mutex_t lock; /* over the rest */
    bool failed;
    struct error err;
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
        if ((!slot && atomic_compare_exchange_strong(&table->slots[at], &slot, tag)) || slot == tag)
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

/* Sets *fits to false, and stops, once the table is full. */
static bool load_bins(struct loading *loading, struct cursor *cursor, size_t first, bool *fits,
                      struct error *err)
{
    struct fingerprint group[GROUP];
    if (!cursor->seek(cursor, range_of_bins(SCOPE_NONE, first, first + loading->bins_in_step - 1), err))
        return false;
    for (size_t count = GROUP; count == GROUP && *fits;) {
        if (!take_group(cursor, group, &count, err))
            return false;
        *fits = atomic_fetch_sub(&loading->room, (long long)count) >= (long long)count;
        for (size_t i = 0; i < count; i++)
            fingerprint_table_prefetch(loading->table, group[i]);
        for (size_t i = 0; *fits && i < count; i++)
            insert(loading->table, group[i]);
    }
    for (size_t i = 0; i < loading->bins_in_step; i++)
        loading->table->has_whole_bin[first + i] = *fits;
    return true;
}

static void load_on_thread(void *context, size_t thread)
{
    struct loading *loading = context;
    struct cursor *cursor = NULL;
    struct error err;
    struct reference *reference = loading->reference;
    bool ok = (reference->open_unordered ? reference->open_unordered : reference->open)(reference, &cursor,
                                                                                        &err),
         fits = true;
    (void)thread;
    for (size_t bin;
         ok && fits && (bin = atomic_fetch_add(&loading->next_bin, loading->bins_in_step)) < BIN_COUNT;)
        ok = stop_check(&err) && load_bins(loading, cursor, bin, &fits, &err);
    if (cursor)
        cursor->close(cursor);
    if (ok)
        return;
    pthread_mutex_lock(&loading->lock);
    loading->failed = true;
    loading->err = err;
    pthread_mutex_unlock(&loading->lock);
}

bool fingerprint_table_load(struct fingerprint_table *table, struct reference *reference, uint64_t keys,
                            size_t bytes, size_t threads, struct error *err)
{
    bool is_small = keys < KEYS_FOR_THREADS;
    *table = (struct fingerprint_table){.size = bytes / sizeof *table->slots};
    struct loading loading = {.table = table,
                              .reference = reference,
                              .bins_in_step = is_small ? BIN_COUNT : 1,
                              .room = (long long)(table->size * MOST_LOAD_PERCENT / 100),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!map_slots(table, err))
        return false;
    threads_run(is_small ? 1 : threads, load_on_thread, &loading);
    if (loading.failed)
        *err = loading.err;
    return !loading.failed;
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

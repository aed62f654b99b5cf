/* The stored fingerprints, each with a mark for whether a row of the snapshot had it.
 *
 * It has 8 bytes for a key, so that 20 million fit in the default memory. A slot holds 63 bits of the tag and
 * the mark, and is found by linear probing from the fingerprint's home. If the state is too large, only the
 * first bins are loaded, and the rows of the others are decoded as usual.
 *
 * At first it holds only a sample. The rest is loaded once a row has been found in that, so a snapshot whose
 * every row is different does not pay for it. */
#pragma once

#include <stdatomic.h>

#include "diff/bin_set.h"
#include "diff/fingerprint.h"

/* A zeroed struct holds nothing. */
struct fingerprint_table {
    _Atomic uint64_t *slots; /* NULL while it is parked */
    size_t size;
    bool has_whole_bin[BIN_COUNT];
    struct spool parked;
    struct reference *reference;
    atomic_size_t next_bin; /* to be loaded */
    atomic_llong room;      /* for so many more fingerprints */

    /* Once it is sealed: a Bloom filter of the fingerprints that no row had. They are few, so it stays in
     * the processor's cache, and spares the join nearly every access to the slots. */
    uint64_t *unseen;
    size_t unseen_mask;
};

enum { SLOT_SEEN = 1 };

/* The sample is the first bins, with one key in SAMPLE_SHARE. Fewer keys than SAMPLED_MIN_KEYS are loaded
 * whole. */
enum { SAMPLE_SHARE = 64, SAMPLED_MIN_KEYS = 16384 };

/* The memory that it would take for this many keys, which is at most `limit_bytes`. */
size_t fingerprint_table_bytes(uint64_t keys, size_t limit_bytes);

/* The reference outlives the table. */
bool fingerprint_table_load_sample(struct fingerprint_table *table, struct reference *reference,
                                   uint64_t keys, size_t bytes, struct error *err);

/* Whether there is more to load, and a reason: the caller has found a row, or another thread has. */
static inline bool fingerprint_table_wants_rest(const struct fingerprint_table *table, bool has_found_row)
{
    size_t next_bin = atomic_load_explicit(&table->next_bin, memory_order_relaxed);
    return next_bin < BIN_COUNT && (has_found_row || next_bin > BIN_COUNT / SAMPLE_SHARE);
}

/* From any thread, while others look rows up. Those that call it share the work. */
bool fingerprint_table_load_rest(struct fingerprint_table *table, struct error *err);
void fingerprint_table_free(struct fingerprint_table *table);

/* Moves it to a file in `dir`, and back. Each does nothing if it is there already. */
bool fingerprint_table_park(struct fingerprint_table *table, const char *dir, struct error *err);
bool fingerprint_table_resume(struct fingerprint_table *table, struct error *err);

static inline size_t fingerprint_table_home(const struct fingerprint_table *table,
                                            struct fingerprint fingerprint)
{
    return (uint64_t)fingerprint.home * table->size >> 32;
}

/* Starts to fetch the memory that a look-up will need. */
static inline void fingerprint_table_prefetch(const struct fingerprint_table *table,
                                              struct fingerprint fingerprint)
{
    const _Atomic uint64_t *home = table->slots + fingerprint_table_home(table, fingerprint);
    __builtin_prefetch((const void *)home, 1);
    __builtin_prefetch((const void *)(home + 3), 1);
}

/* NULL if it is not there. */
static inline _Atomic uint64_t *fingerprint_table_find(const struct fingerprint_table *table,
                                                       struct fingerprint fingerprint)
{
    for (size_t at = fingerprint_table_home(table, fingerprint);; at = at + 1 < table->size ? at + 1 : 0) {
        uint64_t slot = atomic_load_explicit(&table->slots[at], memory_order_relaxed);
        if (!slot)
            return NULL;
        if ((slot | SLOT_SEEN) == (fingerprint.tag | SLOT_SEEN))
            return &table->slots[at];
    }
}

/* Marks it as seen, if it is there. From any thread. */
static inline bool fingerprint_table_see(const struct fingerprint_table *table,
                                         struct fingerprint fingerprint)
{
    _Atomic uint64_t *slot = fingerprint_table_find(table, fingerprint);
    if (slot)
        atomic_store_explicit(slot, fingerprint.tag | SLOT_SEEN, memory_order_relaxed);
    return slot;
}

/* After the last row. `unseen` is about how many were not marked. */
void fingerprint_table_seal(struct fingerprint_table *table, uint64_t unseen);

static inline uint64_t fingerprint_filter_bits(uint64_t tag)
{
    return UINT64_C(1) << (tag >> 1 & 63) | UINT64_C(1) << (tag >> 7 & 63) | UINT64_C(1) << (tag >> 13 & 63);
}

/* Then, for the key's digest and the fingerprint of an entry of the reference that it was loaded from. */
static inline bool fingerprint_table_was_seen(const struct fingerprint_table *table, uint64_t digest,
                                              struct bytes stored)
{
    struct fingerprint fingerprint;
    if (!fingerprint_read(stored, &fingerprint))
        return false;
    uint64_t bits = fingerprint_filter_bits(fingerprint.tag);
    if (table->has_whole_bin[digest >> BIN_SHIFT] &&
        (table->unseen[fingerprint.tag >> 32 & table->unseen_mask] & bits) != bits)
        return true;
    const _Atomic uint64_t *slot = fingerprint_table_find(table, fingerprint);
    return slot && atomic_load_explicit(slot, memory_order_relaxed) & SLOT_SEEN;
}

/* Where one thread puts the items of a snapshot.
 *
 * Items go into bins by the first byte of their digest, so sorting is later done a
 * bin at a time, within a core's cache, and bins are compared side by side. When the
 * bin set's memory is full, all bins are written to disk as one run.
 *
 * An item that has a scope goes by that in place of its digest, so that bins stay in order of position. */
#pragma once

#include "base/hints.h"
#include "codec/pushdown.h"
#include "diff/entry.h"
#include "diff/spool.h"
#include "json/value.h"

enum {
    BIN_COUNT = 256,
    BIN_SHIFT = 56,
    ITEM_MAX_EXTRA_BYTES = 2000,
    ITEM_MAX_CARRIED_BYTES = 4000, /* a longer row is worth a read of its own */
    ITEM_MAX_BYTES = 13 * 1024,
};

_Static_assert(32 + LIMIT_KEY_BYTES + DIGEST_MAX_BYTES + FINGERPRINT_MAX_BYTES + WINDOW_MAX_BYTES +
                       ITEM_MAX_CARRIED_BYTES <=
                   ITEM_MAX_BYTES,
               "an item fits");

/* The positions that fall into these bins. */
static inline struct position_range range_of_bins(uint64_t scope, size_t first, size_t last)
{
    return range_in_scope(scope, (uint64_t)first << BIN_SHIFT, ((uint64_t)(last + 1) << BIN_SHIFT) - 1);
}

enum item_kind {
    ITEM_ROW,         /* `extra` is the row's hash, or empty if the row was only skimmed */
    ITEM_SKIPPED_KEY, /* the key of a bad row, which keeps its state */
    ITEM_BAD_ROW,     /* for the dead letters; `extra` is its place, a NUL, and the cause */
    ITEM_SCOPE, /* says that the snapshot covers a scope, and comes before its rows; `extra` is its name */
};

struct item {
    uint64_t digest;       /* or its scope, if it has one */
    uint64_t address : 48; /* of the row's raw bytes in the raw input */
    uint64_t fingerprint_bytes : 8;
    uint64_t window_bytes : 8;
    uint32_t span_bytes;
    uint16_t key_bytes;
    uint16_t extra_and_kind;
    char data[]; /* the key, the extra, the fingerprint, the window value, the digest if it has a scope, and
                    the row's raw bytes if it carries them */
};

/* The parts of `extra_and_kind`. */
enum { ITEM_KIND_MASK = 3, ITEM_CARRIES = 4, ITEM_HAS_SCOPE = 8, ITEM_EXTRA_SHIFT = 4 };

/* Where a row's raw bytes are, and what its entry will hold beside its hash. */
struct row_ref {
    uint64_t address;
    struct bytes span; /* with NULL data, they are only in the raw input */
    struct bytes fingerprint, window;
};

static inline enum item_kind item_kind(const struct item *item)
{
    return (enum item_kind)(item->extra_and_kind & ITEM_KIND_MASK);
}

static inline struct bytes item_extra(const struct item *item)
{
    return (struct bytes){item->data + item->key_bytes, item->extra_and_kind >> ITEM_EXTRA_SHIFT};
}

static inline struct bytes item_fingerprint(const struct item *item)
{
    struct bytes extra = item_extra(item);
    return (struct bytes){extra.data + extra.size, item->fingerprint_bytes};
}

static inline struct bytes item_window(const struct item *item)
{
    return (struct bytes){item_fingerprint(item).data + item->fingerprint_bytes, item->window_bytes};
}

static inline struct position item_position(const struct item *item)
{
    struct bytes key = {item->data, item->key_bytes};
    if (RARELY(item->extra_and_kind & ITEM_HAS_SCOPE))
        return (struct position){item->digest, bytes_get_be64(item_window(item).data + item->window_bytes),
                                 key};
    return (struct position){SCOPE_NONE, item->digest, key};
}

_Static_assert(ITEM_HAS_SCOPE == sizeof(uint64_t), "the flag is also the size that it adds");

/* No bytes if it does not carry its row. */
static inline struct bytes item_carried(const struct item *item)
{
    return (struct bytes){item_window(item).data + item->window_bytes +
                              (item->extra_and_kind & ITEM_HAS_SCOPE),
                          item->extra_and_kind & ITEM_CARRIES ? item->span_bytes : 0};
}

static inline size_t item_size_for(size_t data_bytes)
{
    return (sizeof(struct item) + data_bytes + 7) & ~(size_t)7;
}

static inline size_t item_size(const struct item *item)
{
    return item_size_for((size_t)(item_carried(item).data - item->data) + item_carried(item).size);
}

struct bin {
    char *free, *end; /* of its newest page */
    struct page *newest;
    uint64_t count; /* on disk too */
};

struct page {
    struct page *older;
    size_t size; /* set once it is not the newest */
    char items[];
};

struct bin_set {
    struct bin bins[BIN_COUNT];
    char *memory;
    size_t memory_bytes, used_bytes;
    struct spool disk;
    uint64_t (*runs)[BIN_COUNT + 1]; /* where each bin starts on disk */
    size_t run_count, run_capacity;
};

void bin_set_init(struct bin_set *bin_set, const char *dir, size_t memory_bytes);
void bin_set_free(struct bin_set *bin_set);

bool bin_set_add_page(struct bin_set *bin_set, struct bin *bin, struct error *err);

/* Starts to fetch the memory that an item with this digest will go to. */
static inline void bin_set_expect(const struct bin_set *bin_set, uint64_t digest)
{
    uintptr_t free = (uintptr_t)bin_set->bins[digest >> BIN_SHIFT].free;
    __builtin_prefetch((const void *)(free + 64), 1);  // NOLINT(performance-no-int-to-ptr)
    __builtin_prefetch((const void *)(free + 128), 1); // NOLINT(performance-no-int-to-ptr)
}

/* Inline, or its arguments would go through memory for each row. */
INLINE bool bin_set_add(struct bin_set *bin_set, enum item_kind kind, struct position at, struct bytes extra,
                        struct row_ref row, struct error *err)
{
    const uint64_t order = at.scope ? at.scope : at.digest;
    const unsigned has_scope = at.scope ? ITEM_HAS_SCOPE : 0;
    struct bin *bin = &bin_set->bins[order >> BIN_SHIFT];
    size_t size = item_size_for(has_scope + at.key.size + extra.size + row.fingerprint.size +
                                row.window.size + (row.span.data ? row.span.size : 0));
    if (size > (size_t)(bin->end - bin->free) && !bin_set_add_page(bin_set, bin, err))
        return false;
    struct item *item = (struct item *)bin->free;
    bin->free += size;
    bin->count++;
    memset(bin->free - 8, 0, 8); /* the padding */
    /* In one assignment, or the bit fields would first be read from memory that is not in the cache. */
    *item =
        (struct item){.digest = order,
                      .address = row.address & ((1ULL << 48) - 1),
                      .fingerprint_bytes = (uint8_t)row.fingerprint.size,
                      .window_bytes = (uint8_t)row.window.size,
                      .span_bytes = (uint32_t)row.span.size,
                      .key_bytes = (uint16_t)at.key.size,
                      .extra_and_kind = (uint16_t)(extra.size << ITEM_EXTRA_SHIFT |
                                                   (row.span.data ? ITEM_CARRIES : 0) | has_scope | kind)};
    char *end = bytes_put_short(bytes_put_short(item->data, at.key), extra);
    end = bytes_put_short(bytes_put_short(end, row.fingerprint), row.window);
    if (has_scope)
        bytes_put_be64(end, at.digest);
    if (row.span.data)
        memcpy(end + has_scope, row.span.data, row.span.size);
    return true;
}

/* Writes everything to disk and gives the memory back. */
bool bin_set_park(struct bin_set *bin_set, struct error *err);

static inline struct bytes page_items(const struct bin *bin, const struct page *page)
{
    return (struct bytes){page->items, page == bin->newest ? (size_t)(bin->free - page->items) : page->size};
}

/* Where one thread puts the items of a snapshot.
 *
 * Items go into bins by the first byte of their digest, so sorting is later done a
 * bin at a time, within a core's cache, and bins are compared side by side. When the
 * shelf's memory is full, all bins are written to disk as one run. */
#pragma once

#include "diff/entry.h"
#include "diff/spool.h"

enum { BIN_COUNT = 256, BIN_SHIFT = 56, ITEM_MAX_EXTRA_BYTES = 2000, ITEM_MAX_BYTES = 12 * 1024 };

enum item_kind {
    ITEM_ROW,         /* `extra` is the row's hash */
    ITEM_SKIPPED_KEY, /* the key of a bad row, which keeps its state */
    ITEM_BAD_ROW,     /* for the dead letters; `extra` is its place, a NUL, and the cause */
};

struct item {
    uint64_t digest;
    uint64_t address; /* of the row's raw bytes in the archive */
    uint32_t span_bytes;
    uint16_t key_bytes;
    uint16_t extra_and_kind;
    char data[]; /* the key, then the extra */
};

static inline enum item_kind item_kind(const struct item *item)
{
    return (enum item_kind)(item->extra_and_kind & 3);
}

static inline struct position item_position(const struct item *item)
{
    return (struct position){item->digest, {item->data, item->key_bytes}};
}

static inline struct bytes item_extra(const struct item *item)
{
    return (struct bytes){item->data + item->key_bytes, item->extra_and_kind >> 2};
}

static inline size_t item_size_for(size_t data_bytes)
{
    return (sizeof(struct item) + data_bytes + 7) & ~(size_t)7;
}

static inline size_t item_size(const struct item *item)
{
    return item_size_for(item->key_bytes + item_extra(item).size);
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

struct shelf {
    struct bin bins[BIN_COUNT];
    char *memory;
    size_t memory_bytes, used_bytes;
    struct spool disk;
    uint64_t (*runs)[BIN_COUNT + 1]; /* where each bin starts on disk */
    size_t run_count, run_capacity;
};

void shelf_init(struct shelf *shelf, const char *dir, size_t memory_bytes);
void shelf_free(struct shelf *shelf);

bool shelf_add_page(struct shelf *shelf, struct bin *bin, struct error *err);

/* Keys and hashes mostly take 8 to 32 bytes, which two copies that overlap cover with no call. */
static inline char *put_short(char *to, struct bytes from)
{
    if (from.size >= 16 && from.size <= 32) {
        memcpy(to, from.data, 16);
        memcpy(to + from.size - 16, from.data + from.size - 16, 16);
    } else if (from.size >= 8 && from.size < 16) {
        memcpy(to, from.data, 8);
        memcpy(to + from.size - 8, from.data + from.size - 8, 8);
    } else if (from.size) {
        memcpy(to, from.data, from.size);
    }
    return to + from.size;
}

/* Inline, or its arguments would go through memory for each row. */
static inline __attribute__((always_inline)) bool shelf_add(struct shelf *shelf, enum item_kind kind,
                                                            struct position at, struct bytes extra,
                                                            uint64_t address, size_t span_bytes,
                                                            struct error *err)
{
    struct bin *bin = &shelf->bins[at.digest >> BIN_SHIFT];
    size_t size = item_size_for(at.key.size + extra.size);
    if (size > (size_t)(bin->end - bin->free) && !shelf_add_page(shelf, bin, err))
        return false;
    struct item *item = (struct item *)bin->free;
    bin->free += size;
    bin->count++;
    __builtin_prefetch(bin->free + 64, 1);
    memset(bin->free - 8, 0, 8); /* the padding */
    item->digest = at.digest;
    item->address = address;
    item->span_bytes = (uint32_t)span_bytes;
    item->key_bytes = (uint16_t)at.key.size;
    item->extra_and_kind = (uint16_t)(extra.size << 2 | kind);
    put_short(put_short(item->data, at.key), extra);
    return true;
}

/* Writes everything to disk and gives the memory back. */
bool shelf_park(struct shelf *shelf, struct error *err);

static inline struct bytes page_items(const struct bin *bin, const struct page *page)
{
    return (struct bytes){page->items, page == bin->newest ? (size_t)(bin->free - page->items) : page->size};
}

/* A collected snapshot as the old side of a comparison. Ranges must start and end with bins. */
#include <stdlib.h>

#include "base/memory.h"
#include "diff/dedup.h"

struct snapshot_cursor {
    struct cursor cursor;
    struct dedup dedup;
    const struct item *item;
    struct entry entry;
    struct buffer row;
    bool is_unordered;
    bool is_fetched; /* the fetcher has the item's row */
};

static bool seek(struct cursor *cursor, struct position_range range, struct error *err)
{
    (void)err;
    sorter_seek(((struct snapshot_cursor *)cursor)->dedup.sorter, (uint64_t)range.low >> BIN_SHIFT,
                (uint64_t)range.high >> BIN_SHIFT);
    return true;
}

static bool is_large(const struct snapshot_cursor *self, size_t bytes)
{
    return bytes > self->dedup.fetcher.collector->large_row_bytes;
}

static bool next(struct cursor *cursor, const struct entry **entry, struct error *err)
{
    struct snapshot_cursor *self = (struct snapshot_cursor *)cursor;
    if (is_large(self, self->row.size))
        buffer_free(&self->row);
    do {
        bool repeats;
        if (!(self->is_unordered ? sorter_next(self->dedup.sorter, &self->item, &repeats, err)
                                 : dedup_next(&self->dedup, &self->item, err)))
            return false;
    } while (self->item && item_kind(self->item) != ITEM_ROW);
    self->is_fetched = false;
    *entry = self->item ? &self->entry : NULL;
    if (self->item) {
        self->entry.at = item_position(self->item);
        self->entry.hash = item_extra(self->item);
        self->entry.fingerprint = item_fingerprint(self->item);
        cursor->unloaded_bytes = self->item->span_bytes;
    }
    return true;
}

static bool load_hash(struct cursor *cursor, struct error *err)
{
    struct snapshot_cursor *self = (struct snapshot_cursor *)cursor;
    self->is_fetched = fetch_row(&self->dedup.fetcher, self->item, err);
    self->entry.hash = (struct bytes){self->dedup.fetcher.item_hash, KEYED_HASH_BYTES};
    return self->is_fetched;
}

static bool load_row(struct cursor *cursor, struct bytes *row, struct error *err)
{
    struct snapshot_cursor *self = (struct snapshot_cursor *)cursor;
    if (!self->is_fetched && !fetch_row(&self->dedup.fetcher, self->item, err))
        return false;
    self->entry.hash = self->dedup.fetcher.hash;
    fetcher_write_row(&self->dedup.fetcher, self->item, &self->row);
    *row = buffer_bytes(&self->row);
    if (is_large(self, self->item->span_bytes))
        fetcher_release(&self->dedup.fetcher);
    return true;
}

static void close_cursor(struct cursor *cursor)
{
    struct snapshot_cursor *self = (struct snapshot_cursor *)cursor;
    dedup_free(&self->dedup);
    buffer_free(&self->row);
    free(self);
}

bool collector_open_cursor(struct reference *reference, struct cursor **out, struct error *err)
{
    struct snapshot_cursor *self = memory_new(1, sizeof *self);
    (void)err;
    self->cursor = (struct cursor){
        .seek = seek, .next = next, .load_hash = load_hash, .load_row = load_row, .close = close_cursor};
    dedup_init(&self->dedup, (struct collector *)reference);
    *out = &self->cursor;
    return true;
}

bool collector_open_unordered_cursor(struct reference *reference, struct cursor **out, struct error *err)
{
    collector_open_cursor(reference, out, err);
    struct snapshot_cursor *self = (struct snapshot_cursor *)*out;
    self->is_unordered = true;
    sorter_skip_sorting(self->dedup.sorter);
    return true;
}

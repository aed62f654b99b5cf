/* Buffers a few rows, to hash them together before they go to their bins: that lets SHA-256 run in lanes,
 * and keeps any hash from reading bytes that the processor is still writing. */
#pragma once

#include "codec/source.h"
#include "diff/bin_set.h"
#include "diff/change_sampler.h"
#include "diff/pipeline.h"
#include "row/row_encoder.h"
#include "row/window.h"

enum { HASH_BATCH_ROWS = 32, HASH_BATCH_BYTES = 128 * 1024, ORIGIN_KEY_BYTES = 1 + sizeof(uint64_t) };

struct hash_batch_row {
    struct row_ref where;
    char fingerprint[FINGERPRINT_MAX_BYTES]; /* `where` points to it */
    size_t end;                              /* in `text` */
    uint32_t key_bytes, encoded_bytes;
    bool is_wanted;
    uint64_t scope;
    char window[WINDOW_VALUE_MAX_BYTES]; /* `where` points to it */
    struct origin origin;                /* only of a row with no key */
};

/* Zero it and set the first two. The caller frees `text`. */
struct hash_batch {
    struct bin_set *bin_set;
    const struct pipeline *pipeline;
    struct change_sampler sampler;
    bool carries_all; /* whatever the sampler says */
    uint64_t digest;  /* of all the rows that have passed, whatever their order */
    uint64_t carried; /* how many of them are in their items */

    struct buffer text;
    struct hash_batch_row rows[HASH_BATCH_ROWS];
    size_t count;
};

/* Rows with no key are ordered by where they stand in their topic, which is the same on every
 * reading. In files that is all zero, and their addresses decide. */
struct position origin_position(const struct origin *origin, enum item_kind kind, char key[ORIGIN_KEY_BYTES]);

/* Writes the hashes that items hold, end to end, and returns the size of one. */
size_t item_hashes(const struct pipeline *pipeline, const struct bytes *encoded, size_t count, char *hashes);

/* Where the next row's key and encoding go, over those of any row that was not added. */
static inline struct buffer *hash_batch_next(struct hash_batch *hash_batch)
{
    hash_batch->text.size = hash_batch->count ? hash_batch->rows[hash_batch->count - 1].end : 0;
    return &hash_batch->text;
}

/* Hashes the rows, and adds the wanted ones to the bins. Call it before their batch's buffer is reused. */
bool hash_batch_flush(struct hash_batch *hash_batch, struct error *err);

/* Adds the decoder's last row. One that is not wanted counts only towards `digest`. */
static inline bool hash_batch_add(struct hash_batch *hash_batch, const struct encoded_row *encoded,
                                  const struct decoder *decoder, struct bytes fingerprint, uint64_t address,
                                  uint64_t scope, bool is_wanted, struct error *err)
{
    struct hash_batch_row *row = &hash_batch->rows[hash_batch->count++];
    row->where = (struct row_ref){
        .address = address, .span = decoder->span, .fingerprint = {row->fingerprint, fingerprint.size}};
    bytes_put_short(row->fingerprint, fingerprint);
    row->end = hash_batch->text.size;
    row->key_bytes = (uint32_t)encoded->key.size;
    row->encoded_bytes = (uint32_t)encoded->encoded.size;
    row->is_wanted = is_wanted;
    row->scope = scope;
    if (RARELY(encoded->window.size))
        row->where.window = (struct bytes){memcpy(row->window, encoded->window.data, encoded->window.size),
                                           encoded->window.size};
    if (!encoded->key.size)
        row->origin = decoder->origin;
    return (hash_batch->count < HASH_BATCH_ROWS && hash_batch->text.size < HASH_BATCH_BYTES) ||
           hash_batch_flush(hash_batch, err);
}

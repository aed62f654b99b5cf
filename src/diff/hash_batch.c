#include "diff/hash_batch.h"

#include "base/hints.h"

struct position origin_position(const struct origin *origin, enum item_kind kind, char key[ORIGIN_KEY_BYTES])
{
    key[0] = (char)kind;
    bytes_put_be64(key + 1, origin->index);
    return (struct position){
        SCOPE_NONE, (uint64_t)origin->partition << 46 | (uint64_t)origin->offset, {key, ORIGIN_KEY_BYTES}};
}

size_t item_hashes(const struct pipeline *pipeline, const struct bytes *encoded, size_t count, char *hashes)
{
    if (!pipeline->hash_key) {
        digest_run_many(pipeline->rules.hash, encoded, count, hashes);
        return digest_size(pipeline->rules.hash);
    }
    for (size_t i = 0; i < count; i++) {
        uint128 hash = keyed_hash(pipeline->hash_key, encoded[i]);
        memcpy(hashes + i * KEYED_HASH_BYTES, &hash, KEYED_HASH_BYTES);
    }
    return KEYED_HASH_BYTES;
}

INLINE_CALLEES bool hash_batch_flush(struct hash_batch *hash_batch, struct error *err)
{
    const size_t count = hash_batch->count;
    struct bytes encoded[HASH_BATCH_ROWS];
    struct position positions[HASH_BATCH_ROWS];
    char orders[HASH_BATCH_ROWS][ORIGIN_KEY_BYTES], hashes[HASH_BATCH_ROWS * DIGEST_MAX_BYTES];
    if (!count)
        return true;
    hash_batch->count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct hash_batch_row *row = &hash_batch->rows[i];
        encoded[i] =
            (struct bytes){hash_batch->text.data + row->end - row->encoded_bytes, row->encoded_bytes};
        positions[i] =
            row->key_bytes
                ? position_in(row->scope, (struct bytes){encoded[i].data - row->key_bytes, row->key_bytes})
                : origin_position(&row->origin, ITEM_ROW, orders[i]);
        bin_set_expect(hash_batch->bin_set, positions[i].digest);
    }
    const size_t hash_bytes = item_hashes(hash_batch->pipeline, encoded, count, hashes);
    const bool is_masked = rules_have_masks(&hash_batch->pipeline->rules);
    bool carries =
        hash_batch->carries_all ||
        (hash_batch->rows[0].is_wanted &&
         change_sampler_expects_many(&hash_batch->sampler, positions[0], (struct bytes){hashes, hash_bytes}));
    for (size_t i = 0; i < count; i++) {
        const struct hash_batch_row *row = &hash_batch->rows[i];
        struct bytes hash = {hashes + i * hash_bytes, hash_bytes};
        hash_batch->digest += row_digest(positions[i].digest, hash);
        if (!row->is_wanted)
            continue;
        struct row_ref where = row->where;
        if (is_masked) /* a fingerprint would let a guess of the clear value be checked */
            where.fingerprint.size = 0;
        if (carries && where.span.size <= ITEM_MAX_CARRIED_BYTES)
            hash_batch->carried++;
        else
            where.span.data = NULL;
        if (!bin_set_add(hash_batch->bin_set, ITEM_ROW, positions[i], hash, where, err))
            return false;
    }
    return true;
}

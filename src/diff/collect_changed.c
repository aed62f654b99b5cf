/* The hot loop of an ordinary snapshot: finds a batch's rows without decoding them, and decodes only those
 * whose fingerprints the state does not have. */
#include "diff/collect_internal.h"

#include "base/hints.h"

/* Rows whose slots in the table are fetched together. */
enum { GROUP_ROWS = 32 };

/* After a batch of this many rows with no known fingerprint, so many batches are decoded without looking. */
enum { FRUITLESS_ROWS = 512, UNPROBED_BATCHES = 7 };

struct group {
    struct raw_row rows[GROUP_ROWS];
    struct fingerprint fingerprints[GROUP_ROWS];
    size_t count;
};

OUT_OF_LINE static void switch_tweak(struct collect_thread *thread, const struct shape *shape)
{
    struct tweak_cache *cache = &thread->tweaks;
    struct tweak wanted = {thread->batch.codec, shape ? shape->id : 0, 0};
    struct tweak *kept = &cache->kept[wanted.shape_id % TWEAKS_KEPT];
    if (kept->codec != wanted.codec || kept->shape_id != wanted.shape_id) {
        *kept = wanted;
        kept->value = fingerprint_tweak(thread->collector->unchanged.key, wanted.codec, shape);
    }
    cache->current = kept->value;
}

static void take_fingerprints(struct collect_thread *thread, struct group *group)
{
    const struct unchanged *unchanged = &thread->collector->unchanged;
    uint64_t sum = 0;
    for (size_t i = 0; i < group->count; i++) {
        const struct raw_row *row = &group->rows[i];
        if (!i || RARELY(row->shape != row[-1].shape))
            switch_tweak(thread, row->shape);
        group->fingerprints[i] = fingerprint_of(unchanged->key, thread->tweaks.current, row->content);
        sum += group->fingerprints[i].tag;
        if (unchanged->table.slots && !thread->unprobed_batches)
            fingerprint_table_prefetch(&unchanged->table, group->fingerprints[i]);
    }
    thread->stats.fingerprint_sum += sum;
}

/* Rows that were skipped still count towards their header or schema. */
static void count_skipped(struct collect_thread *thread, const struct raw_row *row, size_t count,
                          uint64_t address)
{
    thread->stats.rows += count;
    thread->stats.skipped += count;
    if (count && row->shape)
        row_encoder_count(thread->encoder, row->shape,
                          address + (uint64_t)(row->span.data - thread->batch.data.data), count);
}

/* Gives the rows that it can an item with no hash, and leaves the others in the group. */
static bool skim_group(struct collect_thread *thread, struct decoder *decoder, size_t key_cells,
                       struct group *group, uint64_t address, struct error *err)
{
    struct buffer *key = &thread->scratch;
    size_t left = 0;
    for (size_t i = 0; i < group->count; i++) {
        const struct bytes span = group->rows[i].span;
        char fingerprint[FINGERPRINT_BYTES];
        struct row row;
        key->size = 0;
        if (span.size > ITEM_MAX_CARRIED_BYTES || !decoder->skim(decoder, span, key_cells, &row) ||
            !row_encoder_encode_key(thread->encoder, &row, key)) {
            group->rows[left] = group->rows[i];
            group->fingerprints[left++] = group->fingerprints[i];
            continue;
        }
        fingerprint_write(group->fingerprints[i], fingerprint);
        struct position at = position_of(buffer_bytes(key));
        struct row_ref where = {.address = address + (uint64_t)(span.data - thread->batch.data.data),
                                .span.size = span.size,
                                .fingerprint = {fingerprint, sizeof fingerprint}};
        if (!bin_set_add(&thread->bin_set, ITEM_ROW, at, (struct bytes){0}, where, err))
            return false;
        bin_set_expect(&thread->bin_set, at.digest);
    }
    thread->stats.rows += group->count - left;
    thread->stats.skimmed += group->count - left;
    group->count = left;
    return true;
}

static bool collect_group(struct collect_thread *thread, struct decoder *decoder, const struct group *group,
                          uint64_t address, uint64_t *at, struct error *err)
{
    struct unchanged *unchanged = &thread->collector->unchanged;
    const struct raw_row *rows = group->rows;
    const uint64_t start = address + (uint64_t)(rows[0].span.data - thread->batch.data.data);
    const bool has_all_traits = start >= unchanged->missing.shown_by;
    const bool may_skip = unchanged->table.slots && !thread->unprobed_batches && has_all_traits;
    size_t first_skipped = 0;
    for (size_t i = 0; i < group->count; i++) {
        bool skips = may_skip && !thread->follows_bad_row && rows[i].content.data &&
                     fingerprint_table_see(&unchanged->table, group->fingerprints[i]);
        if (skips && rows[i].shape == rows[first_skipped].shape)
            continue;
        count_skipped(thread, &rows[first_skipped], i - first_skipped, address);
        first_skipped = i + !skips;
        if (skips)
            continue;
        char fingerprint[FINGERPRINT_BYTES];
        fingerprint_write(group->fingerprints[i], fingerprint);
        decoder->start(decoder, rows[i].span, rows[i].first);
        if (!collect_rows(thread, decoder, &rows[i], (struct bytes){fingerprint, sizeof fingerprint}, address,
                          at, err))
            return false;
    }
    count_skipped(thread, &rows[first_skipped], group->count - first_skipped, address);
    if (unchanged->basis && !has_all_traits) {
        struct bytes last = rows[group->count - 1].span;
        missing_traits_update(&unchanged->missing, &thread->inference,
                              address + (uint64_t)(last.data + last.size - thread->batch.data.data));
    }
    return true;
}

INLINE_CALLEES static size_t next_group(struct collect_thread *thread, struct decoder *decoder,
                                        struct bytes *rest, uint64_t *first, struct group *group)
{
    group->count = decoder->split(decoder, rest, first, group->rows, GROUP_ROWS);
    take_fingerprints(thread, group);
    return group->count;
}

bool collect_changed_rows(struct collect_thread *thread, struct decoder *decoder, uint64_t address,
                          uint64_t *at, struct error *err)
{
    struct bytes rest = buffer_bytes(&thread->batch.data);
    uint64_t first = thread->batch.first;
    const uint64_t rows = thread->stats.rows, skipped = thread->stats.skipped;
    const size_t key_cells = thread->collector->skims && decoder->skim
                                 ? row_encoder_key_cells(thread->encoder, thread->batch.codec->shape, address)
                                 : 0;
    struct group group;
    while (next_group(thread, decoder, &rest, &first, &group)) {
        /* Where most rows are skipped, the others have nearly all changed, and the join will need them. */
        thread->hash_batch.carries_all = thread->stats.skipped > thread->stats.rows / 2;
        if (key_cells && !skim_group(thread, decoder, key_cells, &group, address, err))
            return false;
        if (!group.count || collect_group(thread, decoder, &group, address, at, err))
            continue;
        if (thread->lacked_key) {
            decoder->start(decoder, buffer_bytes(&thread->batch.data), thread->batch.first);
            collect_infer_remaining_rows(thread, decoder, *at);
        }
        return false;
    }
    if (thread->unprobed_batches)
        thread->unprobed_batches--;
    else if (address >= thread->collector->unchanged.missing.shown_by && thread->stats.skipped == skipped &&
             thread->stats.rows - rows >= FRUITLESS_ROWS)
        thread->unprobed_batches = UNPROBED_BATCHES;

    /* Whatever could not be split is for the decoder to explain. */
    decoder->start(decoder, rest, first);
    return collect_rows(thread, decoder, NULL, (struct bytes){0}, address, at, err);
}

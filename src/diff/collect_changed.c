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

/* One thread's work on one batch. */
struct batch_reading {
    struct collect_thread *thread;
    struct decoder *decoder;
    uint64_t address; /* of the batch */
    uint64_t *at;     /* of the row that it fails on */
    size_t key_cells; /* 0 unless rows are skimmed */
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

static void compute_fingerprints(struct collect_thread *thread, struct group *group)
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

static uint64_t address_of(const struct batch_reading *reading, const char *byte)
{
    return reading->address + (uint64_t)(byte - reading->thread->batch.data.data);
}

static bool decode_rows(const struct batch_reading *reading, const struct group *group, size_t first,
                        size_t count, struct error *err)
{
    const struct raw_row *rows = group->rows + first;
    const struct bytes last = rows[count - 1].span;
    reading->decoder->start(
        reading->decoder, (struct bytes){rows->span.data, (size_t)(last.data + last.size - rows->span.data)},
        rows->first);
    return collect_rows(reading->thread, reading->decoder,
                        (struct fingerprinted_rows){rows, group->fingerprints + first, count},
                        reading->address, reading->at, err);
}

/* Rows that were skipped still count towards their header or schema. */
static void count_skipped(const struct batch_reading *reading, const struct raw_row *row, size_t count)
{
    struct collect_thread *thread = reading->thread;
    thread->stats.rows += count;
    thread->stats.skipped += count;
    if (count && row->shape)
        row_encoder_count(thread->encoder, row->shape, address_of(reading, row->span.data), count);
}

static bool skip_known_rows(const struct batch_reading *reading, const struct group *group, struct error *err)
{
    const struct collect_thread *thread = reading->thread;
    struct fingerprint_table *table = &thread->collector->unchanged.table;
    const struct raw_row *rows = group->rows;
    size_t first_skipped = 0;
    for (size_t i = 0; i < group->count; i++) {
        bool skips = !thread->follows_bad_row && rows[i].content.data &&
                     fingerprint_table_see(table, group->fingerprints[i]);
        if (skips && rows[i].shape == rows[first_skipped].shape)
            continue;
        count_skipped(reading, &rows[first_skipped], i - first_skipped);
        first_skipped = i + !skips;
        if (!skips && !decode_rows(reading, group, i, 1, err))
            return false;
    }
    count_skipped(reading, &rows[first_skipped], group->count - first_skipped);
    return !RARELY(fingerprint_table_wants_rest(table, thread->stats.skipped)) ||
           fingerprint_table_load_rest(table, err);
}

/* Gives each row that it can an item with no hash. */
static bool skim_rows(const struct batch_reading *reading, const struct group *group, struct error *err)
{
    struct collect_thread *thread = reading->thread;
    struct buffer *key = &thread->scratch;
    for (size_t i = 0; i < group->count; i++) {
        const struct bytes span = group->rows[i].span;
        char fingerprint[FINGERPRINT_BYTES];
        struct row row;
        key->size = 0;
        if (span.size > ITEM_MAX_CARRIED_BYTES ||
            !reading->decoder->skim(reading->decoder, span, reading->key_cells, &row) ||
            !row_encoder_encode_key(thread->encoder, &row, key)) {
            if (!decode_rows(reading, group, i, 1, err))
                return false;
            continue;
        }
        fingerprint_write(group->fingerprints[i], fingerprint);
        struct position at = position_of(buffer_bytes(key));
        struct row_ref where = {.address = address_of(reading, span.data),
                                .span.size = span.size,
                                .fingerprint = {fingerprint, sizeof fingerprint}};
        if (!bin_set_add(&thread->bin_set, ITEM_ROW, at, (struct bytes){0}, where, err))
            return false;
        bin_set_expect(&thread->bin_set, at.digest);
        thread->stats.rows++;
        thread->stats.skimmed++;
    }
    return true;
}

static bool collect_group(const struct batch_reading *reading, const struct group *group, struct error *err)
{
    struct collect_thread *thread = reading->thread;
    struct unchanged *unchanged = &thread->collector->unchanged;
    const bool has_all_traits = address_of(reading, group->rows->span.data) >= unchanged->missing.shown_by;
    if (reading->key_cells)
        return skim_rows(reading, group, err);
    if (unchanged->table.slots && !thread->unprobed_batches && has_all_traits)
        return skip_known_rows(reading, group, err);
    if (!decode_rows(reading, group, 0, group->count, err))
        return false;
    if (unchanged->basis && !has_all_traits) {
        struct bytes last = group->rows[group->count - 1].span;
        missing_traits_update(&unchanged->missing, &thread->inference,
                              address_of(reading, last.data + last.size));
    }
    return true;
}

INLINE_CALLEES static size_t next_group(struct collect_thread *thread, struct decoder *decoder,
                                        struct bytes *rest, uint64_t *first, struct group *group)
{
    group->count = decoder->split(decoder, rest, first, group->rows, GROUP_ROWS);
    compute_fingerprints(thread, group);
    return group->count;
}

bool collect_changed_rows(struct collect_thread *thread, struct decoder *decoder, uint64_t address,
                          uint64_t *at, struct error *err)
{
    struct bytes rest = buffer_bytes(&thread->batch.data);
    uint64_t first = thread->batch.first;
    const uint64_t rows = thread->stats.rows, skipped = thread->stats.skipped;
    struct batch_reading reading = {thread, decoder, address, at, 0};
    if (thread->collector->skims && decoder->skim)
        reading.key_cells = row_encoder_key_cells(thread->encoder, thread->batch.codec->shape, address);
    struct group group;
    while (next_group(thread, decoder, &rest, &first, &group)) {
        /* Where most rows are skipped, the others have nearly all changed, and the join will need them. */
        thread->hash_batch.carries_all = thread->stats.skipped > thread->stats.rows / 2;
        if (collect_group(&reading, &group, err))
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
    return collect_rows(thread, decoder, (struct fingerprinted_rows){0}, address, at, err);
}

#include "diff/dedup.h"

#include "base/memory.h"
#include "base/stop.h"
#include "row/rank.h"

enum { QUOTED_KEY_BYTES = 200 };

void dedup_init(struct dedup *dedup, const struct collector *collector)
{
    size_t bin_sets = collector->thread_count + (collector->bin_sets[collector->thread_count] != NULL);
    *dedup = (struct dedup){
        .sorter = sorter_new(collector->bin_sets, bin_sets, collector->pipeline->workspace.dir,
                             collector_sort_bytes(collector)),
        .fetcher.collector = collector,
    };
}

void dedup_free(struct dedup *dedup)
{
    sorter_free(dedup->sorter);
    fetcher_release(&dedup->fetcher);
    buffer_free(&dedup->winner);
    buffer_free(&dedup->ranks);
}

static bool reject(struct dedup *dedup, const struct item *first, const struct item *second,
                   struct error *err)
{
    struct buffer here = {0}, there = {0};
    if (fetch_place(&dedup->fetcher, second, &here, err) &&
        fetch_place(&dedup->fetcher, first, &there, err)) {
        error_set(err, ERROR_INPUT, "%s: duplicate key %.*s, also at %s", buffer_string(&here),
                  BYTES_ARGS(text_clip(item_position(first).key, QUOTED_KEY_BYTES)), buffer_string(&there));
        const struct raw_input *input = &dedup->fetcher.collector->raw_input;
        bool in_two_files =
            raw_input_find(input, first->address)->codec != raw_input_find(input, second->address)->codec;
        error_put_hint(err,
                       "nothing was published; add a column to --key, or pass --duplicates first or last%s",
                       in_two_files ? "; files that are named together are read as one snapshot" : "");
    }
    buffer_free(&here);
    buffer_free(&there);
    return false;
}

/* `second` was read after `first`, which decides for files. */
static bool is_later(struct dedup *dedup, const struct item *first, const struct item *second, bool *later,
                     struct error *err)
{
    if (!fetch_raw(&dedup->fetcher, first, err))
        return false;
    struct origin a = dedup->fetcher.decoder->origin;
    if (!fetch_raw(&dedup->fetcher, second, err))
        return false;
    struct origin b = dedup->fetcher.decoder->origin;
    *later = a.timestamp_ms != b.timestamp_ms ? b.timestamp_ms > a.timestamp_ms
             : a.partition != b.partition     ? b.partition > a.partition
                                              : b.offset >= a.offset;
    return true;
}

static bool add_rank(struct dedup *dedup, const struct item *item, struct error *err)
{
    if (!fetch_row(&dedup->fetcher, item, err))
        return false;
    row_encoder_write_rank(dedup->fetcher.encoder, &dedup->ranks);
    return true;
}

/* Under max and min a null loses to any value, and of equal values the later row wins. */
static bool rival_wins(struct dedup *dedup, const struct item *winner, const struct item *rival, bool *wins,
                       struct error *err)
{
    enum duplicates policy = dedup->fetcher.collector->pipeline->policy.duplicates;
    if (policy == DUPLICATES_MAX || policy == DUPLICATES_MIN) {
        dedup->ranks.size = 0;
        buffer_reserve(&dedup->ranks, 0);
        if (!add_rank(dedup, winner, err))
            return false;
        size_t size = dedup->ranks.size;
        if (!add_rank(dedup, rival, err))
            return false;
        struct bytes old = {dedup->ranks.data, size}, new = bytes_from(buffer_bytes(&dedup->ranks), size);
        int order = !old.size || !new.size     ? (new.size > 0) - (old.size > 0)
                    : policy == DUPLICATES_MAX ? rank_compare(new, old)
                                               : rank_compare(old, new);
        *wins = order > 0;
        if (order)
            return true;
    }
    bool later = false, ok = is_later(dedup, winner, rival, &later, err);
    *wins = later == (policy != DUPLICATES_FIRST);
    return ok;
}

bool dedup_resolve(struct dedup *dedup, const struct item **item, struct error *err)
{
    enum duplicates policy = dedup->fetcher.collector->pipeline->policy.duplicates;
    bool has_copies =
        dedup->fetcher.collector->pipeline->rules.key_from_content; /* with items of their own */
    buffer_set(&dedup->winner, (struct bytes){(const char *)*item, item_size(*item)});
    for (bool repeats = true; repeats;) {
        const struct item *winner = (const struct item *)dedup->winner.data, *rival;
        if (!sorter_next(dedup->sorter, &rival, &repeats, err) || !stop_check(err))
            return false;
        bool wins = item_kind(winner) != ITEM_ROW;
        if (!wins && item_kind(rival) == ITEM_ROW && !has_copies) {
            fetcher_begin(&dedup->fetcher, MAX_OF(winner->span_bytes, rival->span_bytes));
            bool ok = policy == DUPLICATES_REJECT ? reject(dedup, winner, rival, err)
                                                  : rival_wins(dedup, winner, rival, &wins, err);
            fetcher_end(&dedup->fetcher);
            if (!ok)
                return false;
            dedup->duplicates++;
        }
        if (wins)
            buffer_set(&dedup->winner, (struct bytes){(const char *)rival, item_size(rival)});
    }
    *item = (const struct item *)dedup->winner.data;
    /* If the key is repeated next time too, a skipped row would make that snapshot be read twice. A skimmed
     * row keeps its fingerprint, since that shows whether its file has changed. */
    if ((*item)->fingerprint_bytes == FINGERPRINT_BYTES && item_extra(*item).size)
        memset((char *)item_fingerprint(*item).data, 0, FINGERPRINT_BYTES);
    return true;
}

bool dedup_check(const struct collector *collector, struct error *err)
{
    struct dedup dedup;
    const struct item *item;
    bool ok;
    dedup_init(&dedup, collector);
    sorter_seek(dedup.sorter, 0, BIN_COUNT - 1);
    do
        ok = dedup_next(&dedup, &item, err) && stop_check(err);
    while (ok && item);
    dedup_free(&dedup);
    return ok;
}

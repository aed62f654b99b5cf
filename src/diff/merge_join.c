#include "diff/merge_join.h"

#include <inttypes.h>

#include "base/hints.h"
#include "base/memory.h"
#include "base/stop.h"

enum { CHUNK_BYTES = 256 * 1024 };

void join_settings_take_reset(struct join_settings *settings, enum reset reset)
{
    const struct collector *collector = settings->collector;
    settings->reset = reset;
    settings->emit = reset == RESET_BASELINE ? 0 : collector->pipeline->policy.emit;
    settings->deletes_at_once =
        reset_replaces_state(reset) && (!collector->stats.lost_keys || settings->changes_key);
}

bool merge_join_refuse_state(struct state_checksum found, struct state_checksum expected, struct error *err)
{
    error_set(err, ERROR_DAMAGED,
              "the state is damaged: its %" PRIu64 " keys do not add up to the checksum of the %" PRIu64
              " that it should have",
              found.count, expected.count);
    return error_hint(err,
                      "nothing was published; put a backup in its place with `snapcdc state restore --yes`");
}

bool merge_join_open(struct merge_join *join, const struct join_settings *settings, struct error *err)
{
    struct reference *reference = settings->request->reference;
    *join = (struct merge_join){.settings = settings,
                                .renderer = settings->writer ? renderer_new(settings->writer) : NULL};
    join->remasker = remasker_new(&settings->collector->compiled, settings->request->meta->settings);
    const struct pipeline *pipeline = settings->collector->pipeline;
    if (pipeline->rules.keep == KEEP_ROWS)
        join->column_changes = column_changes_new(&pipeline->policy.tolerances);
    dedup_init(&join->dedup, settings->collector);
    return reference->open(reference, &join->cursor, err);
}

void merge_join_free_row(struct merge_join *join)
{
    buffer_free(&join->after);
    buffer_free(&join->diff);
    buffer_free(&join->scratch);
}

void merge_join_close(struct merge_join *join)
{
    if (join->cursor)
        join->cursor->close(join->cursor);
    dedup_free(&join->dedup);
    column_changes_free(join->column_changes);
    remasker_free(join->remasker);
    renderer_free(join->renderer);
    for (size_t i = 0; i < PHASE_COUNT; i++)
        buffer_free(&join->chunks[i]);
    merge_join_free_row(join);
    buffer_free(&join->hop_hash);
}

bool merge_join_add_item(struct merge_join *join, const struct plan_item *item, struct error *err)
{
    struct buffer *chunk = &join->chunks[item->phase];
    join->writes_key |= item->action != ACTION_NONE;
    join->totals.events += item->has_event;
    join->totals.event_ops |= (unsigned)item->has_event << item->event.op;
    if (item->entry.at.scope != SCOPE_NONE) {
        plan_item_checksum(item, &join->scope.change);
        if (item->phase == PHASE_DELETES && item->entry.absent_run)
            state_checksum_add(&join->scope.marked, &item->entry);
    }
    if (join->settings->withheld && item->phase != PHASE_SCOPE_RESULTS)
        return true;
    plan_pack(chunk, item);
    if (join->dedup.fetcher.has_large_row) {
        bool ok =
            stop_check(err) && plan_add_chunk(join->settings->plan, item->phase, join->range, chunk, err);
        buffer_free(chunk);
        return ok;
    }
    return chunk->size < CHUNK_BYTES ||
           (stop_check(err) && plan_add_chunk(join->settings->plan, item->phase, join->range, chunk, err));
}

static bool needs_refresh(const struct merge_join *join, const struct item *row, const struct entry *stored)
{
    return row->fingerprint_bytes &&
           (row->digest <= join->settings->last_refreshed_digest || !stored->fingerprint.size) &&
           !short_equal(item_fingerprint(row), stored->fingerprint);
}

/* An identical row makes no event, but its entry takes a new window value or fingerprint. */
static bool plan_identical(struct merge_join *join, const struct item *row, const struct entry *stored,
                           struct error *err)
{
    bool same_window = bytes_equal(item_window(row), stored->window);
    join->totals.counts.ops[OP_IDENTICAL]++;
    if (join->cursor->load_row || (same_window && !needs_refresh(join, row, stored)))
        return true;
    struct plan_item item = {.phase = PHASE_UPSERTS,
                             .entry = *stored,
                             .action = same_window ? ACTION_REFRESH : ACTION_PUT,
                             .replaces = true,
                             .old_checksum = same_window ? 0 : entry_checksum(stored),
                             .event = {.op = OP_IDENTICAL, .hash = stored->hash, .after = stored->row}};
    item.entry.window = item_window(row);
    item.entry.fingerprint = item_fingerprint(row);
    return merge_join_add_item(join, &item, err);
}

/* `item`, which may be NULL, has the stored entry's key. */
static bool count_unchanged(struct merge_join *join, const struct item *item, const struct entry *stored,
                            struct error *err)
{
    join->totals.counts.ops[OP_IDENTICAL]++;
    join->totals.unchanged++;
    join->totals.unchanged_digest += stored->hash.size ? row_digest(stored->at.digest, stored->hash) : 0;
    return !item || item_kind(item) != ITEM_ROW ||
           error_set(err, ERROR_INPUT, "a row that was left out has the key of another");
}

INLINE_CALLEES static inline bool next_stored(struct merge_join *join, const struct entry **stored,
                                              struct error *err)
{
    if (!join->cursor->next(join->cursor, stored, err))
        return false;
    if (*stored) {
        join->totals.stored.count++;
        join->totals.stored.checksum += join->cursor->load_row ? 0 : entry_checksum(*stored);
    }
    return true;
}

bool merge_join_delete_all(struct merge_join *join, struct position_range range, struct error *err)
{
    const struct join_settings *shared = join->settings;
    struct join_settings sweeping = *shared;
    const struct entry *stored = NULL;

    sweeping.deletes_at_once = true;
    sweeping.window_start.size = 0;
    join->settings = &sweeping;
    bool ok = join->cursor->seek(join->cursor, range, err);
    while (ok && (ok = next_stored(join, &stored, err)) && stored)
        ok = merge_join_key(join, NULL, stored, err);
    join->settings = shared;
    return ok;
}

/* Counts stored entries that come before the item, which may be NULL, while their rows were left out. */
static void pass_unchanged(struct merge_join *join, const struct item *item)
{
    const struct fingerprint_table *table = &join->settings->collector->unchanged.table;
    if (!table->size || !join->cursor->pass_seen)
        return;
    struct passed_entries passed =
        join->cursor->pass_seen(join->cursor, table, item ? item->digest : UINT64_MAX);
    join->totals.stored.count += passed.sum.count;
    join->totals.stored.checksum += passed.sum.checksum;
    join->totals.counts.ops[OP_IDENTICAL] += passed.sum.count;
    join->totals.unchanged += passed.sum.count;
    join->totals.unchanged_digest += passed.rows_digest;
}

static const struct item *if_in_scope(const struct item *item, uint64_t scope)
{
    return item && RARELY(scope) && item_position(item).scope != scope ? NULL : item;
}

static void count_in_scope(struct merge_join *join, const struct item *item)
{
    if (item_kind(item) != ITEM_ROW)
        return;
    join->totals.counts.rows++;
    join->scope.rows_digest += row_digest(item_position(item).digest, item_extra(item));
}

/* `item` has the stored entry's key, or is NULL. */
static bool join_stored(struct merge_join *join, const struct item *item, const struct entry *stored,
                        struct error *err)
{
    const struct join_settings *settings = join->settings;
    if (unchanged_has(&settings->collector->unchanged, stored))
        return count_unchanged(join, item, stored, err);
    if (RARELY(!stored->hash.size) && item) {
        if (bytes_equal(item_fingerprint(item), stored->fingerprint))
            return plan_identical(join, item, stored, err);
        if (!join->cursor->load_hash(join->cursor, err))
            return false;
    }
    bool passes = item && short_equal(item_extra(item), stored->hash) && settings->reset == RESET_NONE &&
                  !(settings->emit & 1U << OP_IDENTICAL) && !settings->request->resume && !join->remasker &&
                  !entry_awaits_resend(stored);
    return passes ? plan_identical(join, item, stored, err) : merge_join_key(join, item, stored, err);
}

bool merge_join_range(struct merge_join *join, struct position_range range, const struct item **next,
                      struct error *err)
{
    const uint64_t scope = (uint64_t)(range.low >> 64);
    const struct entry *stored = NULL;
    const struct item *item;

    bool ok = join->cursor->seek(join->cursor, range, err) && next_stored(join, &stored, err);
    while (ok && ((item = if_in_scope(*next, scope)) || stored)) {
        int order = !item ? 1 : !stored ? -1 : position_compare(item_position(item), stored->at);
        if (RARELY(scope) && order <= 0)
            count_in_scope(join, item);
        ok = (order < 0 ? merge_join_key(join, item, NULL, err)
                        : join_stored(join, order == 0 ? item : NULL, stored, err)) &&
             (order > 0 || dedup_next(&join->dedup, next, err));
        if (ok && order >= 0) {
            pass_unchanged(join, *next);
            ok = next_stored(join, &stored, err);
        }
    }
    return ok;
}

bool merge_join_end_range(struct merge_join *join, struct error *err)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (!plan_add_chunk(join->settings->plan, phase, join->range, &join->chunks[phase], err))
            return false;
    return true;
}

bool merge_join_bins(struct merge_join *join, size_t range, size_t first_bin, size_t last_bin,
                     struct error *err)
{
    const struct item *item = NULL;
    join->range = range;
    sorter_seek(join->dedup.sorter, first_bin, last_bin);
    return dedup_next(&join->dedup, &item, err) &&
           merge_join_range(join, range_of_bins(SCOPE_NONE, first_bin, last_bin), &item, err) &&
           merge_join_end_range(join, err);
}

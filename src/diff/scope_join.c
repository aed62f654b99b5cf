#include "diff/scope_join.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/stop.h"
#include "diff/scope_record.h"

/* The entries of the scopes from `first` to before `end`. */
static bool sweep(struct merge_join *join, uint64_t first, uint64_t end, struct error *err)
{
    return !join->settings->sweeps || first >= end ||
           merge_join_delete_all(
               join, (struct position_range){prefix_of(first, 0), prefix_of(end - 1, UINT64_MAX)}, err);
}

bool scope_join_sweep_rest(struct merge_join *join, uint64_t first, struct error *err)
{
    struct cursor *cursor = join->cursor;
    const struct entry *record;
    bool ok = sweep(join, first, SCOPE_RECORDS, err) &&
              cursor->seek(cursor, range_in_scope(SCOPE_RECORDS, 0, UINT64_MAX), err);

    while (ok && (ok = cursor->next(cursor, &record, err)) && record) {
        struct plan_item removal = {.phase = PHASE_SCOPE_RECORDS,
                                    .entry.at = record->at,
                                    .action = ACTION_REMOVE,
                                    .replaces = true,
                                    .old_checksum = entry_checksum(record)};
        join->totals.stored.checksum += removal.old_checksum;
        /* Once publishing has begun, the records are the plan's own. */
        ok = join->settings->request->is_interrupted || merge_join_add_item(join, &removal, err);
    }
    return ok;
}

static enum reset reset_of(const struct join_settings *settings, const struct scope_record *record)
{
    const struct scopes_meta *scopes = &settings->request->meta->scopes;
    if (record->seq == settings->seq)
        return record->reset;
    if (settings->reset != RESET_NONE || !record->seq)
        return settings->reset;
    if (record->seq < scopes->reset_seq)
        return scopes->reset;
    return scopes_meta_was_abandoned(scopes, record->seq) ? record->reset : RESET_NONE;
}

static struct join_settings settings_for(const struct join_settings *settings,
                                         const struct scope_record *record)
{
    struct join_settings own = *settings;
    if (settings->sweeps)
        return own;
    join_settings_take_reset(&own, reset_of(settings, record));
    own.previous_seq = record->seq == settings->seq ? record->previous_seq : record->seq;
    own.forgets_spared = own.reset > RESET_BASELINE &&
                         (settings->forgets_spared || settings->request->meta->scopes.forgets_spared);
    return own;
}

/* NULL if the scope's entries have had every mask. */
static struct remasker *remasker_for(const struct join_settings *settings, const struct scope_record *record)
{
    if (!rules_have_masks(&settings->collector->pipeline->rules) || !record->seq)
        return NULL;
    json_t *none = json_object(),
           *masks = scope_record_masks(record, &settings->request->meta->scopes, settings->seq);
    struct remasker *remasker = remasker_new(&settings->collector->compiled, masks ? masks : none);
    json_decref(none);
    return remasker;
}

static bool check_entries(const struct join_settings *settings, struct bytes name,
                          const struct scope_record *record, struct state_checksum found, struct error *err)
{
    if (settings->sweeps || record->seq == settings->seq ||
        !scopes_meta_is_exact(&settings->request->meta->scopes, record->seq) ||
        (found.count == record->state.count && found.checksum == record->state.checksum))
        return true;
    merge_join_refuse_state(found, record->state, err);
    return error_wrap(err, "scope %.*s", BYTES_ARGS(name));
}

/* Joins the scope's rows under its own settings, and counts them apart from the other scopes'. */
static bool join_rows(struct merge_join *join, uint64_t scope, const struct scope_record *record,
                      const struct item **item, struct scope_result *result, struct error *err)
{
    const struct join_settings *shared = join->settings, own = settings_for(shared, record);
    const struct join_totals others = join->totals;
    struct remasker *shared_remasker = join->remasker;
    uint64_t duplicates = join->dedup.duplicates;

    join->settings = &own;
    join->totals = (struct join_totals){0};
    join->scope = (struct scope_changes){0};
    join->remasker = shared->sweeps ? shared_remasker : remasker_for(shared, record);
    bool ok = merge_join_range(join, range_in_scope(scope, 0, UINT64_MAX), item, err);
    *result = (struct scope_result){.totals = join->totals,
                                    .state = {join->totals.stored.count + join->scope.change.count,
                                              join->totals.stored.checksum + join->scope.change.checksum},
                                    .marked = join->scope.marked,
                                    .rows_digest = shared->withheld ? 0 : join->scope.rows_digest,
                                    .reset = own.reset,
                                    .adds_mask = join->remasker != NULL};
    result->totals.counts.duplicates = join->dedup.duplicates - duplicates;
    result->totals.counts.rows += result->totals.counts.duplicates;
    if (!shared->sweeps)
        remasker_free(join->remasker);
    join->remasker = shared_remasker;
    join->settings = shared;
    join_totals_add(&join->totals, &others);
    return ok;
}

/* *item is an ITEM_SCOPE, and then the first item of a later scope. */
static bool join_scope(struct merge_join *join, const struct item **item, struct buffer *name,
                       struct error *err)
{
    const struct join_settings *settings = join->settings;
    uint64_t scope = item_position(*item).scope;
    struct scope_record record = {0};
    struct scope_result result;

    buffer_set(name, item_extra(*item));
    bool ok = stop_check(err) &&
              (settings->sweeps || scope_record_find(join->cursor, buffer_bytes(name), &record, err));
    while (ok && *item && item_kind(*item) == ITEM_SCOPE && item_position(*item).scope == scope)
        ok = bytes_equal(item_extra(*item), buffer_bytes(name))
                 ? dedup_next(&join->dedup, item, err)
                 : error_set(err, ERROR_INPUT, "the scopes %.*s and %.*s have the same 64-bit id",
                             BYTES_ARGS(item_extra(*item)), BYTES_ARGS(buffer_bytes(name)));
    ok = ok && join_rows(join, scope, &record, item, &result, err) &&
         check_entries(settings, buffer_bytes(name), &record, result.totals.stored, err);
    /* A scope that --where has always left out is not worth a record. */
    if (ok && (result.totals.counts.rows || result.totals.stored.count || record.is_stored ||
               settings->collector->covered.size)) {
        struct plan_item found = scope_result_item(scope, buffer_bytes(name), &result, &join->scratch);
        ok = merge_join_add_item(join, &found, err);
    }
    scope_record_free(&record);
    return ok;
}

bool scope_join_bins(struct merge_join *join, size_t range, size_t first_bin, size_t last_bin,
                     struct error *err)
{
    uint64_t unswept = (uint64_t)first_bin << BIN_SHIFT;
    const struct item *item = NULL;
    struct buffer name = {0};

    join->range = range;
    sorter_seek(join->dedup.sorter, first_bin, last_bin);
    bool ok = dedup_next(&join->dedup, &item, err);
    while (ok && item) {
        uint64_t scope = item_position(item).scope;
        if (item_kind(item) == ITEM_SCOPE) {
            ok = sweep(join, unswept, scope, err) && join_scope(join, &item, &name, err);
            unswept = scope + 1;
        } else { /* a dead letter, or the key of a bad row in a scope that has no good one */
            ok = merge_join_key(join, item, NULL, err) && dedup_next(&join->dedup, &item, err);
        }
    }
    buffer_free(&name);
    if (ok && join->settings->sweeps)
        ok = last_bin + 1 < BIN_COUNT ? sweep(join, unswept, (uint64_t)(last_bin + 1) << BIN_SHIFT, err)
                                      : scope_join_sweep_rest(join, unswept, err);
    return ok && merge_join_end_range(join, err);
}

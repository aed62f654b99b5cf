#include "diff/plan_select.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/stop.h"
#include "diff/plan_file.h"

enum { NAMES_KEPT = 1000, NAMES_KEPT_BYTES = 64 * 1024, CHUNK_BYTES = 256 * 1024 };

/* A sweep removes the old records before it stores the new ones. */
enum { RANGE_COPIED, RANGE_NEW };

void scope_names_add(struct scope_names *names, struct bytes name)
{
    if (names->count++ >= NAMES_KEPT || names->kept_bytes >= NAMES_KEPT_BYTES)
        return;
    strings_add(&names->kept, name);
    names->kept_bytes += name.size;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

json_t *scope_names_take(struct scope_names *names)
{
    json_t *list = json_array();
    if (names->kept.count)
        qsort(names->kept.items, names->kept.count, sizeof *names->kept.items, compare_names);
    for (size_t i = 0; i < names->kept.count; i++)
        json_array_append_new(list, json_loads(names->kept.items[i], 0, NULL));
    strings_free(&names->kept);
    return list;
}

static bool refuse_count(struct error *err)
{
    error_put(err, ERROR_INPUT, "the snapshot has more than %d scopes, which is the limit", LIMIT_SCOPES);
    return error_hint(err,
                      "nothing was published; divide it into several snapshots, or choose a coarser --scope");
}

bool plan_each_scope(struct plan *plan, const struct plan_request *request, scope_function *visit,
                     void *context, struct error *err)
{
    bool has_records = !plan_summary(plan)->sweeps || request->is_interrupted;
    struct planned_scope scope = {0};
    const struct plan_item *item;
    struct cursor *cursor;

    if (!request->reference->open(request->reference, &cursor, err))
        return false;
    plan_rewind(plan);
    bool ok = true;
    for (; ok && (ok = plan_next(plan, &item, err)) && item && item->phase == PHASE_SCOPE_RESULTS;
         scope.index++) {
        scope.id = item->entry.at.scope;
        scope.name = item->entry.at.key;
        ok = (scope.index < LIMIT_SCOPES || refuse_count(err)) && stop_check(err) &&
             scope_result_from_item(item, &scope.result, err) &&
             (!has_records || scope_record_find(cursor, scope.name, &scope.record, err)) &&
             visit(context, &scope, err);
        scope_record_free(&scope.record);
    }
    plan_rewind(plan);
    cursor->close(cursor);
    return ok;
}

struct selector {
    const struct plan_request *request;
    const struct selection *selection;
    struct plan *plan;
    struct plan_summary *summary;
    json_t *masks; /* for the records, or NULL */

    uint64_t *ids; /* of the wanted scopes, in order */
    size_t count, capacity;
    bool leaves_changes; /* a scope that is not wanted has changed rows */
    struct scope_names names;
    struct join_totals all, wanted;
    uint64_t digest;
    bool adds_mask;
    struct buffer chunks[PHASE_COUNT], text;
};

static bool add_item(struct selector *selector, const struct plan_item *item, size_t range, struct error *err)
{
    struct buffer *chunk = &selector->chunks[item->phase];
    plan_pack(chunk, item);
    return chunk->size < CHUNK_BYTES ||
           (stop_check(err) && plan_add_chunk(selector->plan, item->phase, range, chunk, err));
}

static bool end_range(struct selector *selector, size_t range, struct error *err)
{
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        if (!plan_add_chunk(selector->plan, phase, range, &selector->chunks[phase], err))
            return false;
    return true;
}

/* The result only borrows. */
static struct scope_record next_record(const struct selector *selector, const struct planned_scope *scope)
{
    const struct selection *selection = selector->selection;
    const struct plan_summary *summary = selector->summary;
    struct scope_record record = scope->record;
    struct scope_snapshot snapshot = {summary->snapshot, summary->time, selection->began_ms};

    if (selection->hold_id) {
        record.hold_id = selection->hold_id;
        record.held = snapshot;
        record.hold_digest = scope_result_digest(scope->id, &scope->result, selection->hold_has_rows);
        return record;
    }
    record.state = scope->result.state;
    if (selection->approves) {
        record.state.count -= scope->result.marked.count;
        record.state.checksum -= scope->result.marked.checksum;
        snapshot.began_ms = MAX_OF(snapshot.began_ms, record.held.began_ms);
    }
    if (selector->request->is_interrupted)
        return record;
    record.previous_seq = record.seq;
    record.previous_masks = record.seq
                                ? scope_record_masks(&record, &selector->request->meta->scopes, summary->seq)
                                : selector->masks;
    record.applied = snapshot;
    record.seq = summary->seq;
    record.reset = scope->result.reset;
    record.masks = selector->masks;
    record.hold_id = 0;
    return record;
}

static void count_release(struct plan_summary *summary, uint64_t hold_id)
{
    char name[24];
    (void)snprintf(name, sizeof name, "%" PRIu64, hold_id);
    if (!summary->released)
        summary->released = json_object();
    json_object_set_new(summary->released, name,
                        json_integer(json_doc_get_int64(summary->released, name) + 1));
}

static bool select_scope(void *context, const struct planned_scope *scope, struct error *err)
{
    struct selector *selector = context;
    const struct selection *selection = selector->selection;

    join_totals_add(&selector->all, &scope->result.totals);
    if (!selection->wants(selection->context, scope)) {
        selector->leaves_changes |= scope->result.totals.counts.ops[OP_CHANGED] > 0;
        return true;
    }
    selector->ids = memory_grow(selector->ids, &selector->capacity, selector->count + 1, sizeof scope->id);
    selector->ids[selector->count++] = scope->id;
    scope_names_add(&selector->names, scope->name);
    join_totals_add(&selector->wanted, &scope->result.totals);
    selector->digest += scope_result_digest(scope->id, &scope->result, selection->hold_has_rows);
    selector->adds_mask |= scope->result.adds_mask;
    if (scope->record.hold_id)
        count_release(selector->summary, scope->record.hold_id);

    struct scope_record record = next_record(selector, scope);
    struct plan_item item = scope_record_item(scope->name, &record, &selector->text);
    bool is_same = record.is_stored && entry_checksum(&item.entry) == record.stored_checksum;
    if (!is_same && !add_item(selector, &item, RANGE_NEW, err))
        return false;
    item = scope_result_item(scope->id, scope->name, &scope->result, &selector->text);
    return !selection->hold_id || add_item(selector, &item, RANGE_NEW, err);
}

static int compare_ids(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static bool is_copied(const struct selector *selector, const struct plan_item *item)
{
    uint64_t scope = item->entry.at.scope;
    if (item->phase == PHASE_SCOPE_RESULTS)
        return false;
    if (selector->summary->sweeps)
        return true;
    if (scope == SCOPE_NONE)
        return selector->selection->takes_rest;
    return selector->count && bsearch(&scope, selector->ids, selector->count, sizeof scope, compare_ids);
}

static bool copy_items(struct selector *selector, struct plan *from, struct error *err)
{
    const struct plan_item *item;
    bool ok;
    while ((ok = plan_next(from, &item, err)) && item)
        if (is_copied(selector, item) && !add_item(selector, item, RANGE_COPIED, err))
            return false;
    plan_rewind(from);
    return ok && end_range(selector, RANGE_COPIED, err);
}

static bool begin_summary(struct selector *selector, const struct plan_summary *whole, struct error *err)
{
    const struct stream_meta *meta = selector->request->meta;
    struct plan_summary *summary = selector->summary;
    json_t *copy = plan_summary_to_json(whole), *masks = json_object_get(whole->settings, "mask");

    json_object_del(copy, "scopes");
    json_object_del(copy, "released");
    bool ok = plan_summary_from_json(copy, summary, err);
    json_decref(copy);
    /* Other scopes may have been published since a held plan was saved, and have taken the reset. */
    summary->seq = meta->seq + 1;
    if (meta->scopes.reset_seq >= whole->seq)
        summary->reset = RESET_NONE;
    summary->hold_id = selector->selection->hold_id;
    summary->takes_rest = selector->selection->takes_rest;
    selector->masks = masks ? json_pack("{sO}", "mask", masks) : NULL;
    return ok;
}

static void end_summary(struct selector *selector, const struct plan_summary *whole)
{
    struct plan_summary *summary = selector->summary;

    summary->scopes = scope_names_take(&selector->names);
    summary->scope_count = selector->names.count;
    /* Those were counted over all scopes. */
    if (selector->leaves_changes) {
        json_decref(summary->columns_changed);
        summary->columns_changed = NULL;
    }
    if (summary->sweeps)
        return;
    join_totals_summarize(&selector->wanted, summary);
    summary->absent_digest = selector->digest + summary->columns_digest;
    summary->adds_mask = selector->adds_mask;
    if (!summary->takes_rest)
        return;
    summary->counts.rows += whole->counts.rows - selector->all.counts.rows;
    summary->counts.bad_rows += whole->counts.bad_rows - selector->all.counts.bad_rows;
    summary->counts.filtered_out = whole->counts.filtered_out;
}

bool plan_select(struct plan *plan, const struct plan_request *request, const struct selection *selection,
                 struct plan **out, struct error *err)
{
    struct selector selector = {.request = request, .selection = selection};

    selector.plan = plan_new(plan_directory(plan), request->draft_path, &selector.summary);
    bool ok = begin_summary(&selector, plan_summary(plan), err) &&
              plan_each_scope(plan, request, select_scope, &selector, err) &&
              end_range(&selector, RANGE_NEW, err) && copy_items(&selector, plan, err);
    end_summary(&selector, plan_summary(plan));
    for (size_t i = 0; i < PHASE_COUNT; i++)
        buffer_free(&selector.chunks[i]);
    buffer_free(&selector.text);
    free(selector.ids);
    json_decref(selector.masks);
    if (!ok) {
        plan_free(selector.plan);
        return false;
    }
    plan_seal(selector.plan);
    *out = selector.plan;
    return true;
}

#include "capture/reset.h"

#include "base/clock.h"
#include "base/fault.h"
#include "base/file.h"

/* A second reading of a plan, which runs ahead of its deletes to find the keys that a refill puts back. */
struct upserts {
    struct plan *plan;
    const struct plan_item *item; /* NULL at the end */
};

static bool is_put_back(struct upserts *upserts, struct position at, bool *found, struct error *err)
{
    while (upserts->item &&
           (upserts->item->phase != PHASE_UPSERTS || position_compare(upserts->item->entry.at, at) < 0))
        if (!plan_next(upserts->plan, &upserts->item, err))
            return false;
    *found = upserts->item && position_compare(upserts->item->entry.at, at) == 0;
    return true;
}

/* The store already has the item's own change. */
static bool store_as_unknown(struct capture_state *state, const struct plan_item *item,
                             struct upserts *upserts, struct error *err)
{
    static const char no_hash[DIGEST_MAX_BYTES];
    bool is_delete = item->action == ACTION_REMOVE, put_back = false;

    if (!item->has_event || item->action == ACTION_NONE)
        return true;
    if (is_delete && !is_put_back(upserts, item->entry.at, &put_back, err))
        return false;
    struct plan_item unknown = {.entry = {.at = item->entry.at,
                                          .hash = {no_hash, item->event.hash.size},
                                          .row = is_delete ? item->event.before : item->entry.row,
                                          .window = item->entry.window},
                                .action = ACTION_PUT,
                                .replaces = !is_delete,
                                .old_checksum = entry_checksum(&item->entry)};
    return put_back || store_apply(state->store, &unknown, &state->meta.state, err);
}

static bool give_up(struct capture_state *state, struct plan *plan, struct error *err)
{
    const struct plan_summary *summary = plan_summary(plan);
    struct stream_meta *meta = &state->meta;
    bool is_stored = summary->seq <= meta->seq;
    struct upserts upserts = {0};
    const struct plan_item *item;

    /* Storing a plan ends any reset, so a pending one means that an earlier reset was killed after this. */
    if (summary->seq < meta->seq || (is_stored && meta->reset != RESET_NONE))
        return true;
    bool ok = capture_state_verify(state, err) && plan_load(state->paths[CAPTURE_PLAN], &upserts.plan, err) &&
              plan_next(upserts.plan, &upserts.item, err);
    while (ok && (ok = plan_next(plan, &item, err)) && item)
        ok = (is_stored || store_apply(state->store, item, &meta->state, err)) &&
             store_as_unknown(state, item, &upserts, err);
    plan_free(upserts.plan);
    stream_meta_abandon(meta, summary);
    return ok;
}

static void report_given_up(const struct capture_state *state, const struct plan_summary *summary)
{
    struct error cause;
    int64_t now_ms = clock_wall_ms();
    error_put(&cause, ERROR_INPUT, "a reset gave up its delivery");
    json_t *report = report_to_json(&(struct report){.stream = summary->stream,
                                                     .snapshot = summary->snapshot,
                                                     .status = STATUS_INCOMPLETE,
                                                     .cause = &cause,
                                                     .meta = &state->meta,
                                                     .rows = summary->counts.rows,
                                                     .started_ms = now_ms,
                                                     .finished_ms = now_ms});
    capture_state_add_report(state, report);
    json_decref(report);
}

bool capture_reset(struct capture_state *state, enum reset reset, json_t *awaited, struct plan *undelivered,
                   struct error *err)
{
    if (undelivered && !give_up(state, undelivered, err))
        return false;
    stream_meta_reset(&state->meta, reset, awaited);
    if (!file_remove(state->paths[CAPTURE_HELD], err) || !capture_state_commit(state, err))
        return false;
    fault_point("capture-reset");
    if (undelivered)
        report_given_up(state, plan_summary(undelivered));
    return file_remove(state->paths[CAPTURE_PLAN], err);
}

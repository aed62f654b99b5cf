#include "capture/reset.h"

#include "base/clock.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"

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

static bool store_all_as_unknown(struct capture_state *state, struct plan *plan, struct error *err)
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
    return ok;
}

static void abandon(struct stream *stream, const struct plan_summary *summary, struct report *report)
{
    struct stream_snapshot snapshot = {
        .id = summary->snapshot, .started_ms = clock_wall_ms(), .interrupted = summary};
    struct error cause;
    error_put(&cause, ERROR_INPUT, "a reset gave up its delivery");
    stream_abandon(stream, &snapshot, (uint64_t[OP_COUNT]){0}, &cause, report);
}

bool capture_reset_prepare(struct capture_state *state, enum reset reset, json_t *given,
                           struct capture_reset *out, struct error *err)
{
    *out = (struct capture_reset){.reset = stream_meta_needed_reset(&state->meta, reset)};
    if (!file_exists(state->paths[CAPTURE_PLAN])) {
        out->awaited = stream_meta_new_settings(&state->meta, given);
        return true;
    }
    /* Once a delivery is given up, the next snapshot needs the reset whatever its settings. */
    if (!plan_load(state->paths[CAPTURE_PLAN], &out->undelivered, err))
        return false;

    const struct plan_summary *summary = plan_summary(out->undelivered);
    const char *remark =
        summary->key.count ? "" : "; with --no-key, its rows are lost unless the next snapshot has them";
    struct stream_meta abandoned = {.refill_abandoned = summary->reset == RESET_REFILL};
    if (stream_meta_needed_reset(&abandoned, reset) != reset) {
        out->reset = RESET_REFILL;
        remark = "; it was a refill, so this reset is one too";
    }
    log_warning("snapshot %s is not all delivered, and a reset gives it up%s", summary->snapshot, remark);
    return true;
}

bool capture_reset(struct capture *capture, const struct capture_reset *reset, struct error *err)
{
    struct capture_state *state = &capture->state;
    struct stream stream = capture_backend_stream(capture, capture_state_stream(state->dir));
    struct report report = {0};

    if (reset->undelivered) {
        if (!store_all_as_unknown(state, reset->undelivered, err))
            return false;
        abandon(&stream, plan_summary(reset->undelivered), &report);
    }
    stream_reset(&state->meta, &state->hold, reset->reset, reset->awaited);
    bool ok = capture_state_drop_hold(state, err) && capture_state_commit(state, err);
    if (ok) {
        fault_point("capture-reset");
        if (reset->undelivered)
            capture_state_add_report(state, &report);
    }
    report_free(&report);
    return ok && file_remove(state->paths[CAPTURE_PLAN], err);
}

void capture_reset_free(struct capture_reset *reset)
{
    json_decref(reset->awaited);
    plan_free(reset->undelivered);
}

#include "capture/approve.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "stream/scope_holds.h"

static bool check_destination(const struct capture *capture, const struct plan_summary *summary,
                              struct error *err)
{
    if (!summary->destination ||
        bytes_equal(bytes_of(summary->destination), buffer_bytes(&capture->delivery.description)))
        return true;
    error_set(err, ERROR_USAGE,
              "snapshot %s was captured with%s, and its readers would miss events that go elsewhere",
              summary->snapshot, summary->destination);
    return error_hint(err, "give approve those options");
}

/* Any other leftover plan is for the next `capture` to finish. */
static bool finish_approval(struct capture *capture, struct error *err)
{
    struct plan *plan = NULL;
    bool ok = plan_load(capture->state.paths[CAPTURE_PLAN], &plan, err);
    if (ok && !plan_summary(plan)->approved) {
        ok = error_set(err, ERROR_INPUT, "no snapshot is held, so there is nothing to approve");
        error_put_hint(err, "snapshot %s is not all delivered; the next capture finishes it",
                       plan_summary(plan)->snapshot);
    }
    ok = ok && check_destination(capture, plan_summary(plan), err) && capture_finish_leftover(capture, err) &&
         file_remove(capture->state.paths[CAPTURE_UNREAD], err);
    plan_free(plan);
    return ok;
}

static bool approve_plan(struct capture *capture, const struct approval *approval,
                         struct stream_snapshot *snapshot, struct error *err)
{
    const struct plan_summary *summary = plan_summary(snapshot->plan);
    struct stream stream = capture_backend_stream(capture, NULL);
    struct decision decision;
    /* The plan of some scopes is replaced on the way, and its summary with it. */
    char *id = memory_string(summary->snapshot), *name = memory_string(summary->stream);

    snapshot->id = id;
    stream.name = name;
    bool ok = check_destination(capture, summary, err) && approval_confirm(approval, stream.hold, err) &&
              capture_state_verify(&capture->state, err) && capture_finish_leftover(capture, err) &&
              stream_approve(&stream, snapshot, &decision, err);
    free(id);
    free(name);
    if (!ok)
        return false;
    *err = decision.cause;
    return decision.status == STATUS_APPLIED;
}

/* Each hold that the approval is good for. Those that are published leave the list. */
static bool approve_scopes(struct capture *capture, const struct approval *approval, struct error *err)
{
    struct capture_state *state = &capture->state;
    bool ok = true, approved_any = false;

    for (size_t i = 0; ok && scope_holds_load(&state->meta, i, &state->hold);) {
        if (!scope_holds_check_approval(&state->meta, &state->hold, approval->id, err)) {
            i++;
            continue;
        }
        struct stream_snapshot snapshot = {.started_ms = capture->started_ms};
        /* If a later one fails, the events of this one must not be replaced unread. */
        snapshot.is_partly_applied = true;
        ok = capture_state_load_scope_hold(state, i, &snapshot.plan, err) &&
             approve_plan(capture, approval, &snapshot, err);
        approved_any = true;
        stream_snapshot_free(&snapshot);
    }
    return ok && approved_any && file_remove(state->paths[CAPTURE_UNREAD], err);
}

bool capture_approve(struct capture *capture, const struct approval *approval, struct error *err)
{
    struct capture_state *state = &capture->state;
    struct stream_snapshot snapshot = {.started_ms = capture->started_ms};

    if (file_exists(state->paths[CAPTURE_PLAN]))
        return finish_approval(capture, err);
    if (scope_holds_count(&state->meta))
        return approve_scopes(capture, approval, err);
    bool ok = capture_state_load_hold(state, &snapshot.plan, err) &&
              hold_check_approval(&state->hold, approval->id, err) &&
              approve_plan(capture, approval, &snapshot, err);
    stream_snapshot_free(&snapshot);
    return ok;
}

static bool print_scopes(struct capture_state *state, size_t index, struct delivery *delivery,
                         struct error *err)
{
    struct capture capture = {.state = *state};
    struct stream stream = capture_backend_stream(&capture, NULL);
    struct stream_snapshot snapshot = {0};

    capture.state.hold = (struct hold){0};
    capture.state.paths[CAPTURE_DRAFT] = NULL;
    bool ok = capture_state_load_scope_hold(&capture.state, index, &snapshot.plan, err) &&
              stream_plan_approved(&stream, &snapshot, err);
    if (ok)
        log_info("snapshot %s is held: %s", stream.hold->report.snapshot, stream.hold->report.reason);
    ok = ok && deliver_plan(delivery, snapshot.plan, NULL, NULL, err);
    hold_clear(&capture.state.hold);
    stream_snapshot_free(&snapshot);
    return ok;
}

/* As one stream of events. */
static bool print_scope_holds(struct capture_state *state, const struct output_options *output,
                              struct error *err)
{
    struct delivery delivery = {.output = output, .may_stay_unsynced = true};
    bool ok = true;
    for (size_t i = 0; ok && i < scope_holds_count(&state->meta); i++)
        ok = print_scopes(state, i, &delivery, err);
    delivery_free(&delivery);
    return ok;
}

bool capture_print_held(struct capture_state *state, const struct output_options *output, struct error *err)
{
    struct plan *plan = NULL;

    if (scope_holds_count(&state->meta))
        return print_scope_holds(state, output, err);
    if (!capture_state_load_hold(state, &plan, err))
        return false;
    if (!plan) {
        log_info("no snapshot is held");
        return true;
    }
    log_info("snapshot %s is held: %s", state->hold.report.snapshot, state->hold.report.reason);
    plan_approve(plan);
    bool ok = deliver_print(plan, output, err);
    plan_free(plan);
    return ok;
}

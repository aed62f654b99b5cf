#include "capture/approve.h"

#include "base/file.h"
#include "base/log.h"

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
    struct stream stream = capture_backend_stream(capture, summary->stream);
    struct decision decision;

    snapshot->id = summary->snapshot;
    if (!check_destination(capture, summary, err) || !approval_confirm(approval, stream.hold, err) ||
        !capture_state_verify(&capture->state, err) || !capture_finish_leftover(capture, err) ||
        !stream_approve(&stream, snapshot, &decision, err))
        return false;
    *err = decision.cause;
    return decision.status == STATUS_APPLIED;
}

bool capture_approve(struct capture *capture, const struct approval *approval, struct error *err)
{
    struct capture_state *state = &capture->state;
    struct stream_snapshot snapshot = {.started_ms = capture->started_ms};

    if (file_exists(state->paths[CAPTURE_PLAN]))
        return finish_approval(capture, err);
    bool ok = capture_state_load_hold(state, &snapshot.plan, err) &&
              hold_check_approval(&state->hold, approval->id, err) &&
              approve_plan(capture, approval, &snapshot, err);
    stream_snapshot_free(&snapshot);
    return ok;
}

bool capture_print_held(struct capture_state *state, const struct output_options *output, struct error *err)
{
    struct plan *plan = NULL;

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

/* The decision on a snapshot of a scoped stream. Each of its scopes is applied, held or skipped, and it gets
 * a report for each of the three that it has. */
#include "stream/internal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "diff/limits.h"
#include "diff/plan_select.h"
#include "stream/guard.h"
#include "stream/older.h"
#include "stream/scope_holds.h"

#define PARTLY_HELD_HINT                                                                                     \
    "the other scopes are published; `snapcdc held --events` shows these, and `snapcdc approve` publishes "  \
    "them"
#define PARTLY_SKIPPED_HINT                                                                                  \
    "the other scopes are published; to go back in these, capture or send it with --older apply"

struct judgement {
    struct stream *stream;
    struct stream_snapshot *snapshot;
    const struct plan_summary *whole;
    int64_t now_ms;

    unsigned char *statuses; /* by index of a scope */
    size_t count, capacity;
    uint64_t counts[STATUS_COUNT];
    struct error causes[STATUS_COUNT]; /* of the first scope with that status */
    struct join_totals applied;        /* of the scopes that pass by themselves */
    bool limits_changes;               /* --max-changes holds a scope */
    bool has_warned;                   /* of the snapshot's time */

    struct scope_names skipped;
    uint64_t skipped_rows;
    char *older_than;
};

static struct predecessors predecessors_of(const struct stream_meta *meta, const struct scope_record *record)
{
    struct predecessors before = {0};
    if (record->seq > meta->scopes.untimed_seq)
        before.applied = (struct predecessor){record->applied.id, record->applied.time};
    if (scope_holds_has(meta, record->hold_id))
        before.held = (struct predecessor){record->held.id, record->held.time};
    return before;
}

/* A topic's snapshot may be complete after one that began later. Stated times count for more. */
static const char *overtaken_by(const struct judgement *judgement, const struct scope_record *record)
{
    const struct stream_snapshot *snapshot = judgement->snapshot;
    const struct scope_snapshot *last =
        scope_holds_has(judgement->stream->meta, record->hold_id) ? &record->held : &record->applied;
    bool is_ordered = snapshot_time_orders(snapshot->time, last->time) && snapshot->time.ms != last->time.ms;
    return snapshot->began_ms && snapshot->began_ms < last->began_ms && !is_ordered ? last->id : NULL;
}

static bool is_skipped(struct judgement *judgement, const struct scope_record *record, struct error *cause)
{
    const struct stream_snapshot *snapshot = judgement->snapshot;
    const struct predecessors before = predecessors_of(judgement->stream->meta, record);
    const char *newer = overtaken_by(judgement, record);
    bool goes_back = before.applied.time.source != TIME_UNKNOWN && snapshot->time.ms < before.applied.time.ms;

    if (newer) {
        error_put(cause, ERROR_INPUT, "a snapshot with a later timestamp was complete first: %s", newer);
        return true;
    }
    if (!older_skips(snapshot->time, &before, judgement->now_ms) && (!goes_back || judgement->has_warned))
        return false;
    judgement->has_warned = true;
    if (older_check(judgement->stream->name, snapshot->id, snapshot->time, &before, judgement->now_ms, &newer,
                    cause))
        return false;
    if (!judgement->older_than)
        judgement->older_than = memory_string(newer);
    return true;
}

/* `summary` is a shallow copy of the whole snapshot's. */
static bool passes_guards(struct judgement *judgement, struct plan_summary summary,
                          const struct join_totals *totals, struct error *cause)
{
    const struct policy *policy = &judgement->stream->pipeline->policy;
    join_totals_summarize(totals, &summary);
    judgement->limits_changes |= limits_exceed_changes(policy, &summary);
    return guard_check(policy, &summary, cause);
}

static enum status judge_alone(struct judgement *judgement, const struct planned_scope *scope,
                               struct error *cause)
{
    struct plan_summary summary = *judgement->whole;
    struct join_totals totals = scope->result.totals;

    if (is_skipped(judgement, &scope->record, cause)) {
        scope_names_add(&judgement->skipped, scope->name);
        judgement->skipped_rows += totals.counts.rows;
        return STATUS_SKIPPED;
    }
    summary.reset = scope->result.reset;
    summary.seq = scope->record.seq + 1;
    if (!passes_guards(judgement, summary, &totals, cause))
        return STATUS_HELD;
    /* A first load or a reset is no flood of changes, whatever comes with it. */
    if (!scope->record.seq || summary.reset != RESET_NONE)
        totals.counts.ops[OP_NEW] = totals.counts.ops[OP_CHANGED] = 0;
    join_totals_add(&judgement->applied, &totals);
    return STATUS_APPLIED;
}

static bool judge_scope(void *context, const struct planned_scope *scope, struct error *err)
{
    struct judgement *judgement = context;
    struct error cause;
    enum status status = judge_alone(judgement, scope, &cause);

    (void)err;
    judgement->statuses = memory_grow(judgement->statuses, &judgement->capacity, judgement->count + 1, 1);
    judgement->statuses[judgement->count++] = (unsigned char)status;
    if (!judgement->counts[status]++ && status != STATUS_APPLIED) {
        judgement->causes[status] = cause;
        error_put_place(&judgement->causes[status], "scope %.*s", BYTES_ARGS(text_clip(scope->name, 200)));
    }
    return true;
}

/* Small losses in many scopes add up. Those that are held by themselves do not count against the others. */
static bool judge_together(struct judgement *judgement, struct error *err)
{
    uint64_t *counts = judgement->counts;
    struct error cause;

    if (counts[STATUS_HELD] > 1)
        error_put_place(&judgement->causes[STATUS_HELD], "%" PRIu64 " scopes, such as", counts[STATUS_HELD]);
    if ((judgement->count && !counts[STATUS_APPLIED]) ||
        passes_guards(judgement, *judgement->whole, &judgement->applied, &cause))
        return true;
    if (!judgement->count)
        return error_set(err, ERROR_INPUT, "it has no scope to hold, but %s", cause.message);
    judgement->causes[STATUS_HELD] = cause;
    error_put_place(&judgement->causes[STATUS_HELD], "%" PRIu64 " scopes together", counts[STATUS_APPLIED]);
    for (size_t i = 0; i < judgement->count; i++)
        if (judgement->statuses[i] == STATUS_APPLIED)
            judgement->statuses[i] = STATUS_HELD;
    counts[STATUS_HELD] += counts[STATUS_APPLIED];
    counts[STATUS_APPLIED] = 0;
    return true;
}

static bool is_applied(const void *statuses, const struct planned_scope *scope)
{
    return ((const unsigned char *)statuses)[scope->index] == STATUS_APPLIED;
}

static bool is_held(const void *statuses, const struct planned_scope *scope)
{
    return ((const unsigned char *)statuses)[scope->index] == STATUS_HELD;
}

static bool replace_plan(struct stream_snapshot *snapshot, const struct plan_request *request,
                         const struct selection *selection, struct error *err)
{
    struct plan *selected;
    if (!plan_select(snapshot->plan, request, selection, &selected, err))
        return false;
    plan_free(snapshot->plan);
    snapshot->plan = selected;
    return true;
}

static bool applies_any(const struct judgement *judgement)
{
    return judgement->counts[STATUS_APPLIED] || !judgement->count;
}

/* Leaves the scopes to apply in the snapshot's plan, if there are any, and gives those to hold. */
static bool divide(const struct judgement *judgement, const struct plan_request *request, struct plan **held,
                   struct error *err)
{
    struct stream *stream = judgement->stream;
    struct stream_snapshot *snapshot = judgement->snapshot;
    /* A timestamp from the future must not shut out the snapshots that follow it. */
    int64_t began_ms = MIN_OF(snapshot->began_ms, judgement->now_ms);
    struct selection to_apply = {is_applied, judgement->statuses, .takes_rest = true, .began_ms = began_ms};
    struct selection to_hold = {is_held,
                                judgement->statuses,
                                .takes_rest = !applies_any(judgement),
                                .began_ms = began_ms,
                                .hold_id = stream->meta->scopes.last_hold_id + 1,
                                .hold_has_rows = judgement->limits_changes};
    struct plan_request beside = *request;
    char *draft_path = request->draft_path ? memory_format("%s.held", request->draft_path) : NULL;

    beside.draft_path = draft_path;
    bool ok = !judgement->counts[STATUS_HELD] || plan_select(snapshot->plan, &beside, &to_hold, held, err);
    free(draft_path);
    return ok && (!applies_any(judgement) || (replace_plan(snapshot, request, &to_apply, err) &&
                                              stream->backend->register_schemas(stream, snapshot, err)));
}

/* Stores and sends nothing. */
static bool judge(struct judgement *judgement, struct plan **held, struct error *err)
{
    struct stream *stream = judgement->stream;
    struct stream_snapshot *snapshot = judgement->snapshot;
    const struct snapshot_input *input = snapshot->input;
    struct plan_request request;

    if (!stream_build_plan(stream, snapshot, &request, err))
        return false;
    judgement->whole = plan_summary(snapshot->plan);
    judgement->now_ms = stream->backend->now_ms(stream);
    if ((input && input->check && !input->check(snapshot, judgement->whole, err)) ||
        !plan_each_scope(snapshot->plan, &request, judge_scope, judgement, err) ||
        !judge_together(judgement, err))
        return false;
    if (!judgement->has_warned)
        older_warn_of_future(stream->name, snapshot->id, snapshot->time, judgement->now_ms);
    if (!judgement->count)
        log_warning("%s: snapshot %s has no rows of any scope, so it changes nothing; to empty a scope, name "
                    "it with --covers",
                    stream->name, snapshot->id);
    return divide(judgement, &request, held, err);
}

static bool report_skipped(struct judgement *judgement, struct error *err)
{
    json_t *scopes = scope_names_take(&judgement->skipped);
    struct stream_snapshot *snapshot = judgement->snapshot;
    uint64_t rows = snapshot->rows;

    snapshot->rows = judgement->skipped_rows;
    bool ok = stream_report_only(judgement->stream, snapshot,
                                 (struct report_facts){.status = STATUS_SKIPPED,
                                                       .cause = &judgement->causes[STATUS_SKIPPED],
                                                       .older_than = judgement->older_than,
                                                       .scopes = scopes,
                                                       .scope_count = judgement->skipped.count},
                                 err);
    snapshot->rows = rows;
    json_decref(scopes);
    return ok;
}

/* The snapshot has the plan of the held scopes. */
static bool hold_scopes(struct judgement *judgement, struct error *err)
{
    struct stream *stream = judgement->stream;
    struct stream_snapshot *snapshot = judgement->snapshot;
    const struct plan_summary *summary = plan_summary(snapshot->plan);
    struct hold hold = {.scopes = {.id = summary->hold_id,
                                   .since_seq = stream->meta->seq,
                                   .columns_digest = summary->columns_digest,
                                   .takes_rest = summary->takes_rest,
                                   .has_rows = judgement->limits_changes,
                                   .location = json_incref(snapshot->location),
                                   .digest = summary->digest,
                                   .ts_ms = summary->ts_ms}};
    struct report report;

    stream_make_report(stream, snapshot,
                       (struct report_facts){.status = STATUS_HELD,
                                             .cause = &judgement->causes[STATUS_HELD],
                                             .summary = summary},
                       &report);
    hold_replace(&hold, &report, summary->time);
    scope_holds_add(stream->meta, summary, &hold);
    hold_clear(&hold);
    hold_clear(stream->hold);
    bool ok = stream->backend->hold(stream, snapshot, &report, err);
    report_free(&report);
    return ok;
}

/* The other reports come first, so that a backend can commit them with the first events. */
static bool carry_out(struct judgement *judgement, struct plan *held, struct decision *out, struct error *err)
{
    struct stream_snapshot *snapshot = judgement->snapshot;
    struct plan *applied = snapshot->plan;
    const uint64_t *counts = judgement->counts;

    out->status = held ? STATUS_HELD : counts[STATUS_SKIPPED] ? STATUS_SKIPPED : STATUS_APPLIED;
    out->is_partly_applied = out->status != STATUS_APPLIED && applies_any(judgement);
    if (out->is_partly_applied && *judgement->causes[STATUS_HELD].hint)
        error_put_hint(&judgement->causes[STATUS_HELD], PARTLY_HELD_HINT);
    if (out->is_partly_applied && judgement->older_than)
        error_put_hint(&judgement->causes[STATUS_SKIPPED], PARTLY_SKIPPED_HINT);
    out->cause = judgement->causes[out->status];
    snapshot->is_partly_applied = out->is_partly_applied;
    snapshot->plan = held ? held : applied;
    if (snapshot->input && snapshot->input->decided)
        snapshot->input->decided(snapshot, !held && applies_any(judgement) ? STATUS_APPLIED : out->status);
    bool ok =
        (!counts[STATUS_SKIPPED] || report_skipped(judgement, err)) && (!held || hold_scopes(judgement, err));
    snapshot->plan = applied;
    return ok && (!applies_any(judgement) || stream_publish(judgement->stream, snapshot, err));
}

bool scopes_decide(struct stream *stream, struct stream_snapshot *snapshot, struct decision *out,
                   struct error *err)
{
    struct judgement *judgement = memory_new(1, sizeof *judgement);
    struct plan *held = NULL;

    judgement->stream = stream;
    judgement->snapshot = snapshot;
    bool ok = judge(judgement, &held, err)
                  ? carry_out(judgement, held, out, err)
                  : err->kind == ERROR_INPUT && stream_reject(stream, snapshot, out, err);
    plan_free(held);
    strings_free(&judgement->skipped.kept);
    free(judgement->older_than);
    free(judgement->statuses);
    free(judgement);
    return ok;
}

static bool is_any(const void *context, const struct planned_scope *scope)
{
    (void)context, (void)scope;
    return true;
}

bool scopes_select_all(struct stream_snapshot *snapshot, const struct plan_request *request,
                       struct error *err)
{
    return replace_plan(snapshot, request, &(struct selection){is_any, .takes_rest = true}, err);
}

/* All of a plan's records are committed with its first events. */
static bool has_seq(const void *summary, const struct planned_scope *scope)
{
    return scope->record.seq == ((const struct plan_summary *)summary)->seq;
}

bool scopes_select_interrupted(struct stream_snapshot *snapshot, const struct plan_request *request,
                               struct error *err)
{
    const struct plan_summary *summary = snapshot->interrupted;
    struct selection selection = {has_seq, summary, .takes_rest = summary->takes_rest,
                                  .approves = summary->approved};
    return replace_plan(snapshot, request, &selection, err);
}

static bool is_as_held(const void *context, const struct planned_scope *scope)
{
    const struct held_scopes *hold = context;
    return scope->record.hold_id == hold->id &&
           scope->record.hold_digest == scope_result_digest(scope->id, &scope->result, hold->has_rows);
}

bool scopes_select_held(struct stream *stream, struct stream_snapshot *snapshot,
                        const struct plan_request *request, struct error *err)
{
    const struct hold *hold = stream->hold;
    struct selection selection = {is_as_held, &hold->scopes, .takes_rest = hold->scopes.takes_rest,
                                  .approves = true};
    struct plan *selected;

    if (!plan_select(snapshot->plan, request, &selection, &selected, err))
        return false;
    const struct plan_summary *summary = plan_summary(selected);
    /* Other scopes may have changed the stream's columns since, so only another reading is judged by them. */
    bool has_other_columns = strcmp(summary->snapshot, hold->report.snapshot) != 0 &&
                             summary->columns_digest &&
                             summary->columns_digest != hold->scopes.columns_digest;
    if (summary->scope_count != hold->report.scope_count || has_other_columns) {
        plan_free(selected);
        return error_set(err, ERROR_INPUT, CHANGED_SINCE_HELD);
    }
    plan_free(snapshot->plan);
    snapshot->plan = selected;
    return true;
}

#include "stream/stream.h"

#include <inttypes.h>

#include "row/covers.h"
#include "stream/guard.h"
#include "stream/internal.h"
#include "stream/older.h"
#include "stream/scope_holds.h"

void stream_snapshot_free(struct stream_snapshot *snapshot)
{
    writer_close(snapshot->writer);
    plan_free(snapshot->plan);
    json_decref(snapshot->location);
    *snapshot = (struct stream_snapshot){0};
}

/* A snapshot that replaces every scope is decided as one. */
static bool decides_by_scope(const struct stream *stream)
{
    return stream->pipeline->rules.scope.count && !stream_meta_sweeps(stream->meta, stream->pipeline);
}

struct predecessors stream_predecessors(const struct stream *stream)
{
    if (decides_by_scope(stream))
        return (struct predecessors){0};
    return (struct predecessors){.applied = {stream->meta->snapshot, stream->meta->time},
                                 .held = {stream->hold->report.snapshot, stream->hold->time}};
}

bool stream_check_age(struct stream *stream, struct error *err)
{
    const struct stream_meta *meta = stream->meta;
    const struct policy *policy = &stream->pipeline->policy;
    int64_t age_ms = stream->backend->now_ms(stream) - meta->applied_ms;

    if (!policy->max_state_age || !meta->applied_ms ||
        stream_meta_reset_for(meta, stream->pipeline) != RESET_NONE || age_ms <= policy->max_state_age_ms)
        return true;
    error_set(err, ERROR_STATE,
              "the state has expired: its last snapshot was applied %" PRId64
              " s ago, and --max-state-age is %s",
              age_ms / 1000, policy->max_state_age);
    return error_hint(err, "if it is the right state, raise --max-state-age; otherwise restore a newer one, "
                           "or run `snapcdc reset --resync`");
}

/* What is known of the scopes of a snapshot that has no plan. NULL without --scope. */
static json_t *declared_scopes(const struct stream *stream, const struct stream_snapshot *snapshot)
{
    const struct pipeline *pipeline = stream->pipeline;
    if (!pipeline || !pipeline->rules.scope.count)
        return NULL;
    json_t *scopes = json_array();
    /* It may have been rejected for covering a masked value. */
    if (!rules_have_masks(&pipeline->rules))
        json_array_append_new(scopes, covers_to_json(snapshot->covers ? snapshot->covers : pipeline->covers));
    return scopes;
}

void stream_make_report(struct stream *stream, const struct stream_snapshot *snapshot,
                        struct report_facts facts, struct report *out)
{
    facts.stream = stream->name;
    facts.shard = stream->shard;
    facts.snapshot = snapshot->id;
    facts.meta = stream->meta;
    facts.rows = snapshot->rows;
    facts.started_ms = snapshot->started_ms;
    facts.finished_ms = stream->backend->now_ms(stream);
    json_t *declared = facts.scopes || facts.summary ? NULL : declared_scopes(stream, snapshot);
    if (declared) {
        facts.scopes = declared;
        facts.scope_count = json_array_size(declared);
    }
    report_init(out, &facts);
    json_decref(declared);
}

bool stream_report_only(struct stream *stream, struct stream_snapshot *snapshot, struct report_facts facts,
                        struct error *err)
{
    struct report report;
    stream_make_report(stream, snapshot, facts, &report);
    bool ok = stream->backend->report(stream, snapshot, &report, err);
    report_free(&report);
    return ok;
}

bool stream_pass_over(struct stream *stream, struct stream_snapshot *snapshot, enum status status,
                      const struct error *cause, struct error *err)
{
    return stream_report_only(stream, snapshot, (struct report_facts){.status = status, .cause = cause}, err);
}

static bool collect(struct stream *stream, struct stream_snapshot *snapshot, struct reference *reference,
                    struct collector **out, struct error *err)
{
    if (snapshot->input)
        return snapshot->input->collect(snapshot, out, err);
    if (!snapshot->source) {
        snapshot->is_gone = true;
        return error_set(err, ERROR_INPUT, "its rows cannot be read again");
    }
    bool ok = collector_open(stream->pipeline, stream->meta, reference, out, err) &&
              collector_read(*out, snapshot->source, err);
    snapshot->rows = *out ? collector_rows(*out) : 0;
    return ok;
}

bool stream_prepare(struct stream *stream, const struct stream_snapshot *snapshot, struct plan_request *out,
                    struct error *err)
{
    *out = (struct plan_request){.snapshot = snapshot->id,
                                 .meta = stream->meta,
                                 .resume = snapshot->resume,
                                 .is_interrupted = snapshot->interrupted != NULL};
    return stream->backend->prepare(stream, out, err);
}

static bool try_plan(struct stream *stream, struct stream_snapshot *snapshot, struct plan_request *request,
                     struct error *err)
{
    struct collector *collector = NULL;
    bool ok = stream_prepare(stream, snapshot, request, err) &&
              collect(stream, snapshot, request->reference, &collector, err);
    request->ts_ms = snapshot->ts_ms;
    request->time = snapshot->time;
    request->since = snapshot->interrupted ? snapshot->interrupted->since
                     : snapshot->since     ? snapshot->since
                                           : stream->pipeline->since;

    /* Only a selection of scopes is ever saved. */
    struct plan_request whole = *request;
    whole.draft_path = stream->pipeline->rules.scope.count ? NULL : request->draft_path;
    ok = ok && plan_build(collector, &whole, &snapshot->plan, err);
    snapshot->needs_every_row = collector_lacks_rows(collector);
    collector_close(collector);
    return ok;
}

bool stream_build_plan(struct stream *stream, struct stream_snapshot *snapshot, struct plan_request *request,
                       struct error *err)
{
    return try_plan(stream, snapshot, request, err) ||
           (snapshot->needs_every_row && try_plan(stream, snapshot, request, err));
}

/* A plan of all of the snapshot that can be published. */
static bool build_plan(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    struct plan_request request;
    if (!stream_build_plan(stream, snapshot, &request, err))
        return false;
    return !stream->pipeline->rules.scope.count ||
           (snapshot->interrupted ? scopes_select_interrupted : scopes_select_all)(snapshot, &request, err);
}

bool stream_publish(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    const struct plan_summary *summary =
        snapshot->interrupted ? snapshot->interrupted : plan_summary(snapshot->plan);
    struct report report;

    hold_clear(stream->hold);
    if (!stream->backend->publish(stream, snapshot, err))
        return false;
    /* A local plan is delivered again if a crash came after its commit. */
    if (summary->seq > stream->meta->seq) {
        scope_holds_release(stream->meta, summary);
        stream_meta_advance(stream->meta, summary, stream->backend->now_ms(stream));
    }
    stream_make_report(stream, snapshot, (struct report_facts){.status = STATUS_APPLIED, .summary = summary},
                       &report);
    bool ok = stream->backend->commit(stream, snapshot, &report, err);
    report_free(&report);
    return ok;
}

static bool hold_snapshot(struct stream *stream, struct stream_snapshot *snapshot, const struct error *cause,
                          struct error *err)
{
    const struct plan_summary *summary = plan_summary(snapshot->plan);
    struct report report;

    stream_make_report(stream, snapshot,
                       (struct report_facts){.status = STATUS_HELD, .cause = cause, .summary = summary},
                       &report);
    hold_replace(stream->hold, &report, summary->time);
    scopes_meta_drop_holds(&stream->meta->scopes);
    bool ok = stream->backend->hold(stream, snapshot, &report, err);
    report_free(&report);
    return ok;
}

static bool check_plan(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    const struct snapshot_input *input = snapshot->input;
    const struct plan_summary *summary = plan_summary(snapshot->plan);
    return (!input || !input->check || input->check(snapshot, summary, err)) &&
           guard_check(&stream->pipeline->policy, summary, err) &&
           stream->backend->register_schemas(stream, snapshot, err);
}

static enum status status_of_fault(const struct stream_snapshot *snapshot)
{
    return snapshot->is_gone ? STATUS_INCOMPLETE : STATUS_REJECTED;
}

bool stream_reject(struct stream *stream, struct stream_snapshot *snapshot, struct decision *out,
                   struct error *err)
{
    *out = (struct decision){.status = status_of_fault(snapshot), .cause = *err};
    if (snapshot->input && snapshot->input->decided)
        snapshot->input->decided(snapshot, out->status);
    return stream_pass_over(stream, snapshot, out->status, &out->cause, err);
}

/* Stores and sends nothing. *older_than is set for a snapshot that is skipped. */
static bool judge(struct stream *stream, struct stream_snapshot *snapshot, struct decision *out,
                  const char **older_than, struct error *err)
{
    struct predecessors before = stream_predecessors(stream);

    *out = (struct decision){.status = STATUS_APPLIED};
    if (!older_check(stream->name, snapshot->id, snapshot->time, &before, stream->backend->now_ms(stream),
                     older_than, &out->cause)) {
        out->status = STATUS_SKIPPED;
        return true;
    }
    if (build_plan(stream, snapshot, err) && check_plan(stream, snapshot, err))
        return true;
    if (err->kind != ERROR_HELD && err->kind != ERROR_INPUT)
        return false;
    *out = (struct decision){.status = err->kind == ERROR_HELD ? STATUS_HELD : status_of_fault(snapshot),
                             .cause = *err};
    return true;
}

bool stream_decide(struct stream *stream, struct stream_snapshot *snapshot, struct decision *out,
                   struct error *err)
{
    const char *older_than = NULL;

    if (decides_by_scope(stream))
        return scopes_decide(stream, snapshot, out, err);
    if (!judge(stream, snapshot, out, &older_than, err))
        return false;
    if (snapshot->input && snapshot->input->decided)
        snapshot->input->decided(snapshot, out->status);
    if (out->status == STATUS_APPLIED)
        return stream_publish(stream, snapshot, err);
    if (out->status == STATUS_HELD)
        return hold_snapshot(stream, snapshot, &out->cause, err);
    return stream_report_only(
        stream, snapshot,
        (struct report_facts){.status = out->status, .cause = &out->cause, .older_than = older_than}, err);
}

static bool plan_as_held(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    struct plan_request request;
    if (stream->hold->scopes.id)
        return (snapshot->plan ? stream_prepare(stream, snapshot, &request, err)
                               : stream_build_plan(stream, snapshot, &request, err)) &&
               scopes_select_held(stream, snapshot, &request, err);
    return (snapshot->plan || build_plan(stream, snapshot, err)) &&
           (plan_summary(snapshot->plan)->absent_digest == stream->hold->report.absent_digest ||
            error_set(err, ERROR_INPUT, CHANGED_SINCE_HELD));
}

bool stream_plan_approved(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    if (!plan_as_held(stream, snapshot, err))
        return false;
    plan_approve(snapshot->plan);
    return true;
}

bool stream_approve(struct stream *stream, struct stream_snapshot *snapshot, struct decision *out,
                    struct error *err)
{
    bool is_saved = snapshot->plan != NULL;

    *out = (struct decision){.status = STATUS_APPLIED};
    bool ok = stream_plan_approved(stream, snapshot, err);
    if (ok && !guard_check_approval(plan_summary(snapshot->plan), &out->cause)) {
        out->status = STATUS_HELD;
        return true;
    }
    if (ok && stream->backend->register_schemas(stream, snapshot, err))
        return stream_publish(stream, snapshot, err);
    /* A saved plan stays held, since the next approval may have other output options. */
    if (err->kind != ERROR_INPUT || is_saved)
        return false;
    *out = (struct decision){.status = status_of_fault(snapshot), .cause = *err};
    scope_holds_remove(stream->meta, stream->hold->scopes.id);
    hold_clear(stream->hold);
    return stream_pass_over(stream, snapshot, out->status, &out->cause, err);
}

bool stream_plan_rest(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    if (!build_plan(stream, snapshot, err))
        return false;
    if (snapshot->interrupted->approved)
        plan_approve(snapshot->plan);
    return stream->backend->register_schemas(stream, snapshot, err);
}

void stream_abandon(struct stream *stream, const struct stream_snapshot *snapshot,
                    const uint64_t published[OP_COUNT], const struct error *cause, struct report *report)
{
    const struct plan_summary *summary = snapshot->interrupted;

    if (summary->seq > stream->meta->seq)
        scope_holds_release(stream->meta, summary);
    if (summary->seq >= stream->meta->seq)
        stream_meta_abandon(stream->meta, summary);
    stream_make_report(stream, snapshot,
                       (struct report_facts){.status = STATUS_INCOMPLETE, .cause = cause, .summary = summary},
                       report);
    memcpy(report->counts.ops, published, sizeof report->counts.ops);
}

void stream_reset(struct stream_meta *meta, struct hold *hold, enum reset reset, json_t *awaited)
{
    stream_meta_reset(meta, reset, awaited);
    hold_clear(hold);
}

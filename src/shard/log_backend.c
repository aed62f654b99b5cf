#include "shard/log_backend.h"

#include "base/memory.h"
#include "shard/commands.h"
#include "shard/publish.h"
#include "shard/state_record.h"

static int64_t now_ms(struct stream *stream)
{
    const struct publisher *publisher = stream->context;
    return publisher->log->wall_ms(publisher->log);
}

static bool prepare(struct stream *stream, struct plan_request *request, struct error *err)
{
    const struct publisher *publisher = stream->context;
    const struct epoch *epoch = &publisher->epoch;
    size_t overhead_bytes = message_size(&(struct message){0}) + ENTRY_OVERHEAD_BYTES;

    (void)err;
    request->reference = store_reference(epoch->store);
    request->draft_path = publisher->draft_path;
    request->message_limit_bytes = epoch->event_limit_bytes;
    request->entry_limit_bytes = epoch->state_limit_bytes ? epoch->state_limit_bytes - overhead_bytes : 0;
    request->forgets_spared =
        epoch->checkpoint.resends && stream_meta_reset_for(stream->meta, stream->pipeline) > RESET_BASELINE;
    return true;
}

static bool register_schemas(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    return !publisher_writes(stream->context) ||
           (plan_writer(snapshot->plan, &stream->pipeline->output, &snapshot->writer, err) &&
            writer_register(snapshot->writer, plan_summary(snapshot->plan)->event_ops, err));
}

static struct snapshot_ref ref_of(const struct stream_snapshot *snapshot)
{
    const struct plan_summary *summary = plan_summary(snapshot->plan);
    json_t *location = snapshot->location ? json_incref(snapshot->location)
                                          : json_pack("{so so}", "id", json_doc_string(snapshot->id), "time",
                                                      snapshot_time_to_json(snapshot->time));
    return (struct snapshot_ref){location, summary->digest, summary->ts_ms};
}

static bool begin_progress(struct publisher *publisher, const struct stream_snapshot *snapshot,
                           struct error *err)
{
    const struct plan_summary *summary = plan_summary(snapshot->plan);
    struct progress *progress = publisher->epoch.checkpoint.progress = memory_new(1, sizeof *progress);
    json_t *copy = plan_summary_to_json(summary);

    progress->snapshot = ref_of(snapshot);
    progress->started_ms = snapshot->started_ms;
    progress->has_ticket = summary->approved;
    progress->ticket = publisher->epoch.approval_ticket;
    bool ok = plan_summary_from_json(copy, &progress->summary, err);
    json_decref(copy);
    return ok;
}

/* `refusal` is for the command that approved it, and NULL if it is published. */
static void end_progress(struct publisher *publisher, const char *refusal)
{
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    if (checkpoint->progress->has_ticket)
        publisher_add_outcome(publisher, checkpoint->progress->ticket, refusal);
    progress_free(checkpoint->progress);
    checkpoint->progress = NULL;
    publisher_meta_changed(publisher);
}

static bool preview(const struct publisher *publisher, struct plan *plan, struct error *err)
{
    const struct shard_hooks *hooks = &publisher->options->hooks;
    if (publisher_writes(publisher) || !hooks->preview)
        return true;
    bool ok = hooks->preview(hooks->context, plan, err);
    plan_rewind(plan);
    return ok;
}

static bool publish(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    struct publisher *publisher = stream->context;
    return (snapshot->interrupted || begin_progress(publisher, snapshot, err)) &&
           preview(publisher, snapshot->plan, err) &&
           publish_items(publisher, snapshot->plan, snapshot->writer, err);
}

static bool add_report(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                       struct error *err)
{
    (void)err;
    publisher_add_report(stream->context, report, snapshot->order_ms);
    return true;
}

static bool commit(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                   struct error *err)
{
    struct publisher *publisher = stream->context;

    publisher->epoch.checkpoint.resends = false;
    end_progress(publisher, NULL);
    publisher_add_report(publisher, report, snapshot->order_ms);
    bool adds_mask = plan_summary(snapshot->plan)->adds_mask;
    return publisher_commit(publisher, err) &&
           (adds_mask ? store_compact : store_compact_if_due)(publisher->epoch.store, err);
}

static bool hold(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                 struct error *err)
{
    struct publisher *publisher = stream->context;
    struct checkpoint *checkpoint = &publisher->epoch.checkpoint;

    if (plan_summary(snapshot->plan)->hold_id) {
        publisher_add_report(publisher, report, snapshot->order_ms);
        /* The snapshot counts as decided from the next commit, which must then know of its other scopes. */
        return publish_scope_records(publisher, snapshot->plan, err) &&
               (snapshot->is_partly_applied || publisher_commit(publisher, err));
    }
    json_decref(checkpoint->held.location);
    checkpoint->held = ref_of(snapshot);
    publisher_add_report(publisher, report, snapshot->order_ms);
    return publisher_commit(publisher, err);
}

struct stream log_backend_stream(struct publisher *publisher)
{
    static const struct stream_backend backend = {.now_ms = now_ms,
                                                  .prepare = prepare,
                                                  .register_schemas = register_schemas,
                                                  .publish = publish,
                                                  .commit = commit,
                                                  .hold = hold,
                                                  .report = add_report};
    return (struct stream){.backend = &backend,
                           .context = publisher,
                           .name = publisher->options->pipeline->stream,
                           .shard = publisher->options->shard,
                           .pipeline = publisher->options->pipeline,
                           .meta = &publisher->epoch.checkpoint.meta,
                           .hold = &publisher->epoch.checkpoint.hold};
}

bool log_backend_approve(struct publisher *publisher, struct stream_snapshot *snapshot, uint64_t ticket,
                         struct error *err)
{
    struct stream stream = log_backend_stream(publisher);
    struct decision decision;

    publisher->epoch.approval_ticket = ticket;
    if (!stream_approve(&stream, snapshot, &decision, err))
        return false;
    if (decision.status != STATUS_APPLIED) {
        if (decision.status != STATUS_HELD)
            error_put_place(&decision.cause, "snapshot %s", snapshot->id);
        publisher_add_outcome(publisher, ticket, decision.cause.message);
    }
    return true;
}

bool log_backend_show_held(struct publisher *publisher, struct stream_snapshot *snapshot, struct error *err)
{
    struct stream stream = log_backend_stream(publisher);
    return (stream_plan_approved(&stream, snapshot, err) || error_wrap(err, "snapshot %s", snapshot->id)) &&
           preview(publisher, snapshot->plan, err);
}

/* What was published stays, and the state says so, so the next snapshot sends only what is still due.
 * *err is the cause. */
static bool abandon(struct stream *stream, const struct stream_snapshot *snapshot, struct error *err)
{
    struct publisher *publisher = stream->context;
    const struct progress *progress = publisher->epoch.checkpoint.progress;
    struct report report;

    error_put_place(err, "publishing was interrupted and cannot be finished");
    error_put_hint(err,
                   "the counts are of the events that went out; the next complete snapshot sends the rest");
    stream_abandon(stream, snapshot, progress->published, err, &report);
    publisher->epoch.abandoned_seq = progress->summary.seq;
    end_progress(publisher, err->message);
    publisher_add_report(publisher, &report, snapshot->order_ms);
    return publisher_commit(publisher, err);
}

/* Half a snapshot under each of two sets of rules would be neither. If a reset waits, the failure is
 * ERROR_INPUT, to give the snapshot up: it may be one that the old settings can never finish. */
static bool check_same_settings(struct publisher *publisher, const struct plan_summary *summary,
                                struct error *err)
{
    struct stream_meta begun = {.settings = summary->settings, .output_topic = summary->output_topic};
    struct error difference;
    bool is_reset;

    if (stream_meta_check(&begun, publisher->options->pipeline, &difference))
        return true;
    if (!commands_find_reset(publisher, &is_reset, err))
        return false;
    if (is_reset)
        return error_set(err, ERROR_INPUT, "the stream is reset for new settings");
    *err = difference;
    return error_hint(
        err,
        "snapshot %s is partly published; let it finish under the old settings first, or give it "
        "up with `snapcdc reset`",
        summary->snapshot);
}

bool log_backend_resume(struct publisher *publisher, struct stream_snapshot *snapshot, struct error *err)
{
    struct stream stream = log_backend_stream(publisher);
    const struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    const struct progress *progress = checkpoint->progress;
    struct plan_resume resume = {progress->phase,
                                 {progress->scope, progress->key_digest, buffer_bytes(&progress->key)}};
    bool can_read = snapshot->source || snapshot->input;

    snapshot->id = progress->summary.snapshot;
    snapshot->started_ms = progress->started_ms;
    snapshot->interrupted = &progress->summary;
    snapshot->resume = progress->has_cursor ? &resume : NULL;
    bool ok = (!can_read || check_same_settings(publisher, &progress->summary, err)) &&
              (!checkpoint->lost_output ||
               error_set(err, ERROR_INPUT, "topic %s has lost its events", checkpoint->lost_output)) &&
              stream_plan_rest(&stream, snapshot, err);
    ok = ok ? stream_publish(&stream, snapshot, err)
            : err->kind == ERROR_INPUT && abandon(&stream, snapshot, err);
    snapshot->id = NULL;
    snapshot->interrupted = NULL;
    snapshot->resume = NULL;
    return ok;
}

#include "capture/capture.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/change_log.h"

static int64_t now_ms(struct stream *stream)
{
    (void)stream;
    return clock_wall_ms();
}

static bool prepare(struct stream *stream, struct plan_request *request, struct error *err)
{
    struct capture *capture = stream->context;
    const struct pipeline *pipeline = stream->pipeline;

    /* After a restore the state is behind the change log, whose files must not be replaced. */
    if (capture->delivery.log_dir)
        stream->meta->seq =
            MAX_OF(stream->meta->seq, change_log_last_seq(capture->delivery.log_dir, stream->name));
    request->reference = store_reference(capture->state.store);
    request->destination = capture->delivery.description.data;
    request->draft_path = capture->state.paths[CAPTURE_DRAFT];
    return !pipeline || deliver_prepare(&capture->delivery, stream->name, pipeline->policy.emit,
                                        pipeline->rules.key.count > 0, &request->message_limit_bytes, err);
}

static bool register_schemas(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    const struct capture *capture = stream->context;
    return deliver_register(&capture->delivery, snapshot->plan, err);
}

static bool store_item(void *context, const struct plan_item *item, struct error *err)
{
    struct capture_state *state = context;
    return store_apply(state->store, item, &state->meta.state, err);
}

/* With no events there is nothing that could be half delivered. An approved plan stays held until the end. */
static bool save_plan(const struct capture_state *state, struct plan *plan, struct error *err)
{
    const struct plan_summary *summary = plan_summary(plan);
    return (!summary->events || plan_save(plan, state->paths[CAPTURE_PLAN], err)) &&
           (summary->approved || file_remove(state->paths[CAPTURE_HELD], err));
}

static bool publish(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    struct capture *capture = stream->context;
    const struct plan_summary *summary = plan_summary(snapshot->plan);
    bool is_stored = summary->seq <= stream->meta->seq;

    if (!snapshot->interrupted && !save_plan(&capture->state, snapshot->plan, err))
        return false;
    fault_point("capture-deliver");
    if (!deliver_plan(&capture->delivery, snapshot->plan, is_stored ? NULL : store_item, &capture->state,
                      err)) {
        if (!*err->hint && summary->events)
            error_put_hint(err, "no change is lost: the next run delivers them all first");
        return false;
    }
    fault_point("capture-store");
    return true;
}

static bool write_report(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                         struct error *err)
{
    const struct capture *capture = stream->context;
    (void)snapshot;
    capture_state_add_report(&capture->state, report);
    if (capture->listener.report)
        capture->listener.report(capture->listener.context, report);
    return report_append_to_file(capture->report_file, report, err);
}

/* A run that fails after finishing a leftover plan, a file of a backfill or some scopes, leaves events in
 * --output that a script will not have read. The next run adds to them, where it would otherwise replace the
 * file. */
static bool note_unread(const struct capture *capture, struct error *err)
{
    const struct delivery *delivery = &capture->delivery;
    struct buffer note = {0};
    buffer_add_sized(&note, bytes_of(delivery->file));
    buffer_add_varint(&note, delivery->kept_bytes);
    buffer_add_bytes(&note, buffer_bytes(&delivery->header));
    bool ok = !delivery->file || delivery->appends ||
              file_replace(capture->state.paths[CAPTURE_UNREAD], capture->state.paths[CAPTURE_DRAFT],
                           buffer_bytes(&note), err);
    buffer_free(&note);
    return ok;
}

static void tidy_up(struct capture *capture, const struct stream_snapshot *snapshot)
{
    struct capture_state *state = &capture->state;
    const struct plan_summary *summary = plan_summary(snapshot->plan);
    struct error cause;
    if (!(summary->adds_mask ? store_compact : store_compact_if_due)(state->store, &cause) &&
        cause.kind != ERROR_STOPPED)
        log_warning("the snapshot is applied, but the state could not be compacted: %s", cause.message);
    /* Last of all: until the run has succeeded, its output may go unread. */
    unlink(state->paths[CAPTURE_HELD]);
    if (!capture->more_follow && !snapshot->is_partly_applied)
        unlink(state->paths[CAPTURE_UNREAD]);
    unlink(state->paths[CAPTURE_PLAN]);
}

static bool commit(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                   struct error *err)
{
    struct capture *capture = stream->context;
    const struct plan_summary *summary = plan_summary(snapshot->plan);
    const char *log_dir = summary->events ? capture->delivery.log_dir : NULL;
    struct buffer line = {0};

    if (!capture_state_commit(&capture->state, err))
        return false;
    fault_point("capture-report");
    report->finished_ms = clock_wall_ms();
    if ((log_dir && !change_log_report(log_dir, summary, report, err)) ||
        !write_report(stream, snapshot, report, err))
        return false;
    report_describe(report, REPORT_DONE, &line);
    if (capture->state.has_service)
        log_info("%s: %s", stream->name, buffer_string(&line));
    else
        log_info("snapshot %s", buffer_string(&line));
    buffer_free(&line);
    if ((capture->more_follow || snapshot->is_partly_applied) && !note_unread(capture, err))
        return false;
    if (!snapshot->interrupted)
        tidy_up(capture, snapshot);
    return true;
}

/* The commit is what makes the saved plan a hold. */
static bool hold_scopes(struct capture_state *state, struct plan *plan, struct error *err)
{
    char *path = capture_state_held_path(state, plan_summary(plan)->hold_id);
    const struct plan_item *item;
    bool ok = plan_save(plan, path, err) && file_remove(state->paths[CAPTURE_HELD], err);

    free(path);
    while (ok && (ok = plan_next(plan, &item, err)) && item && item->phase >= PHASE_SCOPE_RESULTS)
        ok = store_item(state, item, err);
    return ok && capture_state_commit(state, err);
}

/* It takes the place of any holds of scopes. */
static bool hold_whole(struct capture_state *state, struct plan *plan, struct error *err)
{
    return (!state->meta.scopes.last_hold_id || capture_state_commit(state, err)) &&
           plan_save(plan, state->paths[CAPTURE_HELD], err);
}

static bool hold(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                 struct error *err)
{
    struct capture *capture = stream->context;
    plan_hold(snapshot->plan, report->reason, report->finished_ms);
    return (plan_summary(snapshot->plan)->hold_id ? hold_scopes : hold_whole)(&capture->state, snapshot->plan,
                                                                              err) &&
           write_report(stream, snapshot, report, err);
}

struct stream capture_backend_stream(struct capture *capture, const char *name)
{
    static const struct stream_backend backend = {.now_ms = now_ms,
                                                  .prepare = prepare,
                                                  .register_schemas = register_schemas,
                                                  .publish = publish,
                                                  .commit = commit,
                                                  .hold = hold,
                                                  .report = write_report};
    return (struct stream){.backend = &backend,
                           .context = capture,
                           .name = name,
                           .meta = &capture->state.meta,
                           .hold = &capture->state.hold};
}

static bool keep_unread(struct capture *capture, struct error *err)
{
    struct delivery *delivery = &capture->delivery;
    const char *path = capture->state.paths[CAPTURE_UNREAD];
    struct buffer note = {0};
    struct stat status;
    uint64_t size;
    bool ok =
        !delivery->file || delivery->appends || !file_exists(path) || file_load(path, 16 * MIB, &note, err);
    struct bytes rest = buffer_bytes(&note), file;
    if (ok && bytes_take_sized(&rest, &file) && bytes_equal(file, bytes_of(delivery->file)) &&
        bytes_take_varint(&rest, &size) && stat(delivery->file, &status) == 0 &&
        (uint64_t)status.st_size >= size) {
        delivery->kept_bytes = size;
        buffer_set(&delivery->header, rest);
    }
    buffer_free(&note);
    return ok;
}

/* Its events may be ones that the output can never take. */
static void offer_reset(const struct plan_summary *summary, struct error *err)
{
    struct error cause = *err;
    error_put_hint(err, "%s%sif snapshot %s can never be delivered, `snapcdc reset --resync` gets past it",
                   cause.hint, *cause.hint ? "; " : "", summary->snapshot);
}

/* A topic for one op may well be empty. */
static enum sink_history history_of(const struct stream_meta *meta)
{
    if (!meta->state.count || !meta->output_topic || meta->reset != RESET_NONE)
        return SINK_NOTHING;
    return strstr(meta->output_topic, "{op}") ? SINK_TOPICS : SINK_RECORDS;
}

static bool finish_interrupted(struct capture *capture, struct stream_snapshot *snapshot, struct error *err)
{
    const struct plan_summary *summary = plan_summary(snapshot->plan);
    struct stream stream = capture_backend_stream(capture, summary->stream);

    snapshot->id = summary->snapshot;
    snapshot->interrupted = summary;
    log_info("first delivering snapshot %s, which an earlier run did not finish", summary->snapshot);
    if (stream_publish(&stream, snapshot, err) && note_unread(capture, err))
        return true;
    if (err->kind == ERROR_SYSTEM || err->kind == ERROR_INPUT || err->kind == ERROR_USAGE)
        offer_reset(summary, err);
    return false;
}

bool capture_finish_leftover(struct capture *capture, struct error *err)
{
    struct capture_state *state = &capture->state;
    const char *path = state->paths[CAPTURE_PLAN];
    struct stream_snapshot snapshot = {.started_ms = capture->started_ms};

    if (capture->delivery.sink)
        capture->delivery.sink->history = history_of(&state->meta);
    if (!keep_unread(capture, err))
        return false;
    if (!file_exists(path))
        return true;
    /* On a damaged state, every run would deliver the plan again and then fail. */
    bool ok =
        capture_state_verify(state, err) && plan_load(path, &snapshot.plan, err) &&
        (plan_summary(snapshot.plan)->seq < state->meta.seq || finish_interrupted(capture, &snapshot, err));
    stream_snapshot_free(&snapshot);
    return ok && file_remove(path, err);
}

bool capture_nothing(struct capture *capture, struct error *err)
{
    const char *file = capture->delivery.file;
    if (file && !file_append(file, (struct bytes){0}, err))
        return false;
    if (file && !file_is_special(file) && truncate(file, (off_t)capture->delivery.kept_bytes) != 0)
        return error_errno(err, "cannot shorten %s", file);
    return file_remove(capture->state.paths[CAPTURE_UNREAD], err);
}

static bool fail_for(const char *id, const struct decision *decision, struct error *err)
{
    *err = decision->cause;
    if (decision->status == STATUS_HELD)
        return error_wrap(err, "snapshot %s is %sheld", id, decision->is_partly_applied ? "partly " : "");
    if (decision->status != STATUS_SKIPPED)
        return false;
    log_warning("snapshot %s skipped: %s", id, decision->cause.message);
    error_put(err, ERROR_INPUT, "snapshot %s is %sskipped", id, decision->is_partly_applied ? "partly " : "");
    return error_hint(err, "%s", decision->cause.hint);
}

bool capture_snapshot(struct capture *capture, const struct capture_input *input, struct error *err)
{
    struct stream stream = capture_backend_stream(capture, input->pipeline->stream);
    struct stream_snapshot snapshot = capture_input_snapshot(capture, input);
    struct decision decision;

    stream.pipeline = input->pipeline;
    /* A damaged held plan must not keep the next snapshot from replacing it. */
    capture_state_load_hold(&capture->state, NULL, &(struct error){0});
    bool ok = stream_decide(&stream, &snapshot, &decision, err);
    stream_snapshot_free(&snapshot);
    return ok &&
           (decision.status == STATUS_APPLIED || (decision.status == STATUS_SKIPPED && input->may_be_older) ||
            fail_for(input->snapshot, &decision, err));
}

bool capture_report_failure(struct capture *capture, const char *snapshot, const struct error *cause,
                            struct error *err)
{
    struct stream stream = capture_backend_stream(capture, capture_state_stream(capture->state.dir));
    struct stream_snapshot failed = {.id = snapshot, .started_ms = capture->started_ms};
    capture_state_set_service(&capture->state, true);
    return stream_pass_over(&stream, &failed, STATUS_FAILED, cause, err);
}

bool capture_check_state(struct capture *capture, const struct pipeline *pipeline, struct error *err)
{
    struct stream stream = capture_backend_stream(capture, pipeline->stream);
    stream.pipeline = pipeline;
    return stream_meta_check(stream.meta, pipeline, err) && stream_check_age(&stream, err);
}

struct stream_snapshot capture_input_snapshot(const struct capture *capture,
                                              const struct capture_input *input)
{
    return (struct stream_snapshot){.id = input->snapshot,
                                    .time = input->time,
                                    .ts_ms = input->time.ms,
                                    .started_ms = capture->started_ms,
                                    .source = input->source};
}

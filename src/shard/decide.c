/* What becomes of a snapshot: it is reported and passed over, held, or published.
 *
 * Up to the moment that publishing begins, ERROR_INPUT is the snapshot's fault and rejects it. Any other
 * failure decides nothing, and ends the session. */
#include "shard/session.h"
#include "shard/state_record.h"

#include "base/log.h"
#include "base/memory.h"
#include "diff/guard.h"
#include "diff/older.h"

enum {
    KEPT_REPLACED = 100, /* held snapshots that `approve ID` still knows after others replaced them */
    QUEUED_REPORTS = 500,
};

/* A complete snapshot on its way through. */
struct job {
    struct snapshot *snapshot;
    int64_t started_ms;

    /* For one that a checkpoint describes, and that must read the same again. */
    bool known;
    uint64_t digest;
    int64_t ts_ms;
    const struct plan_resume *resume;

    const char *older_than; /* the snapshot for which --older skips it */
    bool is_judged;         /* it was complete, so its time counts for more than its timestamps */
    bool gone;              /* on ERROR_INPUT: it could not be read again */
    struct plan *plan;
    struct writer *writer;
};

static struct job job_start(struct shard *shard, struct snapshot *snapshot)
{
    return (struct job){.snapshot = snapshot, .started_ms = shard->log->wall_ms(shard->log)};
}

static struct job job_recall(struct shard *shard, const json_t *json)
{
    struct partition_range range = input_reader_range(shard->session->reader);
    struct job job = job_start(shard, snapshot_from_json(json_object_get(json, "snapshot"), range));
    job.known = true;
    job.digest = json_doc_get_hex64(json, "digest");
    job.ts_ms = json_doc_get_int64(json, "ts_ms");
    return job;
}

static json_t *job_to_json(const struct job *job)
{
    const struct plan_summary *summary = plan_summary(job->plan);
    return json_pack("{so so sI}", "snapshot", snapshot_to_json(job->snapshot), "digest",
                     json_doc_hex64(summary->digest), "ts_ms", (json_int_t)summary->ts_ms);
}

static void job_end(struct job *job)
{
    writer_close(job->writer);
    plan_free(job->plan);
    if (job->known)
        snapshot_free(job->snapshot);
}

/* The first release stores no time with a held snapshot, but only an --as-of makes its `ts_ms` differ from
 * its first timestamp. */
static struct snapshot_time time_of(struct snapshot_time stated, int64_t first_ms, int64_t ts_ms)
{
    if (stated.source != TIME_UNKNOWN)
        return stated;
    return (struct snapshot_time){.source = ts_ms == first_ms ? TIME_ARRIVAL : TIME_AS_OF, .ms = ts_ms};
}

static struct predecessors predecessors_of(const struct checkpoint *checkpoint)
{
    const json_t *held = json_object_get(checkpoint->held, "snapshot");
    struct predecessors before = {.applied = {checkpoint->meta.snapshot, checkpoint->meta.time}};
    if (held)
        before.held = (struct predecessor){json_doc_get_string(held, "id"),
                                           time_of(snapshot_time_from_json(json_object_get(held, "time")),
                                                   json_doc_get_int64(held, "first_ms"),
                                                   json_doc_get_int64(checkpoint->held, "ts_ms"))};
    return before;
}

static bool build_plan(struct shard *shard, struct job *job, struct error *err)
{
    struct session *session = shard->session;
    size_t overhead_bytes = message_size(&(struct message){0}) + ENTRY_OVERHEAD_BYTES;
    struct collected collected;

    bool ok = input_reader_collect(session->reader, job->snapshot, &collected, err);
    job->gone = collected.gone;
    ok = ok && topic_loss_confirm_read(shard, err);
    if (ok && job->known && collector_digest(collected.collector) != job->digest) {
        job->gone = true;
        ok = error_set(err, ERROR_INPUT, "its rows no longer read as they did");
    }
    struct plan_request request = {
        .snapshot = job->snapshot->id,
        .ts_ms = job->known ? job->ts_ms : collected.ts_ms,
        .meta = &session->checkpoint.meta,
        .reference = store_reference(session->store),
        .message_limit_bytes = session->event_limit_bytes,
        .entry_limit_bytes = session->state_limit_bytes ? session->state_limit_bytes - overhead_bytes : 0,
        .forgets_spared = session->checkpoint.resends &&
                          stream_meta_reset_for(&session->checkpoint.meta, &shard->pipeline) > RESET_BASELINE,
        .resume = job->resume,
    };
    request.time = time_of(job->snapshot->time, job->snapshot->first_ms, request.ts_ms);
    ok = ok && plan_build(collected.collector, &request, &job->plan, err);
    if (ok && !job->known && !topic_loss_check_first_scan(shard, plan_summary(job->plan), err)) {
        job->gone = true;
        ok = false;
    }
    collector_close(collected.collector);
    return ok;
}

static bool open_writer(struct shard *shard, struct job *job, struct error *err)
{
    return !shard_publishes(shard) || (plan_writer(job->plan, &shard->pipeline.output, &job->writer, err) &&
                                       writer_register(job->writer, plan_summary(job->plan)->event_ops, err));
}

static json_t *queue_report(struct shard *shard, const struct job *job, enum status status,
                            const struct plan_summary *summary, const struct error *cause)
{
    struct report report = {.snapshot = job->snapshot->id,
                            .status = status,
                            .cause = cause,
                            .older_than = job->older_than,
                            .summary = summary,
                            .rows = job->snapshot->rows,
                            .started_ms = job->started_ms};
    int64_t first_ms = job->snapshot->first_ms;
    return publish_report(shard, &report,
                          job->is_judged ? MAX_OF(first_ms, shard->session->outcome.first_ms) : first_ms);
}

static void dismiss(struct shard *shard, struct snapshot *snapshot)
{
    boundary_mark_decided(input_reader_boundary(shard->session->reader), snapshot);
    shard->session->checkpoint.input_remade = false;
    shard->session->dirty = true;
}

static void pass_over(struct shard *shard, const struct boundary_result *result)
{
    static const enum status statuses[] = {[SNAPSHOT_INCOMPLETE] = STATUS_INCOMPLETE,
                                           [SNAPSHOT_REJECTED] = STATUS_REJECTED,
                                           [SNAPSHOT_SKIPPED] = STATUS_SKIPPED};
    struct job job = job_start(shard, result->snapshot);

    if (result->status != SNAPSHOT_LATE_MARKERS)
        json_decref(queue_report(shard, &job, statuses[result->status], NULL, &result->cause));
    dismiss(shard, result->snapshot);
}

static void set_held(struct shard *shard, json_t *held)
{
    json_decref(shard->session->checkpoint.held);
    shard->session->checkpoint.held = held;
}

static void hold(struct shard *shard, const struct job *job, const struct error *cause)
{
    const json_t *old = shard->session->checkpoint.held;
    const struct plan_summary *summary = plan_summary(job->plan);
    json_t *held = job_to_json(job), *replaced = json_incref(json_object_get(old, "replaced"));

    if (old)
        checkpoint_push(&replaced,
                        json_pack("{sO sO}", "id", json_object_get(json_object_get(old, "snapshot"), "id"),
                                  "absent_digest", json_object_get(old, "absent_digest")),
                        KEPT_REPLACED);
    json_object_set_new(held, "absent_digest", json_doc_hex64(summary->absent_digest));
    json_object_set_new(held, "report", queue_report(shard, job, STATUS_HELD, summary, cause));
    json_object_set_new(held, "replaced", replaced ? replaced : json_array());
    set_held(shard, held);
}

static void begin_progress(struct shard *shard, const struct job *job, json_t *ticket)
{
    json_t *progress = shard->session->checkpoint.progress = job_to_json(job);
    json_object_set_new(progress, "summary", plan_summary_to_json(plan_summary(job->plan)));
    json_object_set_new(progress, "started_ms", json_integer(job->started_ms));
    json_object_set_new(progress, "published", json_object());
    json_object_set_new(progress, "ticket", ticket ? ticket : json_null());
    set_held(shard, NULL);
}

static void end_progress(struct shard *shard, const struct error *failure)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    if (json_doc_get_string(checkpoint->progress, "ticket"))
        commands_note_outcome(shard, json_doc_get_hex64(checkpoint->progress, "ticket"),
                              failure ? failure->message : NULL);
    json_decref(checkpoint->progress);
    checkpoint->progress = NULL;
    input_reader_discard_collected(shard->session->reader);
}

static bool preview(struct shard *shard, struct plan *plan, struct error *err)
{
    const struct shard_hooks *hooks = &shard->options.hooks;
    if (shard_publishes(shard) || !hooks->preview)
        return true;
    bool ok = hooks->preview(hooks->context, plan, err);
    plan_rewind(plan);
    return ok;
}

/* `summary` is of the whole snapshot, where the job's plan may be only of what is left. */
static bool finish(struct shard *shard, struct job *job, const struct plan_summary *summary,
                   struct error *err)
{
    struct session *session = shard->session;
    if (!preview(shard, job->plan, err) || !publish_items(shard, job->plan, job->writer, err))
        return false;
    stream_meta_advance(&session->checkpoint.meta, summary, shard->log->wall_ms(shard->log));
    session->checkpoint.resends = false;
    end_progress(shard, NULL);
    json_decref(queue_report(shard, job, STATUS_APPLIED, summary, NULL));
    if (!publish_commit(shard, err) || !store_tidy(session->store, err))
        return false;
    shard->found_damage = false;
    return true;
}

/* Takes the job's snapshot out of the boundary's hands, and leaves the job a copy. */
static void claim(struct shard *shard, struct job *job)
{
    struct input_reader *reader = shard->session->reader;
    struct boundary_result older;

    while (boundary_overtake(input_reader_boundary(reader), job->snapshot, &older))
        pass_over(shard, &older);
    json_t *json = snapshot_to_json(job->snapshot);
    boundary_mark_decided(input_reader_boundary(reader), job->snapshot);
    shard->session->checkpoint.input_remade = false;
    job->snapshot = snapshot_from_json(json, input_reader_range(reader));
    job->known = true;
    json_decref(json);
}

static bool check_time(struct shard *shard, struct job *job, struct error *err)
{
    const struct snapshot *snapshot = job->snapshot;
    struct predecessors before = predecessors_of(&shard->session->checkpoint);

    job->is_judged = true;
    bool ok = older_check(shard->pipeline.stream, snapshot->id,
                          time_of(snapshot->time, snapshot->first_ms, snapshot->first_ms), &before,
                          shard->log->wall_ms(shard->log), &job->older_than, err);
    if (ok && boundary_is_late(input_reader_boundary(shard->session->reader), snapshot))
        log_warning("%s: snapshot %s has earlier timestamps than snapshot %s, but was complete after it",
                    shard->pipeline.stream, snapshot->id,
                    before.held.id ? before.held.id : before.applied.id);
    return ok;
}

static bool judge(struct shard *shard, struct job *job, struct error *err)
{
    if (!check_time(shard, job, err)) {
        json_decref(queue_report(shard, job, STATUS_SKIPPED, NULL, err));
        dismiss(shard, job->snapshot);
        return true;
    }
    if (build_plan(shard, job, err) && guard_check(&shard->pipeline.policy, plan_summary(job->plan), err) &&
        open_writer(shard, job, err)) {
        claim(shard, job);
        begin_progress(shard, job, NULL);
        return finish(shard, job, plan_summary(job->plan), err);
    }
    if (err->kind == ERROR_HELD) {
        claim(shard, job);
        hold(shard, job, err);
        return publish_commit(shard, err);
    }
    if (err->kind != ERROR_INPUT)
        return error_wrap(err, "snapshot %s", job->snapshot->id);
    json_decref(queue_report(shard, job, job->gone ? STATUS_INCOMPLETE : STATUS_REJECTED, NULL, err));
    dismiss(shard, job->snapshot);
    return true;
}

static bool next_result(struct shard *shard, struct boundary_result *result)
{
    struct boundary *boundary = input_reader_boundary(shard->session->reader);
    struct predecessors before = predecessors_of(&shard->session->checkpoint);

    boundary_set_predecessors(boundary, &before);
    if (!boundary_next(boundary, result))
        return false;
    const struct snapshot *other =
        result->snapshot->repeat ? NULL : boundary_logged_earlier(boundary, result->snapshot);
    if (other)
        log_warning("%s: snapshot %s is before snapshot %s in the log, but after it by timestamp, and so is "
                    "taken after it; check the producers' clocks",
                    shard->pipeline.stream, other->id, result->snapshot->id);
    return true;
}

bool decide_waiting(struct shard *shard, int64_t deadline_ms, bool *any, struct error *err)
{
    struct session *session = shard->session;
    struct boundary_result result;

    *any = false;
    while ((!*any || shard->log->steady_ms(shard->log) < deadline_ms) &&
           json_array_size(session->reports) < QUEUED_REPORTS && next_result(shard, &result)) {
        if (!*any && !topic_loss_confirm(shard, err))
            return false;
        *any = true;
        if (result.status != SNAPSHOT_COMPLETE) {
            pass_over(shard, &result);
            continue;
        }
        struct job job = job_start(shard, result.snapshot);
        bool ok = judge(shard, &job, err);
        job_end(&job);
        if (!ok)
            return false;
    }
    return !session->dirty || publish_commit(shard, err);
}

static bool build_approved(struct shard *shard, struct job *job, struct error *err)
{
    if (!build_plan(shard, job, err))
        return false;
    if (plan_summary(job->plan)->absent_digest !=
        json_doc_get_hex64(shard->session->checkpoint.held, "absent_digest"))
        return error_set(err, ERROR_INPUT, "it no longer lacks the keys and columns that it was held for");
    plan_approve(job->plan);
    return true;
}

bool decide_approve(struct shard *shard, uint64_t ticket, struct error *err)
{
    struct job job = job_recall(shard, shard->session->checkpoint.held);
    bool ok = build_approved(shard, &job, err) && open_writer(shard, &job, err);

    if (ok) {
        begin_progress(shard, &job, json_doc_hex64(ticket));
        ok = finish(shard, &job, plan_summary(job.plan), err);
    } else if (err->kind == ERROR_INPUT) {
        set_held(shard, NULL);
        json_decref(queue_report(shard, &job, job.gone ? STATUS_INCOMPLETE : STATUS_REJECTED, NULL, err));
        error_put_place(err, "snapshot %s", job.snapshot->id);
        commands_note_outcome(shard, ticket, err->message);
        ok = true;
    }
    job_end(&job);
    return ok;
}

bool decide_show_held(struct shard *shard, struct error *err)
{
    struct job job = job_recall(shard, shard->session->checkpoint.held);
    bool ok = (build_approved(shard, &job, err) || error_wrap(err, "snapshot %s", job.snapshot->id)) &&
              preview(shard, job.plan, err);
    job_end(&job);
    return ok;
}

/* What was published stays, and the state says so, so the next snapshot sends only what is still due. */
static bool abandon(struct shard *shard, const struct job *job, struct plan_summary *summary,
                    struct error *err)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;

    for (enum op op = 0; op < OP_COUNT; op++)
        summary->counts.ops[op] =
            (uint64_t)json_doc_get_int64(json_object_get(checkpoint->progress, "published"), op_names[op]);
    stream_meta_abandon(&checkpoint->meta, summary);
    shard->session->abandoned_seq = summary->seq;
    error_put_place(err, "publishing was interrupted and cannot be finished");
    error_put_hint(err,
                   "the counts are of the events that went out; the next complete snapshot sends the rest");
    end_progress(shard, err);
    json_decref(queue_report(shard, job, STATUS_INCOMPLETE, summary, err));
    return publish_commit(shard, err);
}

/* Half a snapshot under each of two sets of rules would be neither. If a reset waits, the failure is
 * ERROR_INPUT, to give the snapshot up: it may be one that the old settings can never finish. */
static bool check_same_settings(struct shard *shard, const struct plan_summary *summary, struct error *err)
{
    struct stream_meta begun = {.settings = summary->settings, .output_topic = summary->output_topic};
    struct error difference;
    bool is_reset;

    if (stream_meta_check(&begun, &shard->pipeline, &difference))
        return true;
    if (!commands_find_reset(shard, &is_reset, err))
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

bool decide_resume(struct shard *shard, struct error *err)
{
    const json_t *progress = shard->session->checkpoint.progress,
                 *cursor = json_object_get(progress, "cursor");
    struct job job = job_recall(shard, progress);
    struct plan_summary summary = {0};
    struct buffer key = {0};

    (void)text_from_hex(&key, bytes_of(json_doc_get_string(cursor, "key")));
    struct plan_resume resume = {(enum phase)json_doc_get_int64(cursor, "phase"),
                                 {SCOPE_NONE, json_doc_get_hex64(cursor, "digest"), buffer_bytes(&key)}};
    job.resume = cursor ? &resume : NULL;
    job.started_ms = json_doc_get_int64(progress, "started_ms");

    bool ok = plan_summary_from_json(json_object_get(progress, "summary"), &summary, err);
    if (ok && !check_same_settings(shard, &summary, err)) {
        ok = err->kind == ERROR_INPUT && abandon(shard, &job, &summary, err);
    } else if (ok && shard->session->checkpoint.lost_output) {
        error_put(err, ERROR_INPUT, "topic %s has lost its events", shard->session->checkpoint.lost_output);
        ok = abandon(shard, &job, &summary, err);
    } else if (ok && build_plan(shard, &job, err) && open_writer(shard, &job, err)) {
        if (json_doc_get_string(progress, "ticket"))
            plan_approve(job.plan);
        ok = finish(shard, &job, &summary, err);
    } else if (ok) {
        ok = err->kind == ERROR_INPUT && abandon(shard, &job, &summary, err);
    }
    job_end(&job);
    plan_summary_free(&summary);
    buffer_free(&key);
    return ok;
}

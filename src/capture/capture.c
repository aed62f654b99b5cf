#include "capture/capture.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/change_log.h"
#include "diff/guard.h"
#include "diff/older.h"

bool capture_write_report(const char *file, const json_t *report, struct error *err)
{
    struct buffer line = {0};
    json_doc_write(&line, json_deep_copy(report));
    buffer_add_char(&line, '\n');
    bool ok = !file || file_append(file, buffer_bytes(&line), err);
    buffer_free(&line);
    return ok;
}

static bool report(struct capture *capture, struct report *facts, struct error *err)
{
    facts->meta = &capture->state.meta;
    facts->started_ms = capture->started_ms;
    facts->finished_ms = clock_wall_ms();
    json_t *json = report_to_json(facts);
    bool is_logged = facts->status == STATUS_APPLIED && capture->delivery.log_dir && facts->summary->events;
    bool ok = (!is_logged || change_log_report(capture->delivery.log_dir, facts->summary, json, err)) &&
              capture_write_report(capture->report_file, json, err);
    capture_state_add_report(&capture->state, json);
    if (facts->status == STATUS_APPLIED) {
        struct buffer line = {0};
        report_describe(json, &line);
        log_info("snapshot %s", buffer_string(&line));
        buffer_free(&line);
    }
    json_decref(json);
    return ok;
}

static bool store_item(void *context, const struct plan_item *item, struct error *err)
{
    struct capture_state *state = context;
    return store_apply(state->store, item, &state->meta.state, err);
}

/* Delivers, stores and reports a plan. The caller removes its file. */
static bool carry_out(struct capture *capture, struct plan *plan, struct error *err)
{
    struct capture_state *state = &capture->state;
    const struct plan_summary *summary = plan_summary(plan);
    bool is_stored = summary->seq <= state->meta.seq;
    fault_point("capture-deliver");
    if (!deliver_plan(&capture->delivery, plan, is_stored ? NULL : store_item, state, err)) {
        if (!*err->hint && summary->events)
            error_put_hint(err, "no change is lost: the next run delivers them all first");
        return false;
    }
    fault_point("capture-store");
    if (!is_stored) {
        stream_meta_advance(&state->meta, summary, clock_wall_ms());
        if (!capture_state_commit(state, err))
            return false;
    }
    fault_point("capture-report");
    return report(capture,
                  &(struct report){.stream = summary->stream,
                                   .snapshot = summary->snapshot,
                                   .status = STATUS_APPLIED,
                                   .summary = summary},
                  err);
}

/* A run that fails after finishing a leftover plan leaves events in --output that a script
 * will not have read. The next run adds to them, where it would otherwise replace the file. */
static bool note_unread(const struct capture *capture, struct error *err)
{
    const struct delivery *delivery = &capture->delivery;
    struct buffer note = {0};
    buffer_add_sized(&note, bytes_of(delivery->file));
    buffer_add_varint(&note, delivery->kept_bytes);
    buffer_add_bytes(&note, buffer_bytes(&delivery->header));
    bool ok = !delivery->file || file_replace(capture->state.paths[CAPTURE_UNREAD],
                                              capture->state.paths[CAPTURE_DRAFT], buffer_bytes(&note), err);
    buffer_free(&note);
    return ok;
}

static bool keep_unread(struct capture *capture, struct error *err)
{
    struct delivery *delivery = &capture->delivery;
    const char *path = capture->state.paths[CAPTURE_UNREAD];
    struct buffer note = {0};
    struct stat status;
    uint64_t size;
    bool ok = !delivery->file || !file_exists(path) || file_load(path, 16 * MIB, &note, err);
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

bool capture_finish_leftover(struct capture *capture, struct error *err)
{
    struct capture_state *state = &capture->state;
    const char *path = state->paths[CAPTURE_PLAN];
    struct plan *plan = NULL;
    if (capture->delivery.sink)
        capture->delivery.sink->history = history_of(&state->meta);
    if (!keep_unread(capture, err))
        return false;
    if (!file_exists(path))
        return true;
    /* On a damaged state, every run would deliver the plan again and then fail. */
    bool ok = capture_state_verify(state, err) && plan_load(path, &plan, err);
    if (ok && plan_summary(plan)->seq >= state->meta.seq) {
        log_info("first delivering snapshot %s, which an earlier run did not finish",
                 plan_summary(plan)->snapshot);
        ok = carry_out(capture, plan, err) && note_unread(capture, err);
        if (!ok && (err->kind == ERROR_SYSTEM || err->kind == ERROR_INPUT || err->kind == ERROR_USAGE))
            offer_reset(plan_summary(plan), err);
    }
    plan_free(plan);
    return ok && file_remove(path, err);
}

static bool publish(struct capture *capture, struct plan *plan, struct error *err)
{
    struct capture_state *state = &capture->state;
    const struct plan_summary *summary = plan_summary(plan);
    bool is_held = summary->approved;
    /* With no events there is nothing that could be half delivered. */
    if ((summary->events && !plan_save(plan, state->paths[CAPTURE_PLAN], err)) ||
        (!is_held && !file_remove(state->paths[CAPTURE_HELD], err)) || !carry_out(capture, plan, err))
        return false;
    struct error untidy;
    if (!store_tidy(state->store, &untidy) && untidy.kind != ERROR_STOPPED)
        log_warning("the snapshot is applied, but the state could not be compacted: %s", untidy.message);
    /* Last of all: until the run has succeeded, its output may go unread. */
    unlink(state->paths[CAPTURE_HELD]);
    unlink(state->paths[CAPTURE_UNREAD]);
    unlink(state->paths[CAPTURE_PLAN]);
    return true;
}

bool capture_approve(struct capture *capture, struct plan *held, struct error *err)
{
    plan_approve(held);
    return deliver_register(&capture->delivery, held, err) && publish(capture, held, err);
}

static bool make_plan(struct capture *capture, const struct capture_input *input,
                      struct plan_request *request, uint64_t *rows, struct plan **plan, struct error *err)
{
    struct collector *collector = NULL;
    request->snapshot = input->snapshot;
    request->ts_ms = input->time.ms;
    request->time = input->time;
    request->meta = &capture->state.meta;
    request->reference = store_reference(capture->state.store);
    bool ok = collector_open(input->pipeline, request->meta, request->reference, &collector, err) &&
              collector_read(collector, input->source, err) && plan_build(collector, request, plan, err);
    *rows = collector ? collector_rows(collector) : 0;
    collector_close(collector);
    return ok;
}

/* *err is why the snapshot is not applied, and stays so unless this fails too. */
static bool turn_down(struct capture *capture, const struct capture_input *input, struct plan *plan,
                      uint64_t rows, struct error *err)
{
    struct error cause = *err;
    bool is_held = cause.kind == ERROR_HELD;
    struct report facts = {.stream = input->pipeline->stream,
                           .snapshot = input->snapshot,
                           .status = is_held ? STATUS_HELD : STATUS_REJECTED,
                           .cause = &cause,
                           .summary = is_held ? plan_summary(plan) : NULL,
                           .rows = rows};
    if (is_held)
        plan_hold(plan, cause.message, clock_wall_ms());
    if ((is_held && !plan_save(plan, capture->state.paths[CAPTURE_HELD], err)) ||
        !report(capture, &facts, err))
        return false;
    *err = cause;
    return is_held && error_wrap(err, "snapshot %s is held", input->snapshot);
}

static struct predecessor predecessor_of(const struct plan *plan)
{
    return plan ? (struct predecessor){plan_summary(plan)->snapshot, plan_summary(plan)->time}
                : (struct predecessor){0};
}

/* On failure *newer_id is the caller's to free. A plan that cannot be read gives no time: a damaged held
 * one must not keep the next snapshot from replacing it. */
static bool check_time(const struct capture_state *state, const struct capture_input *input, char **newer_id,
                       struct error *err)
{
    struct predecessors before = {.applied = {state->meta.snapshot, state->meta.time}};
    struct plan *undelivered = NULL, *held = NULL;
    struct error ignored;
    const char *id = NULL;

    /* Only a dry run still finds one, and a real run would have applied it by now. */
    if (file_exists(state->paths[CAPTURE_PLAN]) &&
        plan_load(state->paths[CAPTURE_PLAN], &undelivered, &ignored))
        before.applied = predecessor_of(undelivered);
    else if (capture_state_held(state, &held, &ignored))
        before.held = predecessor_of(held);
    bool ok = older_check(input->pipeline->stream, input->snapshot, input->time, &before, clock_wall_ms(),
                          &id, err);
    *newer_id = memory_string(id);
    plan_free(undelivered);
    plan_free(held);
    return ok;
}

/* False if the snapshot is skipped, which it reports. */
static bool admit(struct capture *capture, const struct capture_input *input, struct error *err)
{
    struct error cause;
    char *newer_id;
    if (check_time(&capture->state, input, &newer_id, &cause))
        return true;
    struct report facts = {.stream = input->pipeline->stream,
                           .snapshot = input->snapshot,
                           .status = STATUS_SKIPPED,
                           .cause = &cause,
                           .older_than = newer_id};
    if (report(capture, &facts, err)) {
        log_warning("snapshot %s skipped: %s", input->snapshot, cause.message);
        error_put(err, ERROR_INPUT, "snapshot %s is skipped", input->snapshot);
        error_put_hint(err, "%s", cause.hint);
    }
    free(newer_id);
    return false;
}

bool capture_snapshot(struct capture *capture, const struct capture_input *input, struct error *err)
{
    const struct pipeline *pipeline = input->pipeline;
    struct capture_state *state = &capture->state;
    struct plan_request request = {.destination = capture->delivery.description.data,
                                   .draft_path = state->paths[CAPTURE_DRAFT]};
    struct plan *plan = NULL;
    uint64_t rows = 0;
    if (!admit(capture, input, err))
        return false;
    /* After a restore the state is behind the log, whose files must not be replaced. */
    if (capture->delivery.log_dir)
        state->meta.seq =
            MAX_OF(state->meta.seq, change_log_last_seq(capture->delivery.log_dir, pipeline->stream));
    bool ok = deliver_prepare(&capture->delivery, pipeline->stream, pipeline->policy.emit,
                              pipeline->rules.key.count > 0, &request.message_limit_bytes, err) &&
              make_plan(capture, input, &request, &rows, &plan, err) &&
              guard_check(&pipeline->policy, plan_summary(plan), err) &&
              deliver_register(&capture->delivery, plan, err);
    if (ok)
        ok = publish(capture, plan, err);
    else if (err->kind == ERROR_HELD || err->kind == ERROR_INPUT)
        ok = turn_down(capture, input, plan, rows, err);
    plan_free(plan);
    return ok;
}

bool capture_dry_run(struct capture *capture, const struct capture_input *input, struct error *err)
{
    struct plan *plan = NULL;
    if (file_exists(capture->state.paths[CAPTURE_PLAN]))
        log_warning("an earlier run did not finish its delivery; a real run would do that first");
    char *newer_id;
    if (!check_time(&capture->state, input, &newer_id, err)) {
        free(newer_id);
        return error_wrap(err, "the snapshot would be skipped");
    }
    bool ok = make_plan(capture, input, &(struct plan_request){0}, &(uint64_t){0}, &plan, err) &&
              deliver_print(plan, &input->pipeline->output, err);
    if (ok && !guard_check(&input->pipeline->policy, plan_summary(plan), err))
        ok = error_wrap(err, "the snapshot would be held");
    plan_free(plan);
    return ok;
}

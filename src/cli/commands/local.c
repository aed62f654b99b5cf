/* `status`, `held`, `approve` and `reset` on the state of `capture`. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/capture.h"
#include "capture/reset.h"
#include "cli/commands/commands.h"
#include "cli/commands/control.h"
#include "cli/commands/folders.h"
#include "cli/options/outputs.h"

enum { STATUS_REPORTS = 5 };

static bool has_state(const struct invocation *invocation)
{
    struct strings found = {0};
    folders_list(invocation, FOLDERS_OF_CAPTURE, &found);
    bool any = found.count > 0;
    strings_free(&found);
    return any;
}

bool local_is_meant(const struct invocation *invocation)
{
    const struct options *options = invocation->streams[0];
    return has_state(invocation) ||
           !(options_given(options, OPTION_BROKERS) || options_list(options, OPTION_KAFKA_PROPERTY)->count);
}

static json_t *describe_stream(const struct capture_state *state, const struct plan *held)
{
    const struct stream_meta *meta = &state->meta;
    const char *phase = file_exists(state->paths[CAPTURE_PLAN]) ? "publishing"
                        : held                                  ? "held"
                        : meta->seq                             ? "idle"
                                                                : "new";
    json_t *reports = capture_state_reports(state);
    while (json_array_size(reports) > STATUS_REPORTS)
        json_array_remove(reports, 0);
    return json_pack("{s:o,s:i,s:s,s:I,s:I,s:s,s:I,s:n,s:o?,s:o,s:o}", "stream",
                     json_doc_string(folder_stream(state->dir)), "shard", 0, "phase", phase, "seq",
                     (json_int_t)meta->seq, "keys", (json_int_t)meta->state.count, "reset",
                     reset_names[meta->reset], "applied_ms", (json_int_t)meta->applied_ms, "lag", "held",
                     held ? capture_state_held_report(state, held) : NULL, "reports", reports, "later_reset",
                     stream_meta_later_reset_to_json(meta));
}

/* Appends each stream's status, or only its held report. */
static bool survey(const struct invocation *invocation, json_t *list, struct error *err)
{
    struct strings dirs = {0};
    bool ok = folders_some(invocation, FOLDERS_OF_CAPTURE, &dirs, err);
    for (size_t i = 0; ok && i < dirs.count; i++) {
        struct capture_state state;
        struct plan *held = NULL;
        ok = capture_state_open(dirs.items[i], STORE_READ, &state, err) &&
             capture_state_held(&state, &held, err);
        if (ok && invocation->command == COMMAND_STATUS)
            json_array_append_new(list, describe_stream(&state, held));
        else if (held)
            json_array_append_new(list, capture_state_held_report(&state, held));
        plan_free(held);
        capture_state_close(&state);
    }
    strings_free(&dirs);
    return ok;
}

static bool print_survey(const struct invocation *invocation, bool (*print)(json_t *, bool, struct error *),
                         struct error *err)
{
    json_t *list = json_array();
    if (survey(invocation, list, err))
        return print(list, options_flag(invocation->streams[0], OPTION_JSON), err);
    json_decref(list);
    return false;
}

bool local_status(const struct invocation *invocation, struct error *err)
{
    return print_survey(invocation, control_print_status, err);
}

static bool open_only_state(const struct invocation *invocation, enum store_mode mode,
                            struct capture_state *state, struct error *err)
{
    char *dir = NULL;
    bool ok = folders_one(invocation, &dir, err) && capture_state_open(dir, mode, state, err);
    free(dir);
    return ok;
}

bool local_held(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    if (!options_flag(options, OPTION_EVENTS))
        return print_survey(invocation, control_print_held, err);
    struct capture_state state = {0};
    struct output_options output;
    struct plan *held = NULL;
    bool ok = settings_output(options, NULL, TO_STANDARD_OUTPUT, &output, err) &&
              open_only_state(invocation, STORE_READ, &state, err) && capture_state_held(&state, &held, err);
    if (held) {
        log_info("snapshot %s is held: %s", plan_summary(held)->snapshot, plan_summary(held)->held_reason);
        plan_approve(held);
        ok = deliver_print(held, &output, err);
    } else if (ok) {
        log_info("no snapshot is held");
    }
    plan_free(held);
    capture_state_close(&state);
    return ok;
}

/* An approval carries over to a later snapshot that is held for the very same keys and columns. */
static bool covers(const struct capture_state *state, const char *id, const struct plan_summary *held)
{
    json_t *reports = capture_state_reports(state);
    bool found = strcmp(id, held->snapshot) == 0;
    for (size_t i = 0; !found && i < json_array_size(reports); i++) {
        const json_t *report = json_array_get(reports, i);
        found = bytes_equal(bytes_of(json_doc_get_string(report, "snapshot")), bytes_of(id)) &&
                json_doc_get_string(report, "absent_digest") &&
                json_doc_get_hex64(report, "absent_digest") == held->absent_digest &&
                (uint64_t)json_doc_get_int64(report, "seq") + 1 == held->seq;
    }
    json_decref(reports);
    return found;
}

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

/* Only an approval that was cut short is this command's to finish. */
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

static bool confirm(const struct invocation *invocation, const struct capture *capture,
                    const struct plan *held, struct error *err)
{
    if (invocation->operands.count > 1)
        return error_set(err, ERROR_USAGE, "approve takes at most one snapshot id");
    if (!held)
        return error_set(err, ERROR_INPUT, "no snapshot is held, so there is nothing to approve");
    const struct plan_summary *summary = plan_summary(held);
    if (invocation->operands.count && !covers(&capture->state, invocation->operands.items[0], summary)) {
        error_set(err, ERROR_INPUT, "snapshot %s is not held; the one now held is %s",
                  invocation->operands.items[0], summary->snapshot);
        return error_hint(err,
                          "look at it with `snapcdc held --events`, and approve that one if it is right");
    }
    if (!check_destination(capture, summary, err))
        return false;
    json_t *report = capture_state_held_report(&capture->state, held);
    bool ok = invocation->operands.count || control_confirm_approval(report, invocation->streams[0], err);
    json_decref(report);
    return ok;
}

bool local_approve(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    struct capture capture = {.report_file = options_text(options, OPTION_REPORT),
                              .started_ms = clock_wall_ms()};
    struct registry *registry = settings_registry(options);
    struct output_options output;
    enum destination destination;
    struct plan *held = NULL;
    bool ok = outputs_destination(invocation, &destination, err) &&
              settings_output(options, registry, destination, &output, err) &&
              open_only_state(invocation, STORE_DURABLE, &capture.state, err) &&
              outputs_open(options, &output, &capture.delivery, err);
    if (ok && file_exists(capture.state.paths[CAPTURE_PLAN]))
        ok = finish_approval(&capture, err);
    else if (ok)
        ok = capture_state_held(&capture.state, &held, err) && confirm(invocation, &capture, held, err) &&
             capture_state_verify(&capture.state, err) && capture_finish_leftover(&capture, err) &&
             capture_approve(&capture, held, err);
    plan_free(held);
    delivery_free(&capture.delivery);
    capture_state_close(&capture.state);
    registry_free(registry);
    return ok;
}

/* A new stream may start from a baseline too, so its state need not exist. */
static bool open_for_reset(const struct invocation *invocation, enum reset reset, struct capture_state *state,
                           struct error *err)
{
    const struct options *options = invocation->streams[0];
    const char *root = options_text(options, OPTION_STATE);
    enum store_mode mode = options_flag(options, OPTION_YES) ? STORE_DURABLE : STORE_READ;
    if (reset != RESET_BASELINE || !root || invocation->stream_count > 1 || has_state(invocation))
        return open_only_state(invocation, mode, state, err);
    char *dir =
        memory_format("%s/%s", root, options_stream(options) ? options_stream(options) : DEFAULT_STREAM);
    bool ok = capture_state_open(dir, mode, state, err);
    free(dir);
    return ok;
}

/* Returns the reset to make. An unfinished refill may have changed the key, so consumers can hold rows under
 * both, which only another refill is sure to clear. */
static enum reset warn_of_undelivered(const struct plan_summary *summary, enum reset reset)
{
    bool needs_refill = summary->reset == RESET_REFILL && reset == RESET_RESYNC;
    log_warning("snapshot %s is not all delivered, and a reset gives it up%s", summary->snapshot,
                needs_refill ? "; it was a refill, so this reset is one too"
                : summary->key.count
                    ? ""
                    : "; with --no-key, its rows are lost unless the next snapshot has them");
    return needs_refill ? RESET_REFILL : reset;
}

bool local_reset(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    struct capture_state state = {0};
    struct plan *undelivered = NULL;
    enum reset reset;
    bool ok =
        settings_reset(options, &reset, err) && open_for_reset(invocation, reset, &state, err) &&
        (!file_exists(state.paths[CAPTURE_PLAN]) || plan_load(state.paths[CAPTURE_PLAN], &undelivered, err));
    if (undelivered)
        reset = warn_of_undelivered(plan_summary(undelivered), reset);

    /* Once a delivery is given up, the next snapshot needs the reset whatever its settings. */
    json_t *given = settings_given(options),
           *awaited = undelivered ? NULL : stream_meta_new_settings(&state.meta, given);
    if (ok &&
        control_confirm_reset(folder_stream(state.dir), reset, awaited, state.meta.state.count, options))
        ok = capture_reset(&state, reset, awaited, undelivered, err);
    json_decref(awaited);
    json_decref(given);
    plan_free(undelivered);
    capture_state_close(&state);
    return ok;
}

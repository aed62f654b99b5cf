/* `status`, `held`, `approve` and `reset` on the state of `capture`. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/approve.h"
#include "capture/reset.h"
#include "cli/commands/commands.h"
#include "cli/commands/control.h"
#include "cli/commands/folders.h"
#include "cli/options/outputs.h"
#include "state/resend.h"
#include "stream/scope_holds.h"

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

typedef bool print_function(const struct status_list *shards, const struct options *options,
                            struct error *err);

static bool print_streams(const struct invocation *invocation, print_function *print, struct error *err)
{
    struct strings dirs = {0};
    struct status_list streams = {0};
    bool ok = folders_some(invocation, FOLDERS_OF_CAPTURE, &dirs, err);
    for (size_t i = 0; ok && i < dirs.count; i++)
        ok = capture_state_status(dirs.items[i], status_list_add(&streams), err);
    ok = ok && print(&streams, invocation->streams[0], err);
    status_list_free(&streams);
    strings_free(&dirs);
    return ok;
}

bool local_status(const struct invocation *invocation, struct error *err)
{
    return print_streams(invocation, control_print_status, err);
}

static bool open_only_state(const struct invocation *invocation, enum store_mode mode,
                            struct capture_state *state, struct error *err)
{
    char *dir = NULL;
    bool ok = folders_one(invocation, &dir, err) && capture_state_await(dir, mode, state, err);
    free(dir);
    return ok;
}

bool local_held(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    if (!options_flag(options, OPTION_EVENTS))
        return print_streams(invocation, control_print_held, err);
    struct capture_state state = {0};
    struct output_options output;
    bool ok = settings_output(options, NULL, TO_STANDARD_OUTPUT, &output, err) &&
              open_only_state(invocation, STORE_READ, &state, err) &&
              capture_print_held(&state, &output, err);
    capture_state_close(&state);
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
    struct approval approval;
    bool ok = control_approval(invocation, &approval, err) &&
              outputs_destination(invocation, &destination, err) &&
              settings_output(options, registry, destination, &output, err) &&
              open_only_state(invocation, STORE_DURABLE, &capture.state, err) &&
              outputs_open(options, capture_state_stream(capture.state.dir), &output, &capture.delivery, err);
    capture.delivery.appends = capture.state.has_service;
    ok = ok && capture_approve(&capture, &approval, err);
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

static bool resend_keys(struct capture_state *state, enum reset reset, const struct options *options,
                        struct error *err)
{
    bool is_confirmed = options_flag(options, OPTION_YES);
    struct key_set keys = {0};
    size_t count = 0;

    bool ok = control_read_keys(options, reset, &state->meta, &keys, err) &&
              capture_state_load_hold(state, NULL, err) &&
              control_check_no_plan(hold_is_set(&state->hold) || scope_holds_count(&state->meta) ||
                                        file_exists(state->paths[CAPTURE_PLAN]),
                                    err) &&
              (is_confirmed ? resend_mark(state->store, &keys, NULL, NULL, &count, err)
                            : resend_count(state->store, &keys, &count, err));
    if (ok && !count)
        ok = error_set(err, ERROR_INPUT, "the state has none of those keys");
    if (ok)
        log_info("%s has %zu of the %zu keys; its next snapshot %s send those again, as new",
                 capture_state_stream(state->dir), count, keys.keys.count, is_confirmed ? "will" : "would");
    ok = ok && (!control_is_confirmed(options) || capture_state_commit(state, err));
    key_set_free(&keys);
    return ok;
}

bool local_reset(const struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->streams[0];
    json_t *given = settings_given(options);
    struct capture capture = {0};
    struct capture_reset reset = {0};
    enum reset asked;
    bool has_keys = options_given(options, OPTION_KEYS);
    bool ok = settings_reset(options, &asked, err) &&
              open_for_reset(invocation, asked, &capture.state, err) &&
              (has_keys ? resend_keys(&capture.state, asked, options, err)
                        : capture_reset_prepare(&capture.state, asked, given, &reset, err));
    if (ok && !has_keys &&
        control_confirm_reset(capture_state_stream(capture.state.dir), reset.reset, reset.awaited,
                              capture.state.meta.state.count, options))
        ok = capture_reset(&capture, &reset, err);
    capture_reset_free(&reset);
    capture_state_close(&capture.state);
    json_decref(given);
    return ok;
}

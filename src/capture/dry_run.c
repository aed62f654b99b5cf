/* `capture --dry-run`: a backend that prints the plan and stores nothing. */
#include "capture/capture.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

static bool prepare(struct stream *stream, struct plan_request *request, struct error *err)
{
    const struct capture *capture = stream->context;
    (void)err;
    request->reference = store_reference(capture->state.store);
    return true;
}

static bool print(struct stream *stream, struct stream_snapshot *snapshot, struct error *err)
{
    return deliver_print(snapshot->plan, &stream->pipeline->output, err);
}

static bool print_held(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                       struct error *err)
{
    (void)report;
    return snapshot->is_partly_applied || print(stream, snapshot, err);
}

static bool drop_report(struct stream *stream, struct stream_snapshot *snapshot, struct report *report,
                        struct error *err)
{
    (void)stream, (void)snapshot, (void)report, (void)err;
    return true;
}

/* A real run would have applied a leftover plan by now. A plan that cannot be read gives no time. */
static void load_predecessors(struct capture_state *state)
{
    struct plan *undelivered = NULL;
    struct error ignored;

    if (file_exists(state->paths[CAPTURE_PLAN])) {
        log_warning("an earlier run did not finish its delivery; a real run would do that first");
        plan_load(state->paths[CAPTURE_PLAN], &undelivered, &ignored);
    }
    if (!undelivered) {
        capture_state_load_hold(state, NULL, &ignored);
        return;
    }
    free(state->meta.snapshot);
    state->meta.snapshot = memory_string(plan_summary(undelivered)->snapshot);
    state->meta.time = plan_summary(undelivered)->time;
    plan_free(undelivered);
}

bool capture_dry_run(struct capture *capture, const struct capture_input *input, struct error *err)
{
    struct stream stream = capture_backend_stream(capture, input->pipeline->stream);
    struct stream_snapshot snapshot = capture_input_snapshot(capture, input);
    /* A dry run opens no destination, so it has no schemas to register. */
    struct stream_backend backend = {.now_ms = stream.backend->now_ms,
                                     .prepare = prepare,
                                     .register_schemas = stream.backend->register_schemas,
                                     .publish = print,
                                     .commit = drop_report,
                                     .hold = print_held,
                                     .report = drop_report};
    struct decision decision;

    stream.backend = &backend;
    stream.pipeline = input->pipeline;
    load_predecessors(&capture->state);
    bool ok = stream_decide(&stream, &snapshot, &decision, err);
    stream_snapshot_free(&snapshot);
    if (!ok || decision.status == STATUS_APPLIED)
        return ok;
    *err = decision.cause;
    return decision.status != STATUS_REJECTED &&
           error_wrap(err, "the snapshot would be %s%s", decision.is_partly_applied ? "partly " : "",
                      status_names[decision.status]);
}

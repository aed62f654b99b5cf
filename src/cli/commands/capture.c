#include "capture/capture.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "capture/folder_health.h"
#include "cli/commands/capture_service.h"
#include "cli/commands/commands.h"
#include "cli/commands/folders.h"
#include "cli/commands/suggest.h"
#include "cli/options/backfill_settings.h"
#include "cli/options/database_streams.h"
#include "cli/options/outputs.h"
#include "cli/options/polling.h"

static size_t workspace_bytes(const struct options *options, const struct pipeline *pipeline,
                              enum destination destination, const struct capture_mode *mode)
{
    size_t sharers = MAX_OF(mode->sharers, 1);
    /* Each producer has an eighth of all the memory, however many there are. */
    if (destination == TO_TOPIC)
        return pipeline->workspace.memory_bytes / (sharers > 1 ? 2 * sharers : 1);
    return settings_memory_alone(options) / sharers;
}

static bool open_outputs(const struct options *options, const struct pipeline *pipeline,
                         const struct capture_mode *mode, struct capture *capture, struct error *err)
{
    if (!outputs_open(options, pipeline->stream, &pipeline->output, &capture->delivery, err))
        return false;
    capture_state_set_service(&capture->state, mode->is_service);
    capture->delivery.appends = mode->is_service;
    return capture_finish_leftover(capture, err);
}

/* A snapshot that is held or rejected has a report, and so has a service's poll that fails. */
static bool stops_stream(const struct capture_state *state, enum error_kind kind)
{
    return state->meta.seq && !state->is_cache &&
           (kind == ERROR_USAGE || kind == ERROR_STATE || kind == ERROR_DAMAGED || kind == ERROR_SYSTEM ||
            kind == ERROR_RETRY);
}

static bool capture_one(const struct invocation *invocation, const struct capture_mode *mode,
                        struct error *err)
{
    const struct options *options;
    enum destination destination;
    if (!invocation_one_stream(invocation, &options, err) ||
        !outputs_destination(invocation, &destination, err))
        return false;
    if (settings_lack_key(options))
        return options_given(options, OPTION_SOURCE) ? database_stream_lacks_key(options, err)
                                                     : suggest_key(invocation, options, err);
    if (!options_require(options, OPTION_STATE, err))
        return false;

    bool is_dry = options_flag(options, OPTION_DRY_RUN);
    struct pipeline pipeline;
    struct capture capture = {.report_file = options_text(options, OPTION_REPORT),
                              .listener = mode->listener,
                              .started_ms = clock_wall_ms()};
    char *snapshot = settings_snapshot_id(options), *dir = NULL;
    struct capture_input input = {
        .pipeline = &pipeline, .snapshot = snapshot, .time = settings_snapshot_time(options, TIME_ARRIVAL)};
    struct backfill backfill = {0};
    if (options_given(options, OPTION_OLDER) && !options_given(options, OPTION_AS_OF) &&
        !options_flag(options, OPTION_BACKFILL))
        log_warning("--older has no effect without --as-of");
    bool ok = settings_pipeline(options, COMMAND_CAPTURE,
                                is_dry && destination != TO_TOPIC ? TO_STANDARD_OUTPUT : destination,
                                &pipeline, err) &&
              backfill_settings(invocation, options, &backfill, err);
    if (ok) {
        dir = memory_format("%s/%s", options_text(options, OPTION_STATE), pipeline.stream);
        pipeline.workspace.dir = is_dry ? pipeline.workspace.dir : dir;
        pipeline.workspace.memory_bytes = workspace_bytes(options, &pipeline, destination, mode);
    }
    ok = ok && capture_state_open(dir, is_dry ? STORE_READ : STORE_DURABLE, &capture.state, err) &&
         (is_dry || open_outputs(options, &pipeline, mode, &capture, err)) &&
         capture_check_state(&capture, &pipeline, err);
    if (ok && backfill.count)
        ok = backfill_run(&backfill, is_dry ? BACKFILL_DRY_RUN : BACKFILL_APPLY, &capture, &pipeline, err);
    else if (ok)
        ok = settings_source(options, &invocation->operands, &pipeline.input, &input.source, err) &&
             (is_dry ? capture_dry_run : capture_snapshot)(&capture, &input, err);

    if (!is_dry && capture.state.store && (ok || !stop_requested()))
        folder_health_note(dir,
                           !ok && !mode->is_service && stops_stream(&capture.state, err->kind) ? err : NULL);
    if (input.source)
        input.source->close(input.source);
    delivery_free(&capture.delivery);
    capture_state_close(&capture.state);
    settings_free(&pipeline);
    free(backfill.files);
    free(snapshot);
    free(dir);
    return ok;
}

static bool capture_once(const struct invocation *invocation, struct error *err)
{
    return capture_one(invocation, &(struct capture_mode){0}, err);
}

static bool is_service(const struct invocation *invocation)
{
    bool repeats = false;
    for (size_t i = 0; i < invocation->stream_count; i++)
        repeats |= polling_repeats(invocation, invocation->streams[i]);
    return repeats;
}

/* The tables that the streams under --state have read. A state that cannot be opened fails in its turn. */
static void list_known_tables(const struct invocation *invocation, struct strings *out)
{
    struct invocation unnamed = *invocation;
    struct strings folders = {0};
    unnamed.streams = &unnamed.shared;
    unnamed.stream_count = 1;
    folders_list(&unnamed, FOLDERS_OF_CAPTURE, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        struct capture_state state = {0};
        if (capture_state_open(folders.items[i], STORE_READ, &state, &(struct error){0}) &&
            rules_source_table(state.meta.settings))
            strings_add(out, bytes_of(rules_source_table(state.meta.settings)));
        capture_state_close(&state);
    }
    strings_free(&folders);
}

bool command_capture(const struct invocation *invocation, struct error *err)
{
    struct strings known = {0};
    if (!backfill_settings_check(invocation, err))
        return false;
    if (options_given(invocation->shared, OPTION_TABLES))
        list_known_tables(invocation, &known);
    bool ok = is_service(invocation) ? capture_service_run(invocation, &known, capture_one, err)
                                     : database_streams_each(invocation, &known, capture_once, err);
    strings_free(&known);
    return ok;
}

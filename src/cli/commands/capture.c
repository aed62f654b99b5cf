#include "capture/capture.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/commands/commands.h"
#include "cli/commands/folders.h"
#include "cli/commands/suggest.h"
#include "cli/options/database_streams.h"
#include "cli/options/outputs.h"

static bool check_age(const struct stream_meta *meta, const struct pipeline *pipeline,
                      const struct options *options, struct error *err)
{
    int64_t limit_ms = options_number(options, OPTION_MAX_STATE_AGE),
            age_ms = clock_wall_ms() - meta->applied_ms;
    if (limit_ms < 0 || !meta->applied_ms || stream_meta_reset_for(meta, pipeline) != RESET_NONE ||
        age_ms <= limit_ms)
        return true;
    error_set(err, ERROR_STATE,
              "the state has expired: its last snapshot was applied %" PRId64
              " s ago, and --max-state-age is %s",
              age_ms / 1000, options_text(options, OPTION_MAX_STATE_AGE));
    return error_hint(err, "if it is the right state, raise --max-state-age; otherwise restore a newer one, "
                           "or run `snapcdc reset --resync`");
}

static bool capture_stream(const struct invocation *invocation, struct error *err)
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
                              .started_ms = clock_wall_ms()};
    char *snapshot = settings_snapshot_id(options), *dir = NULL;
    struct capture_input input = {&pipeline, NULL, snapshot, settings_snapshot_time(options, TIME_ARRIVAL)};
    if (options_given(options, OPTION_OLDER) && !options_given(options, OPTION_AS_OF))
        log_warning("--older has no effect without --as-of");
    bool ok = settings_pipeline(options, COMMAND_CAPTURE,
                                is_dry && destination != TO_TOPIC ? TO_STANDARD_OUTPUT : destination,
                                &pipeline, err);
    if (ok) {
        dir = memory_format("%s/%s", options_text(options, OPTION_STATE), pipeline.stream);
        pipeline.workspace.dir = is_dry ? pipeline.workspace.dir : dir;
        pipeline.workspace.memory_bytes =
            destination == TO_TOPIC ? pipeline.workspace.memory_bytes : settings_memory_alone(options);
    }
    ok = ok && capture_state_open(dir, is_dry ? STORE_READ : STORE_DURABLE, &capture.state, err) &&
         (is_dry || (outputs_open(options, &pipeline.output, &capture.delivery, err) &&
                     capture_finish_leftover(&capture, err))) &&
         stream_meta_check(&capture.state.meta, &pipeline, err) &&
         check_age(&capture.state.meta, &pipeline, options, err) &&
         settings_source(options, &invocation->operands, &pipeline.input, &input.source, err) &&
         (is_dry ? capture_dry_run : capture_snapshot)(&capture, &input, err);

    if (input.source)
        input.source->close(input.source);
    delivery_free(&capture.delivery);
    capture_state_close(&capture.state);
    settings_free(&pipeline);
    free(snapshot);
    free(dir);
    return ok;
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
    if (options_given(invocation->shared, OPTION_TABLES))
        list_known_tables(invocation, &known);
    bool ok = database_streams_each(invocation, &known, capture_stream, err);
    strings_free(&known);
    return ok;
}

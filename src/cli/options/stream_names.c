#include "cli/options/stream_names.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/stop.h"
#include "cli/options/database_streams.h"

enum { LOOKUP_TIMEOUT_MS = 5000 };

static bool name_for_table(struct options *options, struct error *err)
{
    struct table_request request = {.url = options_text(options, OPTION_SOURCE),
                                    .timeout_ms = LOOKUP_TIMEOUT_MS,
                                    .name = options_text(options, OPTION_SOURCE_TABLE)};
    struct source_tables found = {0};
    bool ok = request.url && source_tables_find(&request, &found, err)
                  ? options_name_stream(options, found.items->stream, err)
                  : stop_check(err) && database_stream_guess_name(options, err);
    source_tables_free(&found);
    return ok;
}

bool stream_names_resolve(const struct invocation *invocation, struct invocation *out, struct error *err)
{
    /* `held --events` makes its streams as `run` does, and so needs the sections. */
    bool means_all = options_given(invocation->shared, OPTION_TABLES) &&
                     !options_given(invocation->shared, OPTION_STREAM) &&
                     !options_flag(invocation->shared, OPTION_EVENTS);
    *out = *invocation;
    out->stream_count = means_all ? 1 : invocation->stream_count;
    out->streams = memory_new(out->stream_count, sizeof(struct options *));
    for (size_t i = 0; i < out->stream_count; i++) {
        struct options *options = out->streams[i] =
            options_derive(means_all ? invocation->shared : invocation->streams[i]);
        if (!options_stream(options) && options_given(options, OPTION_SOURCE_TABLE) &&
            !name_for_table(options, err))
            return false;
    }
    return true;
}

void stream_names_free(struct invocation *resolved)
{
    for (size_t i = 0; i < resolved->stream_count; i++)
        options_free(resolved->streams[i]);
    free(resolved->streams);
}

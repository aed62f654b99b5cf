#include "apply/sink.h"

#include <stdlib.h>

#include "apply/applier.h"
#include "apply/destination.h"
#include "base/memory.h"

struct apply_sink {
    struct change_sink base;
    struct apply_options options;
    struct applier *applier; /* during a snapshot */
};

static bool begin(struct change_sink *base, const char *stream, bool changes_only, struct error *err)
{
    struct apply_sink *sink = (struct apply_sink *)base;
    sink->options.stream = stream;
    sink->options.changes_only = changes_only;
    return applier_open(&sink->options, &sink->applier, err);
}

static bool add(struct change_sink *base, const struct change *change, struct error *err)
{
    const struct apply_sink *sink = (struct apply_sink *)base;
    struct change renamed = *change;
    if (sink->options.op_names[change->op])
        renamed.op_name = bytes_of(sink->options.op_names[change->op]);
    return applier_add(sink->applier, &renamed, NULL, err);
}

static bool declare(struct change_sink *base, const struct change *change, struct error *err)
{
    return applier_declare(((struct apply_sink *)base)->applier, change, err);
}

static bool finish(struct change_sink *base, struct error *err)
{
    return applier_flush(((struct apply_sink *)base)->applier, APPLIER_END, err);
}

static void end(struct change_sink *base)
{
    struct apply_sink *sink = (struct apply_sink *)base;
    applier_close(sink->applier);
    sink->applier = NULL;
}

static void close_sink(struct change_sink *base)
{
    free(base);
}

bool apply_sink_open(const struct apply_options *options, struct change_sink **out, struct error *err)
{
    struct destination *destination = NULL;
    if (!destination_new(options, APPLY_WRITE, &destination, err))
        return false;
    bool whole_events = destination->whole_events;
    destination->calls->close(destination);

    struct apply_sink *sink = memory_new(1, sizeof *sink);
    *sink = (struct apply_sink){.base = {begin, add, declare, finish, end, close_sink, whole_events},
                                .options = *options};
    sink->options.source_types = true;
    *out = &sink->base;
    return true;
}

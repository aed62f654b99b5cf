/* Takes a snapshot's events in the same process, in no output format. */
#pragma once

#include "event/reader.h"

struct change_sink {
    /* `changes_only` says that the sink should have rows of the stream already, which will not come again. */
    bool (*begin)(struct change_sink *sink, const char *stream, bool changes_only, struct error *err);
    bool (*add)(struct change_sink *sink, const struct change *change, struct error *err);

    /* In place of events, for a stream that has no row yet: a change whose key is null in every part. */
    bool (*declare)(struct change_sink *sink, const struct change *change, struct error *err);

    /* Succeeds only once every event is durable. If a snapshot comes again, the events that the sink has
     * had are skipped. */
    bool (*finish)(struct change_sink *sink, struct error *err);

    /* Follows every `begin`, even one that failed. Drops what is not durable yet. */
    void (*end)(struct change_sink *sink);
    void (*close)(struct change_sink *sink);

    bool whole_events; /* it also wants `before`, `diff` and `hop_hash` */
};

/* Polls a shard's input, and offers the rows of the live snapshot as a `struct source`.
 *
 * A collector that reads the source therefore fetches and decodes at the same time. The source ends when
 * `progress.ended` is set, or when its snapshot is no longer live. */
#pragma once

#include "shard/forward_read.h"
#include "shard/reread.h"

struct input_source {
    struct source source; /* first, to be cast */
    struct input_topic *topic;
    struct reread *reread; /* or NULL, for the forward read */

    /* The forward read also ends if nothing comes for `wait_ms`, or at `deadline_ms`. */
    int64_t wait_ms, deadline_ms;
    struct read_progress progress;
    uint64_t polls;
    struct error failure; /* of a poll that was made for the source's reader */
};

/* The source needs no closing. */
void input_source_init(struct input_source *input, struct input_topic *topic);

/* Polls the log once, and buffers what comes. */
bool input_source_poll(struct input_source *input, struct error *err);

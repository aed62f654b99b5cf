/* The first read of the input: forward from the boundary's positions, one pass at a time. Each record is
 * noted in the boundary, and buffered with its snapshot. */
#pragma once

#include "shard/input_topic.h"

/* What the items taken so far mean for the caller, who zeroes it before a run of them. */
struct read_progress {
    bool ended;    /* stop polling: a pass has ended or is wanted, or a position was lost */
    bool received; /* a record came, or a pass ended */

    /* A snapshot that has buffered enough to be worth collecting while it arrives, or NULL. It is valid
     * only until the next item. */
    struct snapshot_buffer *ready;
};

/* As input_reader_begin_pass(). */
bool forward_read_begin_pass(struct input_topic *topic, bool *resized, struct error *err);

/* Seeks to the boundary's positions, unless the log is there already. */
bool forward_read_resume(struct input_topic *topic, struct error *err);

/* A row of the live snapshot goes to `batch`, if that is not NULL. */
bool forward_read_item(struct input_topic *topic, const struct topic_item *item, struct batch *batch,
                       struct read_progress *progress, struct error *err);

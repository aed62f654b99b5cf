/* A target's position in files, in standard input, and in the events of --output-to.
 *
 * A file may be replaced, joined to others or piped, so a byte offset would say nothing. But a snapshot's
 * events always come in one order. So a target identifies a segment of them by its first event, and counts
 * how many are applied. When the segment comes again, that many are skipped, and a digest then proves that
 * they were the same events. */
#pragma once

#include "apply/destination.h"

/* A zeroed struct is at the start of the input. */
struct file_position {
    struct segment segment;
    uint64_t seen, seen_digest; /* of the segment's events in this input */
    bool in_order;              /* it is known that no later snapshot is applied */
    struct buffer stream, snapshot, text;
    uint64_t snapshot_digest, event_digest; /* of the current event */
};

/* Makes the event the current one. True if it starts a segment; commit the earlier events first. */
bool file_position_next(struct file_position *position, const struct change *change);

/* Says whether the current event is applied already. One that cannot be applied in order is ERROR_INPUT. */
bool file_position_check(struct file_position *position, struct target *target, const struct change *change,
                         bool starts, bool *applied, struct error *err);

/* Counts the current event into the segment, once it is among the edits of the next commit. */
void file_position_advance(struct file_position *position);
void file_position_free(struct file_position *position);

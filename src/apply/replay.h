/* The position in files and standard input.
 *
 * A file may be replaced, joined to others or piped, so the position is in the events themselves. A
 * snapshot's events always come in one order: the books name a passage of them by its first, and
 * count how many are applied. That many are skipped when it comes again, and a digest then proves
 * that they were the same. */
#pragma once

#include "apply/target.h"

/* A zeroed struct is at the start of the input. */
struct replay {
    struct passage passage;
    uint64_t seen, seen_digest; /* of the passage, this time round */
    bool in_order;              /* it is known that no later snapshot is applied */
    struct buffer stream, snapshot, text;
    uint64_t snapshot_digest, event_digest; /* of the event at hand */
};

/* Looks at the next event. True if it starts a passage: commit what came before, then go on. */
bool replay_look(struct replay *replay, const struct change *change);

/* Says whether that event is applied already. One that cannot be applied in order is ERROR_INPUT. */
bool replay_judge(struct replay *replay, const struct target *target, const struct change *change,
                  bool starts, bool *applied, struct error *err);

/* Counts it into the passage, once it is among the edits of the next commit. */
void replay_count(struct replay *replay);
void replay_free(struct replay *replay);

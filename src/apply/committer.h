/* Commits one batch at a time, on a thread of its own if asked, so that the next can be read meanwhile. */
#pragma once

#include <pthread.h>

#include "apply/destination.h"

/* A zeroed struct is idle. From committer_start() to committer_wait(), its thread has the destination and
 * these members to itself. */
struct committer {
    struct target *target;
    struct edits edits;
    struct offsets offsets;
    struct segment segment;
    struct input_position position; /* points to one of those two */
    pthread_t thread;
    const struct stop_condition *condition; /* of the thread that started it */
    bool running;
    bool failed; /* for good, since a later position would pass over the failed batch */
    struct error error;
};

/* Takes the edits, leaving *edits empty, and copies the position. The texts of a segment stay borrowed. The
 * last batch must have been waited for. */
void committer_prepare(struct committer *committer, struct target *target, struct edits *edits,
                       struct input_position position);

enum commit_mode { COMMIT_NOW, COMMIT_IN_BACKGROUND };
void committer_start(struct committer *committer, enum commit_mode mode);

/* Succeeds if every batch so far is committed. `edits` then tells what became of the last one's. */
bool committer_wait(struct committer *committer, struct error *err);
void committer_free(struct committer *committer);

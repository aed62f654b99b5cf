#include "apply/committer.h"

#include <stdlib.h>

#include "base/stop.h"

void committer_prepare(struct committer *committer, struct target *target, struct edits *edits,
                       struct input_position position)
{
    struct edits spare = committer->edits;
    committer->target = target;
    committer->edits = *edits;
    *edits = spare;
    edits_clear(edits);
    if (position.segment)
        committer->segment = *position.segment;
    for (size_t i = 0; position.offsets && i < position.offsets->count; i++)
        *offsets_at(&committer->offsets, i) = position.offsets->items[i];
    committer->position = (struct input_position){position.offsets ? &committer->offsets : NULL,
                                                  position.segment ? &committer->segment : NULL};
}

static void *commit(void *context)
{
    struct committer *committer = context;
    struct target *target = committer->target;
    stop_set_condition(committer->condition);
    committer->failed =
        !target->calls->commit(target, &committer->edits, committer->position, &committer->error);
    return NULL;
}

void committer_start(struct committer *committer, enum commit_mode mode)
{
    committer->condition = stop_condition();
    committer->running =
        mode == COMMIT_IN_BACKGROUND && pthread_create(&committer->thread, NULL, commit, committer) == 0;
    if (!committer->running)
        commit(committer);
}

bool committer_wait(struct committer *committer, struct error *err)
{
    if (committer->running)
        pthread_join(committer->thread, NULL);
    committer->running = false;
    if (committer->failed)
        *err = committer->error;
    return !committer->failed;
}

void committer_free(struct committer *committer)
{
    committer_wait(committer, &(struct error){0});
    edits_free(&committer->edits);
    free(committer->offsets.items);
}

/* `reset` on the state of `capture`. */
#pragma once

#include "capture/state_folder.h"

/* Makes a reset pending, as stream_meta_reset() does, and drops what is held.
 *
 * `undelivered` is the plan in CAPTURE_PLAN, or NULL. It is given up. Consumers may have any of its events,
 * so every key that has one is stored with a hash that no row has: the next snapshot sends its row or its
 * delete, whichever is due. */
bool capture_reset(struct capture_state *state, enum reset reset, json_t *awaited, struct plan *undelivered,
                   struct error *err);

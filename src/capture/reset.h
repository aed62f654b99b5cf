/* `reset` on the state of `capture`. */
#pragma once

#include "capture/capture.h"

/* What a reset will do. It owns what it points to. */
struct capture_reset {
    enum reset reset;         /* which may be stronger than the one asked for */
    json_t *awaited;          /* as for stream_meta_reset() */
    struct plan *undelivered; /* the plan in CAPTURE_PLAN, or NULL */
};

/* Changes nothing, and warns if a delivery would be given up. `given` is as for
 * stream_meta_new_settings(). The caller frees *out, even on failure. */
bool capture_reset_prepare(struct capture_state *state, enum reset reset, json_t *given,
                           struct capture_reset *out, struct error *err);
void capture_reset_free(struct capture_reset *reset);

/* Consumers may have any of an undelivered plan's events. So every key that has one is stored with a hash
 * that no row has, and the next snapshot sends its row or its delete, whichever is due. */
bool capture_reset(struct capture *capture, const struct capture_reset *reset, struct error *err);

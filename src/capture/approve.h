/* `approve` and `held --events` on the state of `capture`. */
#pragma once

#include "capture/capture.h"

/* Publishes the held snapshot, or finishes an approval that was cut short. It is ERROR_USAGE unless the
 * delivery is the one that the snapshot was captured with. */
bool capture_approve(struct capture *capture, const struct approval *approval, struct error *err);

/* Prints the events that approval would publish. */
bool capture_print_held(struct capture_state *state, const struct output_options *output, struct error *err);

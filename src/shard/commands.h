/* The owner's side of `approve` and `reset`.
 *
 * A command's effect, its outcome and the offset past it commit together, so it is carried out once. */
#pragma once

#include "shard/publisher.h"

/* Finds the held snapshot's rows and gives them to log_backend_approve(). */
typedef bool approve_function(void *context, uint64_t ticket, struct error *err);

/* Carries out the commands that have come for this shard. */
bool commands_execute(struct publisher *publisher, approve_function *approve, void *context,
                      struct error *err);

/* Goes back to the start of a commands topic that was deleted and made again. */
bool commands_confirm_position(struct publisher *publisher, struct error *err);

/* Whether a reset is among those that wait. */
bool commands_find_reset(struct publisher *publisher, bool *found, struct error *err);

/* Offsets committed to a group that nobody joins, so that standard tools can show lag.
 * No position is taken from them. */
#pragma once

#include "kafka/topics.h"

/* For one thread at a time. */
struct lag_offsets;

bool lag_offsets_open(struct cluster *cluster, const char *group, struct lag_offsets **out,
                      struct error *err);

/* Commits the `start` of each span, and does not wait. A refusal is logged once. */
void lag_offsets_set(struct lag_offsets *lag_offsets, const struct span *spans, size_t count);

/* The group's offset in a partition; -1 if it has none, or no answer comes soon. */
int64_t lag_offsets_get(struct lag_offsets *lag_offsets, const char *topic, int32_t partition);

/* Gives commits that are under way a second to finish. Accepts NULL. */
void lag_offsets_close(struct lag_offsets *lag_offsets);

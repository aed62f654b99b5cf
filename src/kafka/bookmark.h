/* Offsets committed to a group that nobody joins, so that standard tools can show lag.
 * Nothing depends on them. */
#pragma once

#include "kafka/topics.h"

/* For one thread at a time. */
struct bookmark;

bool bookmark_open(struct cluster *cluster, const char *group, struct bookmark **out, struct error *err);

/* Commits the `start` of each span, and does not wait. A refusal is logged once. */
void bookmark_set(struct bookmark *bookmark, const struct span *spans, size_t count);

/* Gives commits that are under way a second to finish. Accepts NULL. */
void bookmark_close(struct bookmark *bookmark);

/* --older: a late file or a slow export must not roll a table back. */
#pragma once

#include "boundary/snapshot_time.h"

/* Call it before a snapshot is planned. ERROR_INPUT, with the reason and the remedy, if it is to be skipped
 * as older than a predecessor, whose id is then *newer_id. Otherwise it warns of an --as-of in the future
 * and of any step back in time. */
bool older_check(const char *stream, const char *snapshot, struct snapshot_time time,
                 const struct predecessors *before, int64_t now_ms, const char **newer_id, struct error *err);

/* Whether it would be skipped, with no warning. */
bool older_skips(struct snapshot_time time, const struct predecessors *before, int64_t now_ms);

/* Only the warning of an --as-of in the future. */
void older_warn_of_future(const char *stream, const char *snapshot, struct snapshot_time time,
                          int64_t now_ms);

/* Several sorted runs read as one: of the entries for a key, the newest sorted run's counts. */
#pragma once

#include "state/sorted_run.h"

enum merge_view { MERGE_LIVE_ENTRIES, MERGE_WITH_REMOVALS };

/* `runs` are oldest first, and are copied. Seek before reading. */
struct cursor *merge_cursor_open(struct datafile *datafile, const struct sorted_run *runs, size_t count,
                                 enum merge_view view);

/* The current entry, as entry_pack() wrote it. */
struct bytes merge_cursor_packed(const struct cursor *cursor);

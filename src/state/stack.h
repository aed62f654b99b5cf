/* Several layers read as one: of the entries for a key, the newest layer's counts. */
#pragma once

#include "state/layer.h"

enum stack_view { STACK_LIVE_ENTRIES, STACK_WITH_REMOVALS };

/* `layers` are oldest first, and are copied. Seek before reading. */
struct cursor *stack_open(struct datafile *datafile, const struct layer *layers, size_t count,
                          enum stack_view view);

/* The current entry, as entry_pack() wrote it. */
struct bytes stack_packed(const struct cursor *cursor);

/* What a reset has the next snapshot do. */
#pragma once

#include <stdbool.h>

enum reset { RESET_NONE, RESET_BASELINE, RESET_RESYNC, RESET_REFILL };

/* By reset; ends in NULL. */
extern const char *const reset_names[];

/* These keep no absent key, whatever --delete-after says, and so allow a new --key. */
static inline bool reset_replaces_state(enum reset reset)
{
    return reset == RESET_BASELINE || reset == RESET_REFILL;
}

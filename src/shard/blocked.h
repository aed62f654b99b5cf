/* Waiting behind another producer's open transaction, where a read_committed reader gets nothing. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct blocked {
    const char *topic;
    int32_t partition;
    int64_t offset;
};

/* Whether to go on waiting. It warns after a few seconds unless *warned, which it sets, and is
 * ERROR_SYSTEM from `limit_ms` on, unless that is 0. */
bool blocked_wait(const struct blocked *at, int64_t waited_ms, int64_t limit_ms, bool *warned,
                  struct error *err);

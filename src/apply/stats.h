/* What an applier has done, for another thread to read while it works. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct apply_stats {
    _Atomic int64_t written, deleted, refused;
    _Atomic int64_t kept;   /* refused rows that the targets still have */
    atomic_bool is_waiting; /* for a destination that is down */

    /* Of the topic; 0 partitions until the position is known. */
    _Atomic int32_t partitions;
    _Atomic int64_t committed; /* the sum of each partition's next offset */
};

/* What a consumer may see, worked out from the scenario alone, on arrays, with none of the product's logic.
 */
#pragma once

#include "sim/scenario.h"

enum {
    SIM_IDLE_RESETS = 8, /* that nothing called for */
    SIM_RESETS = 64,
};

/* The resets that an operator asked for; a shard may have refused any of them. */
struct sim_reset_requests {
    struct sim_reset_request {
        uint64_t ticket;
        const char *reset;
    } resets[SIM_RESETS];
    size_t reset_count;
    bool approved[SIM_PARTITIONS];
};

/* How often each outcome was met, to show that the histories reach them. */
struct sim_coverage {
    uint64_t applied, held, approved, rejected, incomplete, skipped, abandoned, resets, events;
    uint64_t scoped, divided,
        aged_out; /* snapshots of some scopes; with several outcomes; keys that a window spared */
};

/* Judges one shard's committed records. */
bool sim_model_check(const struct sim_scenario *scenario, const struct sim_reset_requests *orders,
                     int32_t shard, struct sim_coverage *coverage, struct error *err);

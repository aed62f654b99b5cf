/* One simulated run: workers, producers and an operator on a cluster in memory, and then the model's word. */
#pragma once

#include "sim/model.h"

struct sim_trial {
    uint64_t seed;
    enum sim_flaw flaw;
    uint64_t crash_at; /* 0 for random faults; otherwise the only fault is a crash at this call to the log */
    bool lose_disk;    /* with that crash */
};

struct sim_totals {
    struct sim_coverage coverage;
    uint64_t calls; /* to the log, while faults could happen */
    uint64_t crashes, lost_disks, zombies, remade_topics, widened_topics, lost_outputs;
};

/* `dir` is for the workers' stores, and is left empty. Adds to *totals. */
bool sim_run(const struct sim_trial *trial, const char *dir, struct sim_totals *totals, struct error *err);

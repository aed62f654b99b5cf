/* One simulated run of a polled stream: two workers, a table that keeps changing, and an operator. */
#pragma once

#include "sim/simulation.h"

/* As sim_run(). In the totals, `rejected` counts the polls that failed. */
bool sim_run_polled(const struct sim_trial *trial, const char *dir, struct sim_totals *totals,
                    struct error *err);

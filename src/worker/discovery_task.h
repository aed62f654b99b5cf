/* Looks for more streams on a schedule, such as tables that have come to match --tables. */
#pragma once

#include "stream/schedule.h"
#include "worker/task.h"

struct discovery {
    /* Runs on one of the pool's threads. Sets *schedule to when it should run again, or NULL for never. */
    bool (*search)(void *context, const struct schedule **schedule, struct error *err);
    void *context;
};

/* A failed search is logged, and tried again sooner than its schedule says. */
struct task *discovery_task_new(struct discovery discovery);

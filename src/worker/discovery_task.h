/* Looks for more streams on a schedule, such as tables that have come to match --tables. */
#pragma once

#include "stream/schedule.h"
#include "worker/pool.h"

struct discovery {
    /* Runs on one of the pool's threads. Sets *schedule to when it should run again, or NULL for never. */
    bool (*search)(void *context, const struct schedule **schedule, struct error *err);
    void *context;

    /* Reads the settings again, likewise, and says whether they were taken. A search follows if so. */
    bool (*reload)(void *context);
    bool starts_at_once; /* otherwise nothing is searched for before a reload */
};

/* Call it often. It adds *task to the pool when it is first needed, and passes SIGHUP on to it. A failed
 * search is logged, and tried again sooner than its schedule says. It says whether there was a SIGHUP. */
bool discovery_attend(struct discovery discovery, struct pool *pool, struct task **task);

#include "worker/discovery_task.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"

enum { LONGEST_REST_MS = 30000 }; /* before the wall clock is read again */

struct discovery_task {
    struct task base;
    struct discovery discovery;
    struct backoff failures; /* apart from the task's own, since none of them ends it */
    int64_t due_ms;          /* since 1970; INT64_MAX for never */
    atomic_bool must_reload;
};

static int64_t step(struct task *base, struct thread_context *thread, bool woken)
{
    struct discovery_task *task = (struct discovery_task *)base;
    int64_t started_ms = clock_wall_ms();
    const struct schedule *schedule = NULL;
    struct error err = {0};

    (void)thread, (void)woken;
    if (atomic_exchange(&task->must_reload, false) && task->discovery.reload(task->discovery.context))
        task->due_ms = 0;
    base->finished = task->due_ms == INT64_MAX;
    if (started_ms < task->due_ms)
        return MIN_OF(task->due_ms - started_ms, LONGEST_REST_MS);
    bool ok = task->discovery.search(task->discovery.context, &schedule, &err);
    base->finished = !schedule;
    task->due_ms = schedule ? schedule_due_ms(schedule, started_ms, started_ms) : INT64_MAX;
    if (ok) {
        task->failures = (struct backoff){0};
    } else if (!stop_requested()) {
        error_put_place(&err, "%s", base->name);
        backoff_note(&task->failures, &err, 0);
        backoff_log(&task->failures);
        task->due_ms = MIN_OF(task->due_ms, clock_wall_ms() + MAX_OF(task->failures.pause_ms, 1000));
    }
    return 0;
}

static void free_task(struct task *base)
{
    free(base->name);
    free(base);
}

static struct task *discovery_task_new(struct discovery discovery)
{
    struct discovery_task *task = memory_new(1, sizeof *task);
    task->base = (struct task){.step = step,
                               .park = task_release_nothing,
                               .close = task_release_nothing,
                               .free = free_task,
                               .name = memory_string("looking for tables"),
                               .reads_source = true};
    task->discovery = discovery;
    task->due_ms = discovery.starts_at_once ? 0 : INT64_MAX;
    return &task->base;
}

bool discovery_attend(struct discovery discovery, struct pool *pool, struct task **task)
{
    bool reloads = discovery.reload && stop_take_reload();
    if (!*task && (reloads || discovery.starts_at_once)) {
        *task = discovery_task_new(discovery);
        pool_add(pool, *task);
    }
    if (reloads) {
        ((struct discovery_task *)*task)->must_reload = true;
        pool_wake(pool, *task);
    }
    return reloads;
}

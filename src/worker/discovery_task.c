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
    int64_t due_ms;          /* since 1970 */
};

static int64_t step(struct task *base, struct thread_context *thread, bool woken)
{
    struct discovery_task *task = (struct discovery_task *)base;
    int64_t started_ms = clock_wall_ms();
    const struct schedule *schedule = NULL;
    struct error err = {0};

    (void)thread, (void)woken;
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

struct task *discovery_task_new(struct discovery discovery)
{
    struct discovery_task *task = memory_new(1, sizeof *task);
    task->base = (struct task){.step = step,
                               .park = task_release_nothing,
                               .close = task_release_nothing,
                               .free = free_task,
                               .name = memory_string("looking for tables"),
                               .reads_source = true};
    task->discovery = discovery;
    return &task->base;
}

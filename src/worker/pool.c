#include "worker/pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/consumer.h"

enum { IDLE_WAIT_MS = 1000 };

/* A task, with what the pool knows of it. Guarded by the pool's lock. */
struct slot {
    struct slot *next;
    struct task *task;
    struct pool_thread *holder; /* from a step until the task is parked */
    int64_t due_ms;
    bool woken;      /* since its step began */
    bool is_leaving; /* pool_remove() waits for it */

    /* Copied from the task after its last step. */
    bool is_open, running, ended;
    struct error outcome;
};

struct pool_thread {
    struct pool *pool;
    pthread_t id;
    struct thread_context context;
    struct slot *held;
};

struct pool {
    struct pool_options options;
    struct pool_thread threads[POOL_MOST_THREADS];
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t work, task_ended;
    struct slot *slots, **last;
    size_t source_steps; /* under way, of tasks with `reads_source` */
    bool settled, closing, has_ended_task;
};

static void wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t steady_ms)
{
    struct timespec when = {steady_ms / 1000, steady_ms % 1000 * 1000000};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &when);
}

/* INT64_MAX if it needs no step, or may not have one now. */
static int64_t due_ms(const struct pool *pool, const struct slot *slot)
{
    const struct task *task = slot->task;
    if (slot->is_leaving)
        return INT64_MAX;
    if (!task->owned)
        return slot->is_open ? 0 : INT64_MAX;
    if ((slot->ended && pool->options.once) || (task->group_topic && !slot->running && !pool->settled) ||
        (task->reads_source && pool->source_steps >= pool->options.source_connections))
        return INT64_MAX;
    return slot->due_ms;
}

/* The slot that has waited longest, or will be due first. */
static struct slot *choose(const struct pool_thread *thread)
{
    const struct pool *pool = thread->pool;
    struct slot *first = NULL;
    for (struct slot *slot = pool->slots; slot; slot = slot->next)
        if ((!slot->holder || slot->holder == thread) && (!first || due_ms(pool, slot) < due_ms(pool, first)))
            first = slot;
    return first;
}

static void copy_state(struct pool *pool, struct slot *slot)
{
    const struct task *task = slot->task;
    slot->is_open = task->is_open;
    slot->running = task->running;
    slot->ended = task->finished || (!pool->options.once && backoff_needs_operator(&task->backoff));
    if (slot->ended) {
        slot->outcome = task->backoff.error;
        pool->has_ended_task = true;
        pthread_cond_signal(&pool->task_ended);
    }
}

/* This and step() are called with the lock, and release it while the task works. */
static void park(struct pool_thread *thread)
{
    struct pool *pool = thread->pool;
    struct slot *slot = thread->held;
    pthread_mutex_unlock(&pool->lock);
    if (slot->task->finished) {
        slot->task->close(slot->task);
        memory_return_unused();
    } else {
        slot->task->park(slot->task);
    }
    pthread_mutex_lock(&pool->lock);
    copy_state(pool, slot);
    slot->holder = NULL;
    thread->held = NULL;
    pthread_cond_broadcast(&pool->work);
}

/* A wait for a source ends at --source-timeout, so it counts as a sign of life. It also ends if the task goes
 * to another worker, which is about to read the same source. */
static bool check_source_wait(const struct stop_condition *condition, struct error *err)
{
    struct pool_thread *thread = condition->context;
    thread->context.alive_ms = clock_steady_ms();
    return thread->held->task->owned || error_set(err, ERROR_FENCED, "it went to another worker");
}

static void step(struct pool_thread *thread, struct slot *slot)
{
    struct pool *pool = thread->pool;
    struct task *task = slot->task;
    bool owned = task->owned, woken = slot->woken, counted = owned && task->reads_source;
    slot->holder = thread;
    slot->woken = false;
    thread->held = slot;
    pool->source_steps += counted;
    pthread_mutex_unlock(&pool->lock);

    bool was_busy = task->busy;
    int64_t rest_ms = 0;
    struct stop_condition condition = {check_source_wait, thread, NULL};
    stop_set_condition(counted ? &condition : NULL);
    if (owned)
        rest_ms = task->step(task, &thread->context, woken);
    else
        task->close(task);
    stop_set_condition(NULL);
    if ((was_busy || counted) && !task->busy && !task->finished)
        memory_return_unused();
    if (task->finished && task->backoff.error.kind != ERROR_NONE && pool->options.logs_outcomes)
        log_failure(LOG_LEVEL_ERROR, &task->backoff.error);

    pthread_mutex_lock(&pool->lock);
    slot->due_ms = clock_steady_ms() +
                   (slot->woken && (task->running || task->backoff.error.kind == ERROR_NONE) ? 0 : rest_ms);
    copy_state(pool, slot);
    pool->source_steps -= counted;
    if (counted)
        pthread_cond_broadcast(&pool->work);
}

static void *run(void *argument)
{
    struct pool_thread *thread = argument;
    struct pool *pool = thread->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing && !stop_requested()) {
        int64_t now_ms = clock_steady_ms();
        thread->context.alive_ms = now_ms;
        struct slot *slot = choose(thread);
        int64_t next_ms = slot ? due_ms(pool, slot) : INT64_MAX;
        if (thread->held && thread->held->is_leaving)
            park(thread);
        else if (next_ms > now_ms)
            wait_until(&pool->work, &pool->lock, MIN_OF(next_ms, now_ms + IDLE_WAIT_MS));
        else if (thread->held && thread->held != slot)
            park(thread);
        else
            step(thread, slot);
    }
    pthread_mutex_unlock(&pool->lock);
    if (thread->held) {
        thread->held->task->close(thread->held->task);
        pthread_mutex_lock(&pool->lock);
        thread->held->holder = NULL;
        pthread_mutex_unlock(&pool->lock);
    }
    consumer_close(thread->context.consumer);
    return NULL;
}

bool pool_start(const struct pool_options *options, struct pool **out, struct error *err)
{
    struct pool *pool = *out = memory_new(1, sizeof *pool);
    pool->options = *options;
    pool->last = &pool->slots;
    pool->settled = options->once;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work, NULL);
    pthread_cond_init(&pool->task_ended, NULL);
    for (; pool->thread_count < MIN_OF(options->threads, POOL_MOST_THREADS); pool->thread_count++) {
        struct pool_thread *thread = &pool->threads[pool->thread_count];
        thread->pool = pool;
        thread->context.alive_ms = clock_steady_ms();
        errno = pthread_create(&thread->id, NULL, run, thread);
        if (errno)
            return error_errno(err, "cannot start a thread");
    }
    return true;
}

void pool_stop(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i].id, NULL);
    for (struct slot *slot = pool->slots, *next; slot; slot = next) {
        next = slot->next;
        slot->task->free(slot->task);
        free(slot);
    }
    pthread_cond_destroy(&pool->work);
    pthread_cond_destroy(&pool->task_ended);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void pool_add(struct pool *pool, struct task *task)
{
    struct slot *slot = memory_new(1, sizeof *slot);
    slot->task = task;
    slot->due_ms = clock_steady_ms();
    task->owned = pool->options.once || !task->group_topic;
    pthread_mutex_lock(&pool->lock);
    *pool->last = slot;
    pool->last = &slot->next;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
}

void pool_assign(struct pool *pool, bool settled,
                 bool (*owns)(void *context, const char *topic, int32_t partition), void *context)
{
    pthread_mutex_lock(&pool->lock);
    bool changed = settled != pool->settled;
    pool->settled = settled;
    for (struct slot *slot = pool->slots; slot; slot = slot->next) {
        struct task *task = slot->task;
        bool owned = !task->group_topic || owns(context, task->group_topic, task->group_partition);
        if (owned == task->owned)
            continue;
        log_info("%s: %s", task->name, owned ? "assigned to this worker" : "assigned to another worker");
        task->owned = owned;
        slot->due_ms = clock_steady_ms();
        changed = true;
    }
    if (changed)
        pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
}

static struct slot *find_slot(const struct pool *pool, const struct task *task)
{
    struct slot *slot = pool->slots;
    while (slot->task != task)
        slot = slot->next;
    return slot;
}

void pool_remove(struct pool *pool, struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    struct slot *slot = find_slot(pool, task), **link = &pool->slots;
    slot->is_leaving = true;
    task->owned = false;
    pthread_cond_broadcast(&pool->work);
    while (slot->holder)
        wait_until(&pool->work, &pool->lock, clock_steady_ms() + STOP_CHECK_MS);
    while (*link != slot)
        link = &(*link)->next;
    *link = slot->next;
    pool->last = slot->next ? pool->last : link;
    pthread_mutex_unlock(&pool->lock);
    task->free(task);
    free(slot);
}

void pool_wake(struct pool *pool, const struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    struct slot *slot = find_slot(pool, task);
    slot->woken = true;
    slot->due_ms = MIN_OF(slot->due_ms, clock_steady_ms());
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
}

void pool_hasten(struct pool *pool, const struct task *task, int64_t delay_ms)
{
    pthread_mutex_lock(&pool->lock);
    struct slot *slot = find_slot(pool, task);
    if (slot->running)
        slot->due_ms = MIN_OF(slot->due_ms, clock_steady_ms() + delay_ms);
    pthread_mutex_unlock(&pool->lock);
}

void pool_wait(struct pool *pool, int64_t duration_ms)
{
    pthread_mutex_lock(&pool->lock);
    if (!pool->has_ended_task)
        wait_until(&pool->task_ended, &pool->lock, clock_steady_ms() + duration_ms);
    pool->has_ended_task = false;
    pthread_mutex_unlock(&pool->lock);
}

void pool_counts_add(struct pool_counts *counts, const struct error *outcome)
{
    counts->ended++;
    if (outcome->kind == ERROR_NONE)
        return;
    if (!counts->failed++ || error_exit_status(outcome->kind) > error_exit_status(counts->worst.kind))
        counts->worst = *outcome;
}

void pool_count(struct pool *pool, struct pool_counts *out)
{
    *out = (struct pool_counts){.alive_ms = INT64_MAX};
    for (size_t i = 0; i < pool->thread_count; i++)
        out->alive_ms = MIN_OF(out->alive_ms, pool->threads[i].context.alive_ms);
    pthread_mutex_lock(&pool->lock);
    for (const struct slot *slot = pool->slots; slot; slot = slot->next) {
        out->tasks++;
        if (slot->ended)
            pool_counts_add(out, &slot->outcome);
    }
    pthread_mutex_unlock(&pool->lock);
}

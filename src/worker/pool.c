#include "worker/pool.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/lag_offsets.h"
#include "kafka/names.h"
#include "shard/remote.h"

enum {
    MOST_RUNNERS = 8,
    RUNNER_MIB = 128,
    IDLE_WAIT_MS = 1000,
    BLIND_REST_MS = 3000,
};

/* A task, with what the pool knows of it. Guarded by the pool's lock. */
struct place {
    struct place *next;
    struct shard_task *task;
    struct runner *holder; /* from a turn until the task is parked */
    int64_t due_ms;
    bool woken; /* since its turn began */

    /* As of the end of its last turn. */
    bool occupied, running, ended;
    struct error outcome;
    struct span *input; /* `start` is where a new owner would read from, and `end` the last seen */
    size_t input_count;
};

struct runner {
    struct pool *pool;
    pthread_t thread;
    struct thread_context thread_context;
    struct place *held;
};

struct pool {
    const struct worker_options *options;
    size_t producer_bytes;
    struct runner runners[MOST_RUNNERS];
    size_t runner_count;
    struct span commands;

    pthread_mutex_t lock;
    pthread_cond_t work, news;
    struct place *places, **last;
    struct lag_offsets *lag_offsets; /* or NULL */
    bool settled, closing, has_news;
};

static void wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t steady_ms)
{
    struct timespec when = {steady_ms / 1000, steady_ms % 1000 * 1000000};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &when);
}

/* INT64_MAX if it needs no turn. */
static int64_t due_ms(const struct pool *pool, const struct place *place)
{
    if (!place->task->owned)
        return place->occupied ? 0 : INT64_MAX;
    if ((place->ended && pool->options->once) || !(place->running || pool->settled))
        return INT64_MAX;
    return place->due_ms;
}

/* The place that has waited longest, or will be due first. */
static struct place *choose(const struct runner *runner)
{
    const struct pool *pool = runner->pool;
    struct place *first = NULL;
    for (struct place *place = pool->places; place; place = place->next)
        if ((!place->holder || place->holder == runner) &&
            (!first || due_ms(pool, place) < due_ms(pool, first)))
            first = place;
    return first;
}

/* Copies the shard's restart offsets, and commits them for lag tools if they moved. */
static void note_offsets(struct pool *pool, struct place *place)
{
    struct partition_offsets restart = shard_stats(place->task->shard)->restart;
    size_t count = 0;
    bool moved = false;
    place->input =
        memory_resize(place->input, MAX_OF(restart.count, place->input_count) + 1, sizeof *place->input);
    for (size_t partition = 0; partition < restart.count; partition++) {
        if (restart.items[partition] == OFFSET_UNREAD)
            continue;
        struct span *span = &place->input[count];
        if (count++ >= place->input_count)
            *span =
                (struct span){place->task->stream->topic, (int32_t)partition, OFFSET_UNREAD, OFFSET_UNREAD};
        moved |= span->start != restart.items[partition];
        span->start = restart.items[partition];
    }
    place->input_count = count;
    if (moved && pool->lag_offsets)
        lag_offsets_set(pool->lag_offsets, place->input, count);
}

static void note_state(struct pool *pool, struct place *place)
{
    const struct shard_task *task = place->task;
    place->occupied = task->shard != NULL;
    place->running = task->running;
    place->ended = task->finished || (!pool->options->once && backoff_needs_person(&task->backoff));
    if (place->ended) {
        place->outcome = task->backoff.error;
        pool->has_news = true;
        pthread_cond_signal(&pool->news);
    }
    if (task->running)
        note_offsets(pool, place);
    else
        place->input_count = 0;
}

/* These two are called with the lock, and let go of it meanwhile. */
static void release(struct runner *runner)
{
    struct pool *pool = runner->pool;
    struct place *place = runner->held;
    pthread_mutex_unlock(&pool->lock);
    if (place->task->finished) {
        shard_task_leave(place->task);
        malloc_trim(0);
    } else {
        shard_task_park(place->task);
    }
    pthread_mutex_lock(&pool->lock);
    note_state(pool, place);
    place->holder = NULL;
    runner->held = NULL;
    pthread_cond_broadcast(&pool->work);
}

static void give_turn(struct runner *runner, struct place *place)
{
    struct pool *pool = runner->pool;
    struct shard_task *task = place->task;
    bool owned = task->owned;
    task->has_news = place->woken;
    place->holder = runner;
    place->woken = false;
    runner->held = place;
    pthread_mutex_unlock(&pool->lock);
    bool was_busy = task->busy;
    int64_t rest_ms = 0;
    if (owned)
        rest_ms = shard_task_turn(task, &runner->thread_context);
    else
        shard_task_leave(task);
    /* Each of the many threads may have an arena, which keeps what a snapshot freed. */
    if (was_busy && !task->busy && !task->finished)
        malloc_trim(0);
    if (task->finished && task->backoff.error.kind != ERROR_NONE && worker_has_several(pool->options))
        log_failure(LOG_LEVEL_ERROR, &task->backoff.error);
    pthread_mutex_lock(&pool->lock);
    place->due_ms = clock_steady_ms() + (place->woken && task->running ? 0 : rest_ms);
    note_state(pool, place);
}

static void *run(void *argument)
{
    struct runner *runner = argument;
    struct pool *pool = runner->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing && !stop_requested()) {
        int64_t now_ms = clock_steady_ms();
        runner->thread_context.alive_ms = now_ms;
        struct place *place = choose(runner);
        int64_t next_ms = place ? due_ms(pool, place) : INT64_MAX;
        if (next_ms > now_ms)
            wait_until(&pool->work, &pool->lock, MIN_OF(next_ms, now_ms + IDLE_WAIT_MS));
        else if (runner->held && runner->held != place)
            release(runner);
        else
            give_turn(runner, place);
    }
    pthread_mutex_unlock(&pool->lock);
    if (runner->held)
        shard_task_leave(runner->held->task);
    consumer_close(runner->thread_context.consumer);
    return NULL;
}

/* A runner gets an eighth of its share for its consumer, and as much for its producer. With
 * several shards, more is left over for the parked ones and their producers. */
static size_t divide_memory(struct pool *pool)
{
    const struct worker_options *options = pool->options;
    bool several = options->mode == SHARD_PUBLISH && worker_has_several(options);
    size_t runners = several ? options->memory_bytes / (RUNNER_MIB * MIB) : 1;
    runners = MIN_OF(MAX_OF(runners, 1), MOST_RUNNERS);
    size_t eighth = options->memory_bytes / runners / 8;
    pool->producer_bytes = eighth;
    for (size_t i = 0; i < runners; i++)
        pool->runners[i].thread_context.consumer_bytes = eighth;
    for (size_t i = 0; i < options->stream_count; i++) {
        options->streams[i].pipeline.workspace.dir = options->streams[i].state_dir;
        options->streams[i].pipeline.workspace.memory_bytes = eighth * (several ? 3 : 4);
    }
    return runners;
}

bool pool_start(const struct worker_options *options, struct pool **out, struct error *err)
{
    struct pool *pool = *out = memory_new(1, sizeof *pool);
    pool->options = options;
    pool->last = &pool->places;
    pool->settled = options->once;
    pool->commands = (struct span){.topic = remote_commands_topic(options->app)};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work, NULL);
    pthread_cond_init(&pool->news, NULL);
    char *group = names_lag_group(options->app);
    bool ok =
        options->mode != SHARD_PUBLISH || lag_offsets_open(options->cluster, group, &pool->lag_offsets, err);
    free(group);
    for (size_t wanted = divide_memory(pool); ok && pool->runner_count < wanted;) {
        struct runner *runner = &pool->runners[pool->runner_count];
        runner->pool = pool;
        runner->thread_context.alive_ms = clock_steady_ms();
        errno = pthread_create(&runner->thread, NULL, run, runner);
        ok = !errno || error_errno(err, "cannot start a thread");
        pool->runner_count += ok;
    }
    return ok;
}

void pool_stop(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->runner_count; i++)
        pthread_join(pool->runners[i].thread, NULL);
    for (struct place *place = pool->places, *next; place; place = next) {
        next = place->next;
        shard_task_free(place->task);
        free(place->input);
        free(place);
    }
    lag_offsets_close(pool->lag_offsets);
    pthread_cond_destroy(&pool->work);
    pthread_cond_destroy(&pool->news);
    pthread_mutex_destroy(&pool->lock);
    free((char *)pool->commands.topic);
    free(pool);
}

void pool_add(struct pool *pool, const struct worker_stream *stream, int32_t shards)
{
    pthread_mutex_lock(&pool->lock);
    for (int32_t number = 0; number < shards; number++) {
        struct place *place = memory_new(1, sizeof *place);
        place->task = shard_task_new(pool->options, stream, number, pool->producer_bytes);
        place->task->owned = pool->options->once;
        place->due_ms = clock_steady_ms();
        *pool->last = place;
        pool->last = &place->next;
    }
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
}

void pool_assign(struct pool *pool, bool settled,
                 bool (*owns)(void *context, const struct worker_stream *stream, int32_t shard),
                 void *context)
{
    pthread_mutex_lock(&pool->lock);
    bool changed = settled != pool->settled;
    pool->settled = settled;
    for (struct place *place = pool->places; place; place = place->next) {
        struct shard_task *task = place->task;
        bool owned = owns(context, task->stream, task->number);
        if (owned == task->owned)
            continue;
        log_info("%s: %s", task->name, owned ? "assigned to this worker" : "assigned to another worker");
        task->owned = owned;
        place->due_ms = clock_steady_ms();
        changed = true;
    }
    if (changed)
        pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
}

static void wake(struct pool *pool, struct place *place)
{
    place->woken = true;
    place->due_ms = MIN_OF(place->due_ms, clock_steady_ms());
    pthread_cond_broadcast(&pool->work);
}

/* The commands topic first, and then each place's input. None while no shard has started, since
 * the first to start creates the commands topic. */
static struct span *list_watched(struct pool *pool, size_t *count)
{
    struct span *spans = NULL;
    size_t capacity = 0;
    *count = 0;
    for (const struct place *place = pool->places; place; place = place->next) {
        spans = memory_grow(spans, &capacity, *count + place->input_count + 1, sizeof *spans);
        if (!*count && place->running)
            spans[(*count)++] = pool->commands;
        for (size_t i = 0; i < place->input_count; i++)
            spans[(*count)++] = place->input[i];
    }
    return spans;
}

static void note_ends(struct pool *pool, const struct span *spans, size_t count)
{
    bool commanded = spans[0].end != pool->commands.end;
    pool->commands.end = spans[0].end;
    for (struct place *place = pool->places; place; place = place->next) {
        if (commanded)
            wake(pool, place);
        for (struct span *known = place->input; known < place->input + place->input_count; known++)
            for (const struct span *seen = spans + 1; seen < spans + count; seen++)
                if (seen->topic == known->topic && seen->partition == known->partition &&
                    seen->end != known->end) {
                    known->end = seen->end;
                    wake(pool, place);
                }
    }
}

void pool_watch(struct pool *pool)
{
    size_t count;
    pthread_mutex_lock(&pool->lock);
    struct span *spans = list_watched(pool, &count);
    pthread_mutex_unlock(&pool->lock);
    bool answered = count && topic_try_ends(pool->options->cluster, spans, count);
    pthread_mutex_lock(&pool->lock);
    if (answered)
        note_ends(pool, spans, count);
    /* One topic that is gone spoils the answer for all, so each shard then looks for itself. */
    for (struct place *place = pool->places; place && !answered; place = place->next)
        if (place->running)
            place->due_ms = MIN_OF(place->due_ms, clock_steady_ms() + BLIND_REST_MS);
    pthread_mutex_unlock(&pool->lock);
    free(spans);
}

void pool_wait(struct pool *pool, int64_t duration_ms)
{
    pthread_mutex_lock(&pool->lock);
    if (!pool->has_news)
        wait_until(&pool->news, &pool->lock, clock_steady_ms() + duration_ms);
    pool->has_news = false;
    pthread_mutex_unlock(&pool->lock);
}

void census_add(struct pool_counts *census, const struct error *outcome)
{
    census->ended++;
    if (outcome->kind == ERROR_NONE)
        return;
    if (!census->failed++ || error_exit_status(outcome->kind) > error_exit_status(census->gravest.kind))
        census->gravest = *outcome;
}

void pool_count(struct pool *pool, struct pool_counts *out)
{
    *out = (struct pool_counts){.alive_ms = INT64_MAX};
    for (size_t i = 0; i < pool->runner_count; i++)
        out->alive_ms = MIN_OF(out->alive_ms, pool->runners[i].thread_context.alive_ms);
    pthread_mutex_lock(&pool->lock);
    for (const struct place *place = pool->places; place; place = place->next) {
        out->tasks++;
        if (place->ended)
            census_add(out, &place->outcome);
    }
    pthread_mutex_unlock(&pool->lock);
}

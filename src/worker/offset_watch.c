#include "worker/offset_watch.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "kafka/lag_offsets.h"
#include "kafka/names.h"
#include "shard/topic_names.h"

enum { UNWATCHED_REST_MS = 3000 };

struct watched {
    const struct task *task;
    bool active;
    struct span *input; /* `start` is where a new owner would read from, and `end` the last seen */
    size_t input_count;
};

struct offset_watch {
    struct cluster *cluster;
    const char *app;
    pthread_mutex_t lock; /* over the rest; taken before the pool's */
    struct lag_offsets *lag_offsets;
    struct span commands;
    struct watched *tasks;
    size_t count, capacity;
};

struct offset_watch *offset_watch_new(struct cluster *cluster, const char *app)
{
    struct offset_watch *watch = memory_new(1, sizeof *watch);
    watch->cluster = cluster;
    watch->app = app;
    watch->commands = (struct span){.topic = topic_name_commands(app)};
    pthread_mutex_init(&watch->lock, NULL);
    return watch;
}

/* A worker that only polls never needs this client. */
static bool open_lag_offsets(struct offset_watch *watch)
{
    if (watch->lag_offsets)
        return true;
    char *group = names_lag_group(watch->app);
    struct error err;
    bool ok = lag_offsets_open(watch->cluster, group, &watch->lag_offsets, &err);
    if (!ok)
        log_warning("lag tools will not see the group %s advance: %s", group, err.message);
    free(group);
    return ok;
}

void offset_watch_close(struct offset_watch *watch)
{
    if (!watch)
        return;
    lag_offsets_close(watch->lag_offsets);
    for (size_t i = 0; i < watch->count; i++)
        free(watch->tasks[i].input);
    free(watch->tasks);
    free((char *)watch->commands.topic);
    pthread_mutex_destroy(&watch->lock);
    free(watch);
}

static struct watched *find_or_add(struct offset_watch *watch, const struct task *task)
{
    for (size_t i = 0; i < watch->count; i++)
        if (watch->tasks[i].task == task)
            return &watch->tasks[i];
    watch->tasks = memory_grow(watch->tasks, &watch->capacity, watch->count + 1, sizeof *watch->tasks);
    watch->tasks[watch->count] = (struct watched){.task = task};
    return &watch->tasks[watch->count++];
}

void offset_watch_set(struct offset_watch *watch, const struct task *task, const char *topic,
                      struct partition_offsets restart)
{
    size_t count = 0;
    bool moved = false;
    pthread_mutex_lock(&watch->lock);
    struct watched *watched = find_or_add(watch, task);
    watched->active = true;
    watched->input = memory_resize(watched->input, MAX_OF(restart.count, watched->input_count) + 1,
                                   sizeof *watched->input);
    for (size_t partition = 0; partition < restart.count; partition++) {
        if (restart.items[partition] == OFFSET_UNREAD)
            continue;
        struct span *span = &watched->input[count];
        if (count++ >= watched->input_count)
            *span = (struct span){topic, (int32_t)partition, OFFSET_UNREAD, OFFSET_UNREAD};
        moved |= span->start != restart.items[partition];
        span->start = restart.items[partition];
    }
    watched->input_count = count;
    if (moved && open_lag_offsets(watch))
        lag_offsets_set(watch->lag_offsets, watched->input, count);
    pthread_mutex_unlock(&watch->lock);
}

void offset_watch_clear(struct offset_watch *watch, const struct task *task)
{
    pthread_mutex_lock(&watch->lock);
    struct watched *watched = find_or_add(watch, task);
    watched->active = false;
    watched->input_count = 0;
    pthread_mutex_unlock(&watch->lock);
}

void offset_watch_forget(struct offset_watch *watch, const struct task *task)
{
    pthread_mutex_lock(&watch->lock);
    struct watched *watched = find_or_add(watch, task);
    free(watched->input);
    *watched = watch->tasks[--watch->count];
    pthread_mutex_unlock(&watch->lock);
}

/* The commands topic first, and then each task's input. None while no shard has started, since the first to
 * start creates the commands topic. */
static struct span *list_spans(const struct offset_watch *watch, size_t *count)
{
    struct span *spans = NULL;
    size_t capacity = 0;
    *count = 0;
    for (const struct watched *watched = watch->tasks; watched < watch->tasks + watch->count; watched++) {
        spans = memory_grow(spans, &capacity, *count + watched->input_count + 1, sizeof *spans);
        if (!*count && watched->active)
            spans[(*count)++] = watch->commands;
        for (size_t i = 0; i < watched->input_count; i++)
            spans[(*count)++] = watched->input[i];
    }
    return spans;
}

/* Says whether any of the task's partitions has a new end. */
static bool note_ends(struct watched *watched, const struct span *spans, size_t count)
{
    bool grown = false;
    for (struct span *known = watched->input; known < watched->input + watched->input_count; known++)
        for (const struct span *seen = spans; seen < spans + count; seen++)
            if (seen->topic == known->topic && seen->partition == known->partition &&
                seen->end != known->end) {
                known->end = seen->end;
                grown = true;
            }
    return grown;
}

void offset_watch_poll(struct offset_watch *watch, struct pool *pool)
{
    size_t count;
    pthread_mutex_lock(&watch->lock);
    struct span *spans = list_spans(watch, &count);
    pthread_mutex_unlock(&watch->lock);
    bool answered = count && topic_try_ends(watch->cluster, spans, count);

    pthread_mutex_lock(&watch->lock);
    bool has_commands = answered && spans[0].end != watch->commands.end;
    if (answered)
        watch->commands.end = spans[0].end;
    for (size_t i = 0; i < watch->count; i++) {
        struct watched *watched = &watch->tasks[i];
        /* One missing topic fails the request for all, so each shard must then ask for itself. */
        if (!answered)
            pool_hasten(pool, watched->task, UNWATCHED_REST_MS);
        else if (note_ends(watched, spans + 1, count - 1) || has_commands)
            pool_wake(pool, watched->task);
    }
    pthread_mutex_unlock(&watch->lock);
    free(spans);
}

#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/stop.h"

struct helper {
    pthread_t id;
    void (*work)(void *context, size_t thread);
    void *context;
    size_t index;
    const struct stop_condition *condition;
};

/* 0 when there is no quota. */
static size_t quota_cores(void)
{
    char line[64] = "", *rest;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file)
        return 0;
    size_t quota = fgets(line, sizeof line, file) ? strtoul(line, &rest, 10) : 0;
    size_t period = quota ? strtoul(rest, NULL, 10) : 0;
    fclose(file);
    return period ? (quota + period - 1) / period : 0;
}

size_t threads_available(void)
{
    cpu_set_t allowed;
    size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    size_t quota = quota_cores();
    return quota ? MIN_OF(cores, quota) : cores;
}

static void *run_helper(void *argument)
{
    struct helper *helper = argument;
    stop_set_condition(helper->condition);
    helper->work(helper->context, helper->index);
    return NULL;
}

void threads_run(size_t count, void (*work)(void *context, size_t thread), void *context)
{
    struct helper *helpers = memory_new(count, sizeof *helpers);
    size_t started = 1;
    for (; started < count; started++) {
        helpers[started] = (struct helper){
            .work = work, .context = context, .index = started, .condition = stop_condition()};
        if (pthread_create(&helpers[started].id, NULL, run_helper, &helpers[started]) != 0)
            break;
    }
    work(context, 0);
    for (size_t i = 1; i < started; i++)
        pthread_join(helpers[i].id, NULL);
    free(helpers);
}

/* One stream of `apply` on a thread of its own, and its metrics. */
#pragma once

#include <pthread.h>

#include "cli/commands/apply_service.h"
#include "ops/metrics.h"

/* The caller allocates it zeroed, and sets `job` and `run`. */
struct apply_thread {
    struct apply_job job;
    bool (*run)(const struct apply_job *job, struct error *err);

    atomic_bool is_leaving; /* set it to stop this stream alone */
    atomic_bool has_ended;  /* after which `ok` and `err` may be read */
    atomic_bool is_alive;   /* set whenever it looks for a stop request, as every loop and wait does */
    struct apply_stats stats;
    bool ok;
    struct error err;

    /* The owner's. */
    pthread_t id;
    bool has_started, must_join, is_logged;
    struct series *series;
    int64_t alive_ms, lag_due_ms;
};

/* A failure to start is the thread's outcome. `metrics` may be NULL. */
void apply_thread_start(struct apply_thread *thread, struct metrics *metrics);
void apply_thread_join(struct apply_thread *thread);
void apply_thread_free(struct apply_thread *thread); /* joins it first */

/* Brings its metrics up to date. Now and then it asks the brokers, briefly, where the topic ends. */
void apply_thread_measure(struct apply_thread *thread);

/* Whether it has gone a minute without a sign of life. */
bool apply_thread_is_stuck(const struct apply_thread *thread);

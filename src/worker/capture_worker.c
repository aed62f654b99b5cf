#include "worker/capture_worker.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "worker/capture_task.h"
#include "worker/pool.h"

enum { TICK_MS = 100 };

struct capture_worker {
    const struct capture_worker_options *options;
    struct pool *pool;
    struct task *discovery;
    bool was_reloaded; /* so it outlives its streams' failures, which another reload may mend */
    struct running_job {
        const struct capture_job *job;
        struct task *task;
    } * jobs;
    size_t job_count;
};

static void remove_job(struct capture_worker *worker, const char *name)
{
    for (size_t i = 0; i < worker->job_count; i++) {
        if (strcmp(worker->jobs[i].job->name, name) == 0) {
            pool_remove(worker->pool, worker->jobs[i].task);
            worker->jobs[i] = worker->jobs[--worker->job_count];
            return;
        }
    }
}

/* Says whether there were any. */
static bool add_found_jobs(struct capture_worker *worker)
{
    const struct capture_worker_options *options = worker->options;
    bool any = false;
    const char *stopped;
    for (const struct capture_job *job; options->take_job(options->discovery.context, &stopped, &job);
         any = true) {
        if (stopped)
            remove_job(worker, stopped);
        if (!job)
            continue;
        remove_job(worker, job->name);
        struct task *task = capture_task_new(job, server_metrics(options->server));
        worker->jobs = memory_resize(worker->jobs, worker->job_count + 1, sizeof *worker->jobs);
        worker->jobs[worker->job_count++] = (struct running_job){job, task};
        pool_add(worker->pool, task);
    }
    return any;
}

/* Otherwise `capture --every 1m | head` would fail every poll from then on. */
static bool check_standard_output(struct error *err)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) <= 0 ||
           error_set(err, ERROR_SYSTEM, "stopping, since nothing reads standard output any more");
}

static bool serve(struct capture_worker *worker, struct error *err)
{
    const struct capture_worker_options *options = worker->options;
    while (stop_check(err) && (!options->writes_standard_output || check_standard_output(err))) {
        struct pool_counts counts;
        worker->was_reloaded |= discovery_attend(options->discovery, worker->pool, &worker->discovery);
        pool_count(worker->pool, &counts);
        if (!add_found_jobs(worker) && counts.failed && counts.ended == counts.tasks && !worker->was_reloaded)
            return error_set(err, counts.worst.kind, "stopping, since no stream can go on");
        if (clock_steady_ms() - counts.alive_ms < POOL_SILENCE_MS)
            server_beat(options->server);
        pool_wait(worker->pool, TICK_MS);
    }
    return false;
}

bool capture_worker_run(const struct capture_worker_options *options, struct error *err)
{
    struct capture_worker worker = {.options = options};
    struct pool_options chosen = {.threads = options->threads, .source_connections = options->threads};

    bool ok = pool_start(&chosen, &worker.pool, err);
    if (ok) {
        add_found_jobs(&worker);
        server_set_ready(options->server, true);
        ok = serve(&worker, err);
        server_set_ready(options->server, false);
    }
    pool_stop(worker.pool);
    free(worker.jobs);
    return ok;
}

#include "worker/capture_task.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "capture/folder_health.h"

enum {
    SHORTEST_REST_MS = 50,  /* between polls, in which `approve` or `reset` can take the lock */
    LONGEST_REST_MS = 5000, /* before the wall clock and the state are read again */
};

struct capture_task {
    struct task base;
    const struct capture_job *job;
    struct series *series;
    int claim_fd; /* see folder_health_claim() */
    bool has_started, has_polled;
    int64_t last_ms;         /* when the last poll began */
    enum status last_status; /* of the last report of this poll, or STATUS_COUNT */
};

static void on_report(void *context, const struct report *report)
{
    struct capture_task *task = context;
    task->last_status = report->status;
    series_add_report(task->series, report);
    for (unsigned op = 0; op < OP_COUNT && report->status == STATUS_APPLIED; op++)
        series_add(task->series, METRIC_EVENTS, op, (int64_t)report->counts.ops[op]);
}

/* A poll that failed or was interrupted counts as missed. */
static int64_t last_poll_ms(const struct poll_options *poll, const struct stream_status *status)
{
    const struct report *last =
        status->reports.count ? &status->reports.items[status->reports.count - 1] : NULL;
    if (status->is_publishing || (last && last->status == STATUS_FAILED))
        return 0;
    return last ? last->started_ms : schedule_start_ms(poll->schedule, poll->since_ms);
}

/* `approve` and `reset` change the state between polls. One that cannot be read fails the poll. */
static void read_state(struct capture_task *task)
{
    struct stream_status status = {0};
    bool is_read = capture_state_status(task->job->dir, &status, &(struct error){0});
    if (!task->has_started) {
        int64_t now_ms = clock_wall_ms();
        task->last_ms = last_poll_ms(task->job->poll, &status);
        poll_log_wait(task->job->name, schedule_due_ms(task->job->poll->schedule, task->last_ms, now_ms),
                      now_ms);
    }
    task->has_started = true;
    if (is_read) {
        series_set(task->series, METRIC_HELD, stream_status_is_held(&status));
        series_set(task->series, METRIC_KEYS, (int64_t)status.meta.state.count);
        if (status.meta.applied_ms)
            series_set(task->series, METRIC_LAST_APPLIED_MS, status.meta.applied_ms);
    }
    stream_status_free(&status);
}

static void report_failure(struct capture_task *task, int64_t started_ms, const struct error *cause)
{
    const struct capture_job *job = task->job;
    struct capture capture = {.report_file = job->report_file, .started_ms = started_ms};
    char *id = poll_snapshot_id(started_ms);
    struct error err;

    series_add(task->series, METRIC_SNAPSHOTS, STATUS_FAILED, 1);
    if (!(capture_state_open(job->dir, STORE_DURABLE, &capture.state, &err) &&
          capture_report_failure(&capture, id, cause, &err)))
        log_debug("%s: the failure could not be reported: %s", task->base.name, err.message);
    capture_state_close(&capture.state);
    free(id);
}

/* False if another process has the state, so that the poll is still due. */
static bool poll(struct capture_task *task, int64_t started_ms, struct error *err)
{
    const struct capture_job *job = task->job;
    struct source *none;

    if (task->claim_fd < 0 && file_make_directory(job->dir, err))
        task->claim_fd = folder_health_claim(job->dir);
    task->last_status = STATUS_COUNT;
    bool ok = job->poll->is_unusable ? job->poll->open(job->poll->context, NULL, &none, err)
                                     : job->run(job, (struct capture_listener){on_report, task}, err);
    if (!ok && (err->kind == ERROR_LOCKED || err->kind == ERROR_FENCED || stop_requested()))
        return false;
    bool is_reported = task->last_status != STATUS_COUNT && task->last_status != STATUS_APPLIED;
    if (!ok && !is_reported)
        report_failure(task, started_ms, err);
    series_set(task->series, METRIC_FAILED, !ok && (!is_reported || task->last_status == STATUS_REJECTED));
    task->base.backoff = (struct backoff){0};
    if (!ok) {
        error_put_place(err, "%s", task->base.name);
        log_failure(is_reported ? LOG_LEVEL_WARNING : LOG_LEVEL_ERROR, err);
        if (!task->has_polled && !job->poll->is_unusable)
            task->base.backoff.error = *err;
    }
    task->has_polled = true;
    return true;
}

static int64_t step(struct task *base, struct thread_context *thread, bool woken)
{
    struct capture_task *task = (struct capture_task *)base;
    const struct schedule *schedule = task->job->poll->schedule;
    int64_t now_ms = clock_wall_ms();
    struct error err = {0};

    (void)thread, (void)woken;
    if (!task->has_started || task->series)
        read_state(task);
    int64_t due_ms = schedule_due_ms(schedule, task->last_ms, now_ms);
    if (due_ms > now_ms)
        return MIN_OF(due_ms - now_ms, LONGEST_REST_MS);
    if (poll(task, now_ms, &err)) {
        task->last_ms = now_ms;
        return SHORTEST_REST_MS;
    }
    error_put_place(&err, "%s", base->name);
    backoff_note(&base->backoff, &err, 0);
    if (err.kind == ERROR_LOCKED)
        backoff_log(&base->backoff);
    return base->backoff.pause_ms;
}

static void free_task(struct task *base)
{
    struct capture_task *task = (struct capture_task *)base;
    if (task->claim_fd >= 0)
        close(task->claim_fd);
    metrics_detach(task->series);
    free(base->name);
    free(base);
}

struct task *capture_task_new(const struct capture_job *job, struct metrics *metrics)
{
    struct capture_task *task = memory_new(1, sizeof *task);
    task->base = (struct task){.step = step,
                               .park = task_release_nothing,
                               .close = task_release_nothing,
                               .free = free_task,
                               .name = memory_format("stream %s", job->name),
                               .reads_source = true};
    task->job = job;
    task->claim_fd = folder_health_claim(job->dir);
    task->series = metrics_attach(metrics, job->name, 0);
    return &task->base;
}

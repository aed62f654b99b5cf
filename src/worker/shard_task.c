#include "worker/shard_task.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/kafka_log.h"
#include "kafka/names.h"

enum { INPUT_WAIT_MS = 50, LONGEST_REST_MS = 30000, NO_TOPIC_REST_MS = 1000, SHORTEST_REST_MS = 50 };

struct shard_task {
    struct task base;
    const struct worker_options *worker;
    const struct shard_resources *resources;
    const struct worker_stream *stream;
    int32_t number;
    struct pipeline pipeline; /* the stream's, with this worker's workspace */
    char *state_dir, *held_path;

    /* While it is open. */
    struct kafka_log *kafka_log;
    struct shard *shard;
    struct series *series;
    uint64_t counted_events[OP_COUNT];
    bool poll_failed; /* the last one */

    struct thread_context *thread; /* of the latest step */
};

static void stop_running(struct shard_task *task)
{
    task->base.running = task->base.busy = false;
    if (task->resources->watch)
        offset_watch_clear(task->resources->watch, &task->base);
}

static void close_task(struct task *base)
{
    struct shard_task *task = (struct shard_task *)base;
    shard_free(task->shard);
    kafka_log_free(task->kafka_log);
    metrics_detach(task->series);
    task->shard = NULL;
    task->kafka_log = NULL;
    task->series = NULL;
    base->is_open = task->poll_failed = false;
    stop_running(task);
    memset(task->counted_events, 0, sizeof task->counted_events);
    if (!base->finished) {
        base->backoff = (struct backoff){0};
        failure_reporter_release(task->resources->failures, task->pipeline.stream, task->number);
    }
}

static void free_task(struct task *base)
{
    struct shard_task *task = (struct shard_task *)base;
    close_task(base);
    if (task->resources->watch)
        offset_watch_forget(task->resources->watch, base);
    free(base->name);
    free(task->held_path);
    free(task->state_dir);
    free(task);
}

static void publish_metrics(struct shard_task *task)
{
    const struct shard_stats *stats = shard_stats(task->shard);
    for (unsigned op = 0; op < OP_COUNT; op++) {
        series_add(task->series, METRIC_EVENTS, op, (int64_t)(stats->events[op] - task->counted_events[op]));
        task->counted_events[op] = stats->events[op];
    }
    series_set(task->series, METRIC_HELD, stats->held);
    series_set(task->series, METRIC_KEYS, (int64_t)stats->keys);
    if (task->stream->topic)
        series_set(task->series, METRIC_INPUT_LAG, stats->lag_records);
    if (stats->applied_ms)
        series_set(task->series, METRIC_LAST_APPLIED_MS, stats->applied_ms);
}

/* A step that succeeds may only have restored, and fail again at the same place. A report, or
 * having nothing left to do, shows that the failure is over. */
static void recover(struct shard_task *task)
{
    failure_reporter_note(task->resources->failures, task->pipeline.stream, task->number, NULL);
    if (task->base.backoff.error.kind == ERROR_NONE)
        return;
    log_info("%s: working again", task->base.name);
    task->base.backoff = (struct backoff){0};
    series_set(task->series, METRIC_FAILED, task->poll_failed);
}

static bool on_report(void *context, const struct report *report, struct error *err)
{
    struct shard_task *task = context;
    const struct shard_hooks *hooks = &task->stream->hooks;
    series_add_report(task->series, report);
    if (task->stream->poll) {
        task->poll_failed = report_is_failure(report);
        series_set(task->series, METRIC_FAILED, task->poll_failed);
    }
    publish_metrics(task);
    if (hooks->report && !hooks->report(hooks->context, report, err))
        return false;
    recover(task);
    return true;
}

static bool on_preview(void *context, struct plan *plan, struct error *err)
{
    const struct shard_hooks *hooks = &((struct shard_task *)context)->stream->hooks;
    return hooks->preview(hooks->context, plan, err);
}

static bool on_heartbeat(void *context, struct error *err)
{
    struct shard_task *task = context;
    task->thread->alive_ms = clock_steady_ms();
    if (task->base.running && task->series)
        publish_metrics(task);
    return stop_check(err) && (task->base.owned || error_set(err, ERROR_FENCED, "it went to another worker"));
}

static void open_task(struct shard_task *task)
{
    const struct worker_options *worker = task->worker;
    const struct worker_stream *stream = task->stream;
    char *id = names_transactional_id(worker->app, stream->pipeline.stream, task->number);
    task->kafka_log = kafka_log_new(
        &(struct kafka_log_options){worker->cluster, id, task->resources->client_bytes, stream->create_topics,
                                    stream->partitions, worker->once ? worker->timeout_ms : 0});
    free(id);
    struct shard_options options = {
        .app = worker->app,
        .topic = stream->topic,
        .shard = task->number,
        .poll = stream->poll,
        .state_dir = task->state_dir,
        .held_path = task->held_path,
        .pipeline = &task->pipeline,
        .boundary = stream->boundary,
        .mode = worker->mode,
        .hooks = {task, on_report, stream->hooks.preview ? on_preview : NULL, on_heartbeat},
    };
    task->shard = shard_new(&options, kafka_log_log(task->kafka_log));
    task->series = metrics_attach(server_metrics(worker->server), stream->pipeline.stream, task->number);
    task->base.is_open = true;
}

static void finish(struct shard_task *task)
{
    task->base.finished = true;
    kafka_log_lend(task->kafka_log, NULL);
}

/* To a run that ends by itself, a lock only shows that a service on this machine has the stream. */
static bool stops_stream(const struct shard_task *task, enum error_kind kind)
{
    if (kind == ERROR_LOCKED)
        return !task->worker->once;
    return kind != ERROR_STOPPED && kind != ERROR_RETRY && kind != ERROR_FENCED;
}

static int64_t fail(struct shard_task *task, struct error *err)
{
    kafka_log_lend(task->kafka_log, NULL);
    stop_running(task);
    if (!task->base.owned)
        return 0;
    if (stops_stream(task, err->kind))
        failure_reporter_note(task->resources->failures, task->pipeline.stream, task->number, err);
    if (err->kind != ERROR_STOPPED)
        error_put_place(err, "%s", task->base.name);
    backoff_note(&task->base.backoff, err, task->thread->alive_ms);
    if (err->kind == ERROR_STOPPED)
        return task->base.backoff.pause_ms;
    if (task->worker->once && (err->kind != ERROR_RETRY ||
                               clock_steady_ms() - task->base.backoff.since_ms >= task->worker->timeout_ms)) {
        finish(task);
        return 0;
    }
    backoff_log(&task->base.backoff);
    if (backoff_is_transient(&task->base.backoff))
        series_add(task->series, METRIC_RETRIES, 0, 1);
    else
        series_set(task->series, METRIC_FAILED, 1);
    return task->base.backoff.pause_ms;
}

/* New input wakes a shard, but a new topic or partition does not. */
static int64_t rest_ms(const struct shard_task *task)
{
    const struct shard_stats *stats = shard_stats(task->shard);
    int64_t longest_ms = stats->restart.count || task->stream->poll ? LONGEST_REST_MS : NO_TOPIC_REST_MS;
    int64_t wanted_ms = MIN_OF(stats->wake_ms - clock_steady_ms(), longest_ms);
    return task->worker->once ? SHORTEST_REST_MS : MAX_OF(wanted_ms, SHORTEST_REST_MS);
}

static int64_t step(struct task *base, struct thread_context *thread, bool woken)
{
    struct shard_task *task = (struct shard_task *)base;
    struct error err = {0};
    task->thread = thread;
    if (!task->shard)
        open_task(task);
    struct consumer_options options = {.memory_bytes = task->resources->client_bytes};
    if (!thread->consumer && !consumer_open(task->worker->cluster, &options, &thread->consumer, &err))
        return fail(task, &err);
    kafka_log_lend(task->kafka_log, thread->consumer);

    if (woken)
        shard_wake(task->shard);
    enum shard_progress progress;
    if (!shard_step(task->shard, task->base.busy ? INPUT_WAIT_MS : 0, &progress, &err)) {
        int64_t pause_ms = fail(task, &err);
        /* A consumer can stay connected and fetch nothing, so the next try gets a new one. */
        if (err.kind == ERROR_RETRY) {
            consumer_close(thread->consumer);
            thread->consumer = NULL;
        }
        return pause_ms;
    }
    task->base.running = !task->stream->poll || shard_stats(task->shard)->is_open;
    task->base.busy = progress == SHARD_BUSY;
    if (task->resources->watch)
        offset_watch_set(task->resources->watch, base, task->stream->topic,
                         shard_stats(task->shard)->restart);
    publish_metrics(task);
    if (task->base.busy)
        return 0;
    recover(task);
    if (progress == SHARD_DONE)
        kafka_log_await_visible(task->kafka_log);
    kafka_log_lend(task->kafka_log, NULL);
    if (progress == SHARD_IDLE)
        return rest_ms(task);
    shard_outcome(task->shard, &task->base.backoff.error);
    finish(task);
    return 0;
}

static void park(struct task *base)
{
    struct shard_task *task = (struct shard_task *)base;
    struct error err = {0};
    bool closes = task->stream->poll && task->resources->closes_idle_polls;
    if (task->base.running && !shard_park(task->shard, closes ? PARK_CLOSED : PARK_OPEN, &err))
        fail(task, &err);
    task->base.running &= !closes;
    if (task->kafka_log)
        kafka_log_lend(task->kafka_log, NULL);
}

const char *shard_task_root(const struct worker_options *worker, const struct worker_stream *stream)
{
    return worker->mode == SHARD_PUBLISH && stream->state_dir ? stream->state_dir : worker->scratch_dir;
}

/* No stream has an '@' in its name, so this is never the folder of a stream of `capture`. */
static char *shard_dir(const struct shard_task *task, const char *root)
{
    return memory_format("%s/%s@%s.%" PRId32, root, task->pipeline.stream, task->worker->app, task->number);
}

struct task *shard_task_new(const struct shard_resources *resources, const struct worker_stream *stream,
                            const char *state_topic, int32_t number)
{
    struct shard_task *task = memory_new(1, sizeof *task);
    const char *name = stream->pipeline.stream;
    task->base = (struct task){
        .step = step,
        .park = park,
        .close = close_task,
        .free = free_task,
        .name = stream->boundary.by_partition ? memory_format("stream %s shard %" PRId32, name, number)
                                              : memory_format("stream %s", name),
        .reads_source = stream->poll != NULL,
        .group_topic = state_topic,
        .group_partition = number,
    };
    task->worker = resources->worker;
    task->resources = resources;
    task->stream = stream;
    task->number = number;
    task->pipeline = stream->pipeline;
    task->pipeline.workspace.dir = shard_task_root(task->worker, stream);
    task->pipeline.workspace.memory_bytes = resources->workspace_bytes;
    task->state_dir = shard_dir(task, task->pipeline.workspace.dir);
    if (stream->poll) {
        char *dir = shard_dir(task, stream->state_dir ? stream->state_dir : task->worker->scratch_dir);
        task->held_path = memory_format("%s/held.plan", dir);
        free(dir);
    }
    return &task->base;
}

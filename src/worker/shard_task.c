#include "worker/shard_task.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/names.h"

enum { INPUT_WAIT_MS = 50, LONGEST_REST_MS = 30000, NO_TOPIC_REST_MS = 1000, SHORTEST_REST_MS = 50 };

struct shard_task *shard_task_new(const struct worker_options *worker, const struct worker_stream *stream,
                                  int32_t number, size_t producer_bytes)
{
    struct shard_task *task = memory_new(1, sizeof *task);
    const char *name = stream->pipeline.stream;
    task->worker = worker;
    task->stream = stream;
    task->number = number;
    task->producer_bytes = producer_bytes;
    task->name = stream->boundary.by_partition ? memory_format("stream %s shard %" PRId32, name, number)
                                               : memory_format("stream %s", name);
    /* No stream has an '@' in its name, so this is never the folder of a stream of `capture`. */
    task->state_dir = memory_format("%s/%s@%s.%" PRId32, stream->state_dir, name, worker->app, number);
    return task;
}

void shard_task_leave(struct shard_task *task)
{
    shard_free(task->shard);
    kafka_log_free(task->kafka_log);
    metrics_detach(task->series);
    task->shard = NULL;
    task->kafka_log = NULL;
    task->series = NULL;
    task->running = task->busy = false;
    memset(task->counted_events, 0, sizeof task->counted_events);
    if (!task->finished)
        task->backoff = (struct backoff){0};
}

void shard_task_free(struct shard_task *task)
{
    shard_task_leave(task);
    free(task->name);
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
    series_set(task->series, METRIC_INPUT_LAG, stats->lag_records);
    if (stats->applied_ms)
        series_set(task->series, METRIC_LAST_APPLIED_MS, stats->applied_ms);
}

/* A step that succeeds may only have restored, and fail again at the same place. A report, or
 * having nothing left to do, shows that the trouble is over. */
static void recover(struct shard_task *task)
{
    if (task->backoff.error.kind == ERROR_NONE)
        return;
    log_info("%s: working again", task->name);
    task->backoff = (struct backoff){0};
    series_set(task->series, METRIC_FAILED, 0);
}

static bool on_report(void *context, const json_t *report, struct error *err)
{
    struct shard_task *task = context;
    const struct shard_hooks *hooks = &task->stream->hooks;
    series_add_report(task->series, report);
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
    task->thread_context->alive_ms = clock_steady_ms();
    if (task->running && task->series)
        publish_metrics(task);
    return stop_check(err) && (task->owned || error_set(err, ERROR_FENCED, "it went to another worker"));
}

static void sit_down(struct shard_task *task)
{
    const struct worker_options *worker = task->worker;
    const struct worker_stream *stream = task->stream;
    char *id = names_transactional_id(worker->app, stream->pipeline.stream, task->number);
    task->kafka_log = kafka_log_new(&(struct kafka_log_options){worker->cluster, id, task->producer_bytes,
                                                                stream->create_topics, stream->partitions,
                                                                worker->once ? worker->timeout_ms : 0});
    free(id);
    struct shard_options options = {
        .app = worker->app,
        .topic = stream->topic,
        .shard = task->number,
        .state_dir = task->state_dir,
        .pipeline = &stream->pipeline,
        .boundary = stream->boundary,
        .mode = worker->mode,
        .hooks = {task, on_report, stream->hooks.preview ? on_preview : NULL, on_heartbeat},
    };
    task->shard = shard_new(&options, kafka_log_log(task->kafka_log));
    task->series = metrics_attach(server_metrics(worker->server), stream->pipeline.stream, task->number);
}

static void finish(struct shard_task *task)
{
    task->finished = true;
    kafka_log_lend(task->kafka_log, NULL);
}

static int64_t fail(struct shard_task *task, struct error *err)
{
    kafka_log_lend(task->kafka_log, NULL);
    task->running = task->busy = false;
    if (!task->owned)
        return 0;
    if (err->kind != ERROR_STOPPED)
        error_put_place(err, "%s", task->name);
    backoff_note(&task->backoff, err, task->thread_context->alive_ms);
    if (err->kind == ERROR_STOPPED)
        return task->backoff.pause_ms;
    if (task->worker->once && (err->kind != ERROR_RETRY ||
                               clock_steady_ms() - task->backoff.since_ms >= task->worker->timeout_ms)) {
        finish(task);
        return 0;
    }
    backoff_log(&task->backoff);
    if (backoff_passes(&task->backoff))
        series_add(task->series, METRIC_RETRIES, 0, 1);
    else
        series_set(task->series, METRIC_FAILED, 1);
    return task->backoff.pause_ms;
}

/* New input wakes a shard, but a new topic or partition does not. */
static int64_t rest_ms(const struct shard_task *task)
{
    const struct shard_stats *stats = shard_stats(task->shard);
    int64_t longest_ms = stats->restart.count ? LONGEST_REST_MS : NO_TOPIC_REST_MS;
    int64_t wanted_ms = MIN_OF(stats->wake_ms - clock_steady_ms(), longest_ms);
    return task->worker->once ? SHORTEST_REST_MS : MAX_OF(wanted_ms, SHORTEST_REST_MS);
}

int64_t shard_task_turn(struct shard_task *task, struct thread_context *thread_context)
{
    struct error err = {0};
    task->thread_context = thread_context;
    if (!task->shard)
        sit_down(task);
    struct consumer_options options = {.memory_bytes = thread_context->consumer_bytes};
    if (!thread_context->consumer &&
        !consumer_open(task->worker->cluster, &options, &thread_context->consumer, &err))
        return fail(task, &err);
    kafka_log_lend(task->kafka_log, thread_context->consumer);

    if (task->has_news)
        shard_wake(task->shard);
    enum shard_progress progress;
    if (!shard_step(task->shard, task->busy ? INPUT_WAIT_MS : 0, &progress, &err)) {
        int64_t pause_ms = fail(task, &err);
        /* A consumer can stay connected and fetch nothing, so the next try gets a new one. */
        if (err.kind == ERROR_RETRY) {
            consumer_close(thread_context->consumer);
            thread_context->consumer = NULL;
        }
        return pause_ms;
    }
    task->running = true;
    task->busy = progress == SHARD_BUSY;
    publish_metrics(task);
    if (task->busy)
        return 0;
    recover(task);
    if (progress == SHARD_DONE)
        kafka_log_await_visible(task->kafka_log);
    kafka_log_lend(task->kafka_log, NULL);
    if (progress == SHARD_IDLE)
        return rest_ms(task);
    shard_outcome(task->shard, &task->backoff.error);
    finish(task);
    return 0;
}

void shard_task_park(struct shard_task *task)
{
    struct error err = {0};
    if (task->running && !shard_park(task->shard, &err))
        fail(task, &err);
    if (task->kafka_log)
        kafka_log_lend(task->kafka_log, NULL);
}

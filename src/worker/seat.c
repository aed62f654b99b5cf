#include "worker/seat.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/names.h"

enum { INPUT_WAIT_MS = 50, LONGEST_REST_MS = 30000, NO_TOPIC_REST_MS = 1000, SHORTEST_REST_MS = 50 };

struct seat *seat_new(const struct worker_options *worker, const struct worker_stream *stream, int32_t number,
                      size_t producer_bytes)
{
    struct seat *seat = memory_new(1, sizeof *seat);
    const char *name = stream->pipeline.stream;
    seat->worker = worker;
    seat->stream = stream;
    seat->number = number;
    seat->producer_bytes = producer_bytes;
    seat->name = stream->boundary.by_partition ? memory_format("stream %s shard %" PRId32, name, number)
                                               : memory_format("stream %s", name);
    /* No stream has an '@' in its name, so this is never the folder of a stream of `capture`. */
    seat->state_dir = memory_format("%s/%s@%s.%" PRId32, stream->state_dir, name, worker->app, number);
    return seat;
}

void seat_leave(struct seat *seat)
{
    shard_free(seat->shard);
    link_free(seat->link);
    metrics_detach(seat->series);
    seat->shard = NULL;
    seat->link = NULL;
    seat->series = NULL;
    seat->running = seat->busy = false;
    memset(seat->counted_events, 0, sizeof seat->counted_events);
    if (!seat->finished)
        seat->trouble = (struct trouble){0};
}

void seat_free(struct seat *seat)
{
    seat_leave(seat);
    free(seat->name);
    free(seat->state_dir);
    free(seat);
}

static void publish_metrics(struct seat *seat)
{
    const struct shard_stats *stats = shard_stats(seat->shard);
    for (unsigned op = 0; op < OP_COUNT; op++) {
        series_add(seat->series, METRIC_EVENTS, op, (int64_t)(stats->events[op] - seat->counted_events[op]));
        seat->counted_events[op] = stats->events[op];
    }
    series_set(seat->series, METRIC_HELD, stats->held);
    series_set(seat->series, METRIC_KEYS, (int64_t)stats->keys);
    series_set(seat->series, METRIC_INPUT_LAG, stats->lag_records);
    if (stats->applied_ms)
        series_set(seat->series, METRIC_LAST_APPLIED_MS, stats->applied_ms);
}

/* A step that succeeds may only have restored, and fail again at the same place. A report, or
 * having nothing left to do, shows that the trouble is over. */
static void recover(struct seat *seat)
{
    if (seat->trouble.error.kind == ERROR_NONE)
        return;
    log_info("%s: working again", seat->name);
    seat->trouble = (struct trouble){0};
    series_set(seat->series, METRIC_FAILED, 0);
}

static bool on_report(void *context, const json_t *report, struct error *err)
{
    struct seat *seat = context;
    const struct shard_hooks *hooks = &seat->stream->hooks;
    series_add_report(seat->series, report);
    publish_metrics(seat);
    if (hooks->report && !hooks->report(hooks->context, report, err))
        return false;
    recover(seat);
    return true;
}

static bool on_preview(void *context, struct plan *plan, struct error *err)
{
    const struct shard_hooks *hooks = &((struct seat *)context)->stream->hooks;
    return hooks->preview(hooks->context, plan, err);
}

static bool on_pulse(void *context, struct error *err)
{
    struct seat *seat = context;
    seat->kit->alive_ms = clock_steady_ms();
    if (seat->running && seat->series)
        publish_metrics(seat);
    return stop_check(err) && (seat->owned || error_set(err, ERROR_FENCED, "it went to another worker"));
}

static void sit_down(struct seat *seat)
{
    const struct worker_options *worker = seat->worker;
    const struct worker_stream *stream = seat->stream;
    char *id = names_transactional_id(worker->app, stream->pipeline.stream, seat->number);
    seat->link =
        link_new(&(struct link_options){worker->cluster, id, seat->producer_bytes, stream->create_topics,
                                        stream->partitions, worker->once ? worker->timeout_ms : 0});
    free(id);
    struct shard_options options = {
        .app = worker->app,
        .topic = stream->topic,
        .shard = seat->number,
        .state_dir = seat->state_dir,
        .pipeline = &stream->pipeline,
        .boundary = stream->boundary,
        .mode = worker->mode,
        .hooks = {seat, on_report, stream->hooks.preview ? on_preview : NULL, on_pulse},
    };
    seat->shard = shard_new(&options, link_log(seat->link));
    seat->series = metrics_attach(server_metrics(worker->server), stream->pipeline.stream, seat->number);
}

static void finish(struct seat *seat)
{
    seat->finished = true;
    link_lend(seat->link, NULL);
}

static int64_t fail(struct seat *seat, struct error *err)
{
    link_lend(seat->link, NULL);
    seat->running = seat->busy = false;
    if (!seat->owned)
        return 0;
    if (err->kind != ERROR_STOPPED)
        error_put_place(err, "%s", seat->name);
    trouble_note(&seat->trouble, err, seat->kit->alive_ms);
    if (err->kind == ERROR_STOPPED)
        return seat->trouble.pause_ms;
    if (seat->worker->once && (err->kind != ERROR_RETRY ||
                               clock_steady_ms() - seat->trouble.since_ms >= seat->worker->timeout_ms)) {
        finish(seat);
        return 0;
    }
    trouble_log(&seat->trouble);
    if (trouble_passes(&seat->trouble))
        series_add(seat->series, METRIC_RETRIES, 0, 1);
    else
        series_set(seat->series, METRIC_FAILED, 1);
    return seat->trouble.pause_ms;
}

/* New input wakes a shard, but a new topic or partition does not. */
static int64_t rest_ms(const struct seat *seat)
{
    const struct shard_stats *stats = shard_stats(seat->shard);
    int64_t longest_ms = stats->restart.count ? LONGEST_REST_MS : NO_TOPIC_REST_MS;
    int64_t wanted_ms = MIN_OF(stats->wake_ms - clock_steady_ms(), longest_ms);
    return seat->worker->once ? SHORTEST_REST_MS : MAX_OF(wanted_ms, SHORTEST_REST_MS);
}

int64_t seat_turn(struct seat *seat, struct kit *kit)
{
    struct error err = {0};
    seat->kit = kit;
    if (!seat->shard)
        sit_down(seat);
    struct consumer_options options = {.memory_bytes = kit->consumer_bytes};
    if (!kit->consumer && !consumer_open(seat->worker->cluster, &options, &kit->consumer, &err))
        return fail(seat, &err);
    link_lend(seat->link, kit->consumer);

    if (seat->has_news)
        shard_wake(seat->shard);
    enum shard_progress progress;
    if (!shard_step(seat->shard, seat->busy ? INPUT_WAIT_MS : 0, &progress, &err)) {
        int64_t pause_ms = fail(seat, &err);
        /* A consumer can stay connected and fetch nothing, so the next try gets a new one. */
        if (err.kind == ERROR_RETRY) {
            consumer_close(kit->consumer);
            kit->consumer = NULL;
        }
        return pause_ms;
    }
    seat->running = true;
    seat->busy = progress == SHARD_BUSY;
    publish_metrics(seat);
    if (seat->busy)
        return 0;
    recover(seat);
    if (progress == SHARD_DONE)
        link_await_visible(seat->link);
    link_lend(seat->link, NULL);
    if (progress == SHARD_IDLE)
        return rest_ms(seat);
    shard_outcome(seat->shard, &seat->trouble.error);
    finish(seat);
    return 0;
}

void seat_park(struct seat *seat)
{
    struct error err = {0};
    if (seat->running && !shard_park(seat->shard, &err))
        fail(seat, &err);
    if (seat->link)
        link_lend(seat->link, NULL);
}

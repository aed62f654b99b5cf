#include "cli/commands/apply_thread.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"
#include "cli/options/connection.h"
#include "kafka/topics.h"

enum { LAG_EVERY_MS = 1000, LAG_AFTER_OUTAGE_MS = 30000, SILENCE_MS = 60000 };

static bool check_leaving(const struct stop_condition *condition, struct error *err)
{
    struct apply_thread *thread = condition->context;
    atomic_store_explicit(&thread->is_alive, true, memory_order_relaxed);
    return !thread->is_leaving || error_set(err, ERROR_STOPPED, "stopped by a reload");
}

static void *run(void *context)
{
    struct apply_thread *thread = context;
    struct stop_condition condition = {check_leaving, thread, NULL};
    stop_set_condition(&condition);
    thread->ok = thread->run(&thread->job, &thread->err);
    thread->has_ended = true;
    return NULL;
}

void apply_thread_start(struct apply_thread *thread, struct metrics *metrics)
{
    const struct options *options = thread->job.options;
    thread->has_started = true;
    thread->alive_ms = clock_steady_ms();
    thread->job.stats = &thread->stats;
    thread->series = metrics_attach_apply(metrics, options_stream(options));
    if (options_require(options, OPTION_TO, &thread->err) &&
        options_require(options, OPTION_TOPIC, &thread->err) &&
        connection_cluster(options, &thread->job.cluster, &thread->err)) {
        errno = pthread_create(&thread->id, NULL, run, thread);
        thread->must_join = !errno || error_errno(&thread->err, "cannot start a thread");
    }
    if (!thread->must_join)
        thread->has_ended = true;
}

void apply_thread_join(struct apply_thread *thread)
{
    if (thread->must_join)
        pthread_join(thread->id, NULL);
    thread->must_join = false;
}

void apply_thread_free(struct apply_thread *thread)
{
    apply_thread_join(thread);
    metrics_detach(thread->series);
    cluster_close(thread->job.cluster);
    free(thread);
}

/* It is measured here, so that it grows while the stream's thread waits for its destination or has failed. */
static void measure_lag(struct apply_thread *thread)
{
    int32_t count = thread->stats.partitions;
    if (!count || clock_steady_ms() < thread->lag_due_ms)
        return;
    struct span *spans = memory_new((size_t)count, sizeof *spans);
    for (int32_t i = 0; i < count; i++)
        spans[i] = (struct span){.topic = options_text(thread->job.options, OPTION_TOPIC), .partition = i};
    bool is_known = topic_try_ends(thread->job.cluster, spans, (size_t)count);
    int64_t lag = -thread->stats.committed;
    for (int32_t i = 0; i < count; i++)
        lag += spans[i].end;
    series_set(thread->series, METRIC_APPLY_LAG, is_known ? MAX_OF(lag, 0) : -1);
    thread->lag_due_ms = clock_steady_ms() + (is_known ? LAG_EVERY_MS : LAG_AFTER_OUTAGE_MS);
    free(spans);
}

void apply_thread_measure(struct apply_thread *thread)
{
    const struct apply_stats *stats = &thread->stats;
    if (atomic_exchange(&thread->is_alive, false))
        thread->alive_ms = clock_steady_ms();
    if (!thread->series || stop_requested())
        return;
    series_set(thread->series, METRIC_APPLY_WRITTEN, stats->written);
    series_set(thread->series, METRIC_APPLY_DELETED, stats->deleted);
    series_set(thread->series, METRIC_APPLY_REFUSED, stats->refused);
    series_set(thread->series, METRIC_APPLY_KEPT, stats->kept);
    series_set(thread->series, METRIC_APPLY_WAITING, stats->is_waiting);
    series_set(thread->series, METRIC_APPLY_FAILED, thread->has_ended && !thread->ok && !thread->is_leaving);
    measure_lag(thread);
}

bool apply_thread_is_stuck(const struct apply_thread *thread)
{
    return thread->has_started && !thread->has_ended && clock_steady_ms() - thread->alive_ms > SILENCE_MS;
}

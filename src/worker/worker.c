#include "worker/worker.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/group.h"
#include "kafka/names.h"
#include "shard/topic_names.h"
#include "worker/shard_task.h"

enum { TICK_MS = 100, TICK_MS_PER_TASK = 3, LONGEST_TICK_MS = 1000 };

/* A polled stream stays open between polls if the worker has this much memory for each stream. */
enum { OPEN_SHARD_MIB = 8 };
enum { MOST_THREADS = 8, THREAD_MIB = 128, POLL_THREAD_MIB = 48 };

/* A stream gets its tasks once its topics are checked, which may take several tries. */
struct stream_setup {
    const struct worker_stream *stream;
    struct task **tasks; /* one for each shard, once it is done */
    int32_t task_count;
    char *state_topic;
    bool done;
    int64_t due_ms;
    struct backoff backoff;
    struct series *series; /* only to say that it has failed */
};

struct worker {
    const struct worker_options *options;
    struct stream_setup *setups;
    size_t setup_count;
    bool has_several; /* shards, so that each one's failure is logged as it comes */
    struct shard_resources resources;
    struct pool *pool;
    struct task *discovery;
    bool was_reloaded;   /* so it outlives its streams' failures, which another reload may mend */
    bool must_subscribe; /* the state topics have changed */
    struct group_member *group;
    struct backoff group_backoff;
};

bool worker_check_input(const struct worker_stream *stream, const struct topic_info *info, struct error *err)
{
    if (!info->compacts || stream->boundary.kind == BOUNDARY_MESSAGE)
        return true;
    error_put(err, ERROR_USAGE, "the input topic %s is compacted, so it cannot hold whole snapshots",
              stream->topic);
    return error_hint(err,
                      "set cleanup.policy=delete on it: compaction removes rows of a snapshot that waits");
}

/* With a row count, a snapshot that compaction has thinned is found incomplete, so that needs only a warning.
 */
static bool describe_input(const struct worker_options *options, const struct worker_stream *stream,
                           int32_t *partitions, struct error *err)
{
    struct topic_info info;
    if (!topic_describe(options->cluster, stream->topic, &info, err))
        return false;
    *partitions = info.partitions;
    if (worker_check_input(stream, &info, err))
        return true;
    if (stream->boundary.kind != BOUNDARY_COUNT)
        return false;
    log_failure(LOG_LEVEL_WARNING, err);
    return true;
}

/* Finds how many shards a stream has, and makes its state topic. */
static bool count_shards(const struct worker_options *options, const struct worker_stream *stream,
                         const char *state_topic, int32_t *shards, struct error *err)
{
    int32_t partitions = 0;
    bool by_partition = stream->boundary.by_partition;
    if (!file_make_directory(shard_task_root(options, stream), err) ||
        (stream->topic && !describe_input(options, stream, &partitions, err)))
        return false;
    if (stream->topic && !partitions && (options->once || by_partition)) {
        error_put(err, options->once ? ERROR_USAGE : ERROR_RETRY, "the topic %s does not exist",
                  stream->topic);
        return error_hint(err, "check --topic; `snapcdc send` creates a topic with its first snapshot");
    }
    *shards = by_partition ? partitions : 1;
    if (options->mode != SHARD_PUBLISH)
        return true;
    struct topic_request request = {state_topic, TOPIC_STATE, *shards, stream->create_topics};
    struct topic_info info;
    if (!topic_ensure(options->cluster, &request, &info, err))
        return false;
    /* The group assigns the state topic's partitions. The shards refuse a count that has changed. */
    *shards = MIN_OF(*shards, info.partitions);
    return true;
}

static bool has_ended(const struct worker *worker, const struct stream_setup *setup)
{
    if (worker->options->once)
        return !setup->done && setup->backoff.error.kind != ERROR_NONE;
    return !setup->done && backoff_needs_operator(&setup->backoff);
}

static void postpone(const struct worker *worker, struct stream_setup *setup)
{
    const struct worker_options *options = worker->options;
    setup->due_ms = clock_steady_ms() + setup->backoff.pause_ms;
    if (!options->once)
        backoff_log(&setup->backoff);
    else if (worker->has_several)
        log_failure(LOG_LEVEL_ERROR, &setup->backoff.error);
    if (!setup->series && !backoff_is_transient(&setup->backoff)) {
        setup->series = metrics_attach(server_metrics(options->server), setup->stream->pipeline.stream, 0);
        series_set(setup->series, METRIC_FAILED, 1);
    }
}

static void remove_stream(struct worker *worker, const char *name)
{
    for (struct stream_setup *setup = worker->setups; setup < worker->setups + worker->setup_count; setup++) {
        if (strcmp(setup->stream->pipeline.stream, name) != 0)
            continue;
        for (int32_t number = 0; number < setup->task_count; number++)
            pool_remove(worker->pool, setup->tasks[number]);
        failure_reporter_forget(worker->resources.failures, name);
        worker->must_subscribe = true;
        free(setup->tasks);
        metrics_detach(setup->series);
        free(setup->state_topic);
        *setup = worker->setups[--worker->setup_count];
        return;
    }
}

static void add_stream(struct worker *worker, const struct worker_stream *stream)
{
    remove_stream(worker, stream->pipeline.stream);
    worker->setups = memory_resize(worker->setups, worker->setup_count + 1, sizeof *worker->setups);
    worker->setups[worker->setup_count++] = (struct stream_setup){
        .stream = stream, .state_topic = topic_name_state(worker->options->app, stream->pipeline.stream)};
    worker->resources.closes_idle_polls =
        worker->setup_count > worker->options->memory_bytes / (OPEN_SHARD_MIB * MIB);
}

/* Says whether there were any. */
static bool add_found_streams(struct worker *worker)
{
    const struct worker_options *options = worker->options;
    bool any = false;
    const char *stopped;
    for (const struct worker_stream *stream;
         options->take_stream && options->take_stream(options->discovery.context, &stopped, &stream);
         any = true) {
        if (stopped)
            remove_stream(worker, stopped);
        if (stream)
            add_stream(worker, stream);
    }
    return any;
}

static void add_tasks(struct worker *worker, struct stream_setup *setup, int32_t shards)
{
    metrics_detach(setup->series);
    setup->series = NULL;
    setup->tasks = memory_new((size_t)shards, sizeof(struct task *));
    setup->task_count = shards;
    worker->must_subscribe = true;
    failure_reporter_forget(worker->resources.failures, setup->stream->pipeline.stream);
    for (int32_t number = 0; number < shards; number++) {
        setup->tasks[number] = shard_task_new(&worker->resources, setup->stream, setup->state_topic, number);
        pool_add(worker->pool, setup->tasks[number]);
    }
}

/* Tries the streams that are due. */
static void open_streams(struct worker *worker)
{
    const struct worker_options *options = worker->options;
    int64_t start_ms = clock_steady_ms();
    for (size_t i = 0; i < worker->setup_count && !stop_requested(); i++) {
        struct stream_setup *setup = &worker->setups[i];
        const struct worker_stream *stream = setup->stream;
        if (setup->done || start_ms < setup->due_ms || (options->once && has_ended(worker, setup)))
            continue;
        struct error err = {0};
        int32_t shards;
        server_beat(options->server);
        setup->done = count_shards(options, stream, setup->state_topic, &shards, &err);
        if (setup->done) {
            add_tasks(worker, setup, shards);
        } else if (err.kind != ERROR_STOPPED) {
            /* A run that ends by itself may only have a misspelt topic, which must not become a stream. */
            if (!options->once && err.kind != ERROR_RETRY)
                failure_reporter_note(worker->resources.failures, stream->pipeline.stream, 0, &err);
            error_put_place(&err, "stream %s", stream->pipeline.stream);
            backoff_note(&setup->backoff, &err, start_ms);
            postpone(worker, setup);
            /* In an outage each stream would take as long, with the group unattended. */
            if (clock_steady_ms() - start_ms > LONGEST_TICK_MS && err.kind == ERROR_RETRY)
                break;
        }
    }
}

static bool subscribe(struct worker *worker, struct error *err)
{
    struct strings topics = {0};
    worker->must_subscribe = false;
    for (size_t i = 0; i < worker->setup_count; i++)
        if (worker->setups[i].done)
            strings_add(&topics, bytes_of(worker->setups[i].state_topic));
    bool ok = group_subscribe(worker->group, &topics, err);
    strings_free(&topics);
    return ok;
}

static bool owns(void *group, const char *topic, int32_t partition)
{
    return group_owns(group, topic, partition);
}

static void follow_group(struct worker *worker)
{
    struct error err = {0};
    if (!group_poll(worker->group, &err)) {
        backoff_note(&worker->group_backoff, &err, 0);
        backoff_log(&worker->group_backoff);
    }
    pool_assign(worker->pool, group_settled(worker->group), owns, worker->group);
    server_set_ready(worker->options->server, group_joined(worker->group));
}

static void count_tasks(struct worker *worker, struct pool_counts *counts)
{
    pool_count(worker->pool, counts);
    for (size_t i = 0; i < worker->setup_count; i++) {
        const struct stream_setup *setup = &worker->setups[i];
        counts->tasks += !setup->done;
        if (has_ended(worker, setup))
            pool_counts_add(counts, &setup->backoff.error);
    }
}

static bool conclude(const struct worker *worker, const struct pool_counts *counts, struct error *err)
{
    const struct worker_options *options = worker->options;
    if (!counts->failed)
        return true;
    if (options->once && !worker->has_several) {
        *err = counts->worst;
        return false;
    }
    /* Each cause is in the log already. */
    if (options->once)
        return error_set(err, counts->worst.kind, "%zu of %zu shards did not end well", counts->failed,
                         counts->tasks);
    return error_set(err, counts->worst.kind, "stopping, since no stream can go on");
}

static bool serve(struct worker *worker, struct error *err)
{
    const struct worker_options *options = worker->options;
    while (stop_check(err)) {
        worker->was_reloaded |= discovery_attend(options->discovery, worker->pool, &worker->discovery);
        open_streams(worker);
        if (worker->must_subscribe && worker->group && !subscribe(worker, err))
            return false;
        if (worker->group) {
            follow_group(worker);
            offset_watch_poll(worker->resources.watch, worker->pool);
            failure_reporter_sync(worker->resources.failures);
        }
        struct pool_counts counts;
        count_tasks(worker, &counts);
        if (!add_found_streams(worker) && counts.ended == counts.tasks && !worker->was_reloaded)
            return conclude(worker, &counts, err);
        /* If the whole cluster is down, the other shards need not each wait their time. */
        if (options->once && counts.worst.kind == ERROR_RETRY && !cluster_ping(options->cluster, NULL, err))
            return false;
        if (clock_steady_ms() - counts.alive_ms < POOL_SILENCE_MS + (options->once ? options->timeout_ms : 0))
            server_beat(options->server);
        int64_t tick_ms = TICK_MS + TICK_MS_PER_TASK * (int64_t)counts.tasks;
        pool_wait(worker->pool, MIN_OF(tick_ms, LONGEST_TICK_MS));
    }
    return false;
}

/* A service waits for brokers that are down, but not for ones that refuse it. */
static bool reach_cluster(const struct worker_options *options, struct error *err)
{
    struct backoff backoff = {0};
    while (!cluster_connect(options->cluster, err)) {
        if (options->once || err->kind != ERROR_RETRY)
            return false;
        backoff_note(&backoff, err, 0);
        backoff_log(&backoff);
        server_beat(options->server);
    }
    return true;
}

static size_t count_polled(const struct worker_options *options)
{
    size_t polled = 0;
    for (size_t i = 0; i < options->stream_count; i++)
        polled += options->streams[i]->poll != NULL;
    return polled;
}

/* Polls mostly wait for their source, so they get more threads than topics do. */
static size_t count_threads(const struct worker *worker)
{
    const struct worker_options *options = worker->options;
    size_t polled = count_polled(options);
    if (options->mode != SHARD_PUBLISH || !worker->has_several)
        return 1;
    size_t has_topics = polled < options->stream_count;
    if (options->has_tables && !options->once)
        polled = polled ? polled + 1 : options->source_connections;
    size_t for_topics = has_topics ? MIN_OF(options->memory_bytes / (THREAD_MIB * MIB), MOST_THREADS) : 0;
    size_t for_polls = MIN_OF(MIN_OF(polled, options->source_connections) + has_topics,
                              options->memory_bytes / (POLL_THREAD_MIB * MIB));
    return MAX_OF(MAX_OF(for_topics, for_polls), 1);
}

/* A thread gets an eighth of its share of the memory for its consumer, and as much for its producer. With
 * several shards, more is left over for the parked ones and their producers. */
static bool start_pool(struct worker *worker, struct error *err)
{
    const struct worker_options *options = worker->options;
    bool publishes = options->mode == SHARD_PUBLISH;
    struct pool_options chosen = {.threads = MIN_OF(count_threads(worker), POOL_MOST_THREADS),
                                  .source_connections = options->source_connections,
                                  .once = options->once,
                                  .logs_outcomes = worker->has_several};
    size_t eighth = options->memory_bytes / chosen.threads / 8;

    worker->resources.worker = options;
    worker->resources.client_bytes = eighth;
    worker->resources.workspace_bytes = eighth * (publishes && worker->has_several ? 3 : 4);
    if (publishes) {
        worker->resources.watch = offset_watch_new(options->cluster, options->app);
        worker->resources.failures = failure_reporter_new(
            options->cluster, options->app, options->stream_count && options->streams[0]->create_topics);
    }
    return pool_start(&chosen, &worker->pool, err);
}

bool worker_run(const struct worker_options *options, struct error *err)
{
    struct worker worker = {.options = options,
                            .has_several = options->stream_count != 1 ||
                                           options->streams[0]->boundary.by_partition ||
                                           (options->has_tables && !options->once)};
    for (size_t i = 0; i < options->stream_count; i++)
        add_stream(&worker, options->streams[i]);
    char *group = names_worker_group(options->app);
    server_set_ready(options->server, options->once);
    bool ok = reach_cluster(options, err) && start_pool(&worker, err) &&
              (options->once || group_open(options->cluster, group, &worker.group, err)) &&
              serve(&worker, err);

    server_set_ready(options->server, false);
    failure_reporter_flush(worker.resources.failures);
    /* The stores are unlocked before another worker is told to take them. */
    pool_stop(worker.pool);
    failure_reporter_free(worker.resources.failures);
    offset_watch_close(worker.resources.watch);
    group_close(worker.group);
    for (size_t i = 0; i < worker.setup_count; i++) {
        free(worker.setups[i].state_topic);
        free(worker.setups[i].tasks);
    }
    free(worker.setups);
    free(group);
    return ok;
}

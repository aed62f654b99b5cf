/* A shard that reads an input topic. It joins an input reader to a publisher, and does their work in steps.
 */
#include "shard/shard_kind.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "shard/commands.h"
#include "shard/decide.h"
#include "shard/partition_read.h"
#include "shard/topic_loss.h"

enum {
    SLICE_MS = 1500, /* of reading or deciding, before other shards have their turn */
    COMMANDS_MS = 1000,
    PASS_MS = 5000,
    LEAST_PASS_MS = 25,
    CONFIRM_MS = 5000,
};

struct topic_shard {
    struct shard base;
    struct input_reader *reader; /* NULL while the shard is closed, as it is at first and after a failure */

    /* By the steady clock. They start at 0 whenever the shard is opened. */
    struct timers {
        int64_t pass_due_ms, commands_due_ms;
        int64_t confirm_due_ms; /* when to look for deleted topics, if no snapshot calls for that sooner */
        int64_t heard_ms;       /* when a record last came, or a pass began */
        int64_t blocked_ms;     /* since when a pass has got nothing, or 0 */
        bool warned_of_block;
    } timers;

    bool found_no_topic;
};

static void measure_input(void *context)
{
    struct topic_shard *shard = context;
    const struct input_reader *reader = shard->reader;
    const struct boundary *boundary = input_reader_boundary(reader);
    size_t count = input_reader_partitions(reader), pending;
    struct partition_range range = input_reader_range(reader);

    shard->base.offsets = memory_resize(shard->base.offsets, 2 * count, sizeof *shard->base.offsets);
    for (size_t i = 0; i < count; i++) {
        bool ours = i - (size_t)range.first < range.count;
        shard->base.offsets[i] = ours ? boundary_restart(boundary, (int32_t)i) : OFFSET_UNREAD;
        shard->base.offsets[count + i] = ours ? boundary_position(boundary, (int32_t)i) : OFFSET_UNREAD;
    }
    shard->base.publisher.stats.restart = (struct partition_offsets){shard->base.offsets, count};
    shard->base.publisher.stats.read = (struct partition_offsets){shard->base.offsets + count, count};
    shard->base.publisher.stats.lag_records = input_reader_lag(reader);
    boundary_pending(boundary, &pending);
    shard->base.publisher.stats.wake_ms = pending ? shard->timers.pass_due_ms : INT64_MAX;
}

static void measure(struct topic_shard *shard)
{
    publisher_measure(&shard->base.publisher);
    measure_input(shard);
}

static void save_input(void *context, struct checkpoint *checkpoint)
{
    const struct topic_shard *shard = context;
    json_decref(checkpoint->input);
    checkpoint->input = boundary_save(input_reader_boundary(shard->reader));
    json_decref(checkpoint->input_anchors);
    checkpoint->input_anchors = input_reader_save_anchors(shard->reader);
}

static void on_meta_changed(void *context)
{
    input_reader_discard_collected(((struct topic_shard *)context)->reader);
}

static void on_consumer_moved(void *context)
{
    input_reader_require_seek(((struct topic_shard *)context)->reader);
}

static bool approve(void *context, uint64_t ticket, struct error *err)
{
    struct topic_shard *shard = context;
    return decide_approve(&shard->base.publisher, shard->reader, ticket, err);
}

static void close_shard(struct shard *base)
{
    struct topic_shard *shard = (struct topic_shard *)base;
    input_reader_close(shard->reader);
    shard->reader = NULL;
    publisher_close(&shard->base.publisher);
    shard->timers = (struct timers){0};
    shard->base.publisher.stats.wake_ms = 0;
}

static bool check_settings(const struct topic_shard *shard, struct error *err)
{
    const struct stream_meta *meta = &shard->base.publisher.epoch.checkpoint.meta;
    if (shard->base.options.boundary.by_partition && meta->settings) {
        json_t *settings = rules_to_json(&shard->base.pipeline.rules);
        bool same = rules_same_key(settings, meta->settings);
        json_decref(settings);
        if (!same) {
            error_put(err, ERROR_USAGE, "a stream with --shards partition cannot change its key");
            return error_hint(err, "its rows would move between shards; start another under a new name");
        }
    }
    return stream_meta_check(meta, &shard->base.pipeline, err);
}

static bool open_reader(struct topic_shard *shard, size_t partitions, int64_t shards, struct error *err)
{
    struct epoch *epoch = &shard->base.publisher.epoch;
    struct checkpoint *checkpoint = &epoch->checkpoint;

    if (!topic_loss_check_input(&shard->base.publisher, partitions, err))
        return false;
    free(checkpoint->topic);
    checkpoint->topic = memory_string(shard->base.options.topic);
    checkpoint->shards = shards;
    checkpoint->poll = (struct poll_record){0};
    if (!input_reader_open(&shard->base.options, shard->base.log, &checkpoint->meta,
                           store_reference(epoch->store), checkpoint->input, &shard->reader, err))
        return false;
    input_reader_load_anchors(shard->reader, checkpoint->input_anchors, &shard->base.pipeline.rules);
    shard->timers.confirm_due_ms = shard->base.log->steady_ms(shard->base.log) + CONFIRM_MS;
    return !shards || input_reader_partitions(shard->reader) == partitions ||
           error_set(err, ERROR_RETRY, "the partitions of topic %s changed", shard->base.options.topic);
}

/* Deals with what the last owner left, and with what happened to the topics since. */
static bool recover(struct topic_shard *shard, struct error *err)
{
    struct publisher *publisher = &shard->base.publisher;
    const struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    bool lost_output = false;

    return (!publisher_writes(publisher) || (publisher_prepare_topics(publisher, err) &&
                                             topic_loss_find_outputs(publisher, &lost_output, err))) &&
           (!checkpoint->progress || decide_resume(publisher, shard->reader, err)) &&
           (!lost_output || topic_loss_commit_outputs(publisher, err)) &&
           commands_confirm_position(publisher, err) && commands_execute(publisher, approve, shard, err) &&
           checkpoint_check_output(checkpoint, err);
}

static bool open_shard(struct topic_shard *shard, size_t partitions, struct error *err)
{
    int64_t shards = shard->base.options.boundary.by_partition ? (int64_t)partitions : 0;

    if (!publisher_open(&shard->base.publisher, shards, err) || !open_reader(shard, partitions, shards, err))
        return false;
    measure(shard);
    return (shard->base.options.mode == SHARD_SHOW_HELD || recover(shard, err)) && check_settings(shard, err);
}

/* Leaves it closed while the input topic is missing. */
static bool try_open(struct topic_shard *shard, int64_t wait_ms, struct error *err)
{
    struct topic_log *log = shard->base.log;
    const char *topic = shard->base.options.topic;
    struct partition_offsets ends;

    if (!log->edges(log, topic, EDGE_END, &ends, err))
        return false;
    if (ends.count) {
        shard->found_no_topic = false;
        return open_shard(shard, ends.count, err);
    }
    if (shard->base.options.boundary.once) {
        error_put(err, ERROR_USAGE, "topic %s does not exist", topic);
        return error_hint(err, "check --topic, or send a snapshot to it first");
    }
    if (!shard->found_no_topic)
        log_warning("%s: waiting for topic %s, which does not exist", shard->base.pipeline.stream, topic);
    shard->found_no_topic = true;
    shard->base.publisher.stats.wake_ms = log->steady_ms(log) + COMMANDS_MS;
    return partition_read_idle(log, topic, wait_ms, err);
}

/* Silence is measured from pass to pass. */
static int64_t pass_interval_ms(const struct boundary_options *options)
{
    int64_t span_ms = options->kind == BOUNDARY_GAP ? options->gap_ms : options->timeout_ms;
    return MIN_OF(MAX_OF(span_ms / 4, LEAST_PASS_MS), PASS_MS);
}

/* A pass in which nothing comes takes new ends, in case its own are no longer true. */
static bool begin_pass_if_due(struct topic_shard *shard, int64_t now_ms, bool *began, struct error *err)
{
    const struct boundary *boundary = input_reader_boundary(shard->reader);
    bool resized;

    *began = boundary_wants_pass(boundary) ||
             (now_ms >= shard->timers.pass_due_ms && shard->base.options.boundary.kind != BOUNDARY_DRAIN &&
              (!boundary_in_pass(boundary) || now_ms >= shard->timers.heard_ms + PASS_MS));
    if (!*began)
        return true;
    shard->timers.pass_due_ms = now_ms + pass_interval_ms(&shard->base.options.boundary);
    shard->timers.heard_ms = now_ms;
    if (!input_reader_begin_pass(shard->reader, &resized, err))
        return false;
    if (resized)
        close_shard(&shard->base);
    return true;
}

/* A snapshot is confirmed when it is collected. This is for the times in between, and it leaves alone a
 * reading that is getting records. */
static bool confirm_topics(struct topic_shard *shard, int64_t now_ms, struct error *err)
{
    if (now_ms < shard->timers.confirm_due_ms ||
        (boundary_in_pass(input_reader_boundary(shard->reader)) && !shard->timers.blocked_ms))
        return true;
    shard->timers.confirm_due_ms = now_ms + CONFIRM_MS;
    input_reader_require_seek(shard->reader);
    return decide_confirm_topics(&shard->base.publisher, shard->reader, err) &&
           commands_confirm_position(&shard->base.publisher, err);
}

/* Short of a pass's ends, nothing comes only while a transaction is open. */
static bool wait_behind_transaction(struct topic_shard *shard, int64_t since_ms, struct error *err)
{
    struct partition_read reading = {.log = shard->base.log, .topic = shard->base.options.topic};
    int64_t position;

    if (!input_reader_find_behind(shard->reader, &reading.partition, &position))
        return true;
    if (!shard->timers.blocked_ms) {
        shard->timers.blocked_ms = since_ms;
        shard->timers.warned_of_block = false;
    }
    return partition_read_wait(&reading, position, shard->timers.blocked_ms, &shard->timers.warned_of_block,
                               err);
}

static bool work(struct topic_shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err)
{
    const struct boundary *boundary = input_reader_boundary(shard->reader);
    int64_t now_ms = shard->base.log->steady_ms(shard->base.log);
    bool busy;

    if (!confirm_topics(shard, now_ms, err))
        return false;
    if (now_ms >= shard->timers.commands_due_ms) {
        shard->timers.commands_due_ms = now_ms + COMMANDS_MS;
        if (!commands_execute(&shard->base.publisher, approve, shard, err))
            return false;
    }
    if (!decide_waiting(&shard->base.publisher, shard->reader, now_ms + SLICE_MS, &busy, err))
        return false;
    if (busy)
        return true;
    if (shard->base.options.boundary.once && boundary_finished(boundary)) {
        *progress = SHARD_DONE;
        return true;
    }
    if (!begin_pass_if_due(shard, now_ms, &busy, err))
        return false;
    if (!shard->reader || (busy && !boundary_in_pass(boundary)))
        return true;
    if (!input_reader_read(shard->reader, wait_ms, now_ms + SLICE_MS, &busy, err))
        return false;
    if (!busy && boundary_in_pass(boundary))
        return wait_behind_transaction(shard, now_ms, err);
    shard->timers.blocked_ms = 0;
    if (busy)
        shard->timers.heard_ms = shard->base.log->steady_ms(shard->base.log);
    else
        *progress = SHARD_IDLE;
    return true;
}

static void warn_of_unfinished(const struct topic_shard *shard)
{
    size_t count;
    struct snapshot *const *pending = boundary_pending(input_reader_boundary(shard->reader), &count);
    if (count && !pending[count - 1]->end_pass)
        log_warning("%s: snapshot %s is not complete yet, at %" PRIu64 " rows; it is left for a later run",
                    shard->base.pipeline.stream, pending[count - 1]->id, pending[count - 1]->rows);
}

static bool step(struct shard *base, int64_t wait_ms, enum shard_progress *progress, struct error *err)
{
    struct topic_shard *shard = (struct topic_shard *)base;
    if (!shard_heartbeat(&shard->base.options.hooks, err) ||
        (!shard->reader && !try_open(shard, wait_ms, err)))
        return false;
    if (!shard->reader) {
        *progress = SHARD_IDLE;
        return true;
    }
    if (shard->base.options.mode == SHARD_SHOW_HELD) {
        *progress = SHARD_DONE;
        return decide_show_held(&shard->base.publisher, shard->reader, err);
    }
    if (!work(shard, wait_ms, progress, err))
        return false;
    if (shard->reader)
        measure(shard);
    if (*progress == SHARD_DONE)
        warn_of_unfinished(shard);
    return true;
}

static void wake(struct shard *base)
{
    struct topic_shard *shard = (struct topic_shard *)base;
    if (shard->reader)
        shard->timers.pass_due_ms = shard->timers.commands_due_ms = 0;
}

/* It stays open in any case, to keep its place in the input. */
static bool park(struct shard *base, enum shard_parking parking, struct error *err)
{
    struct topic_shard *shard = (struct topic_shard *)base;
    (void)parking;
    if (!shard->reader)
        return true;
    store_release_memory(base->publisher.epoch.store);
    return input_reader_park(shard->reader, err);
}

struct shard *topic_shard_new(void)
{
    struct topic_shard *shard = memory_new(1, sizeof *shard);
    shard->base =
        (struct shard){.step = step,
                       .wake = wake,
                       .park = park,
                       .close = close_shard,
                       .listener = {shard, save_input, measure_input, on_meta_changed, on_consumer_moved}};
    return &shard->base;
}

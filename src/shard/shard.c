/* A shard that reads an input topic. It joins an input reader to a publisher, and does their work in steps.
 */
#include "shard/shard.h"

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

struct shard {
    struct shard_options options;
    struct pipeline pipeline;
    struct topic_log *log;
    struct publisher publisher;
    struct input_reader *reader; /* NULL while the shard is closed, as it is at first and after a failure */

    /* By the steady clock. They start at 0 whenever the shard is opened. */
    struct timers {
        int64_t pass_due_ms, commands_due_ms;
        int64_t confirm_due_ms; /* when to look for deleted topics, if no snapshot calls for that sooner */
        int64_t heard_ms;       /* when a record last came, or a pass began */
        int64_t blocked_ms;     /* since when a pass has got nothing, or 0 */
        bool warned_of_block;
    } timers;

    int64_t *offsets;        /* behind the lists of the publisher's stats */
    bool found_damage;       /* in the store, */
    uint64_t applied_before; /* when this many snapshots had been applied */
    bool found_no_topic;
};

static void measure_input(void *context)
{
    struct shard *shard = context;
    const struct input_reader *reader = shard->reader;
    const struct boundary *boundary = input_reader_boundary(reader);
    size_t count = input_reader_partitions(reader), pending;
    struct partition_range range = input_reader_range(reader);

    shard->offsets = memory_resize(shard->offsets, 2 * count, sizeof *shard->offsets);
    for (size_t i = 0; i < count; i++) {
        bool ours = i - (size_t)range.first < range.count;
        shard->offsets[i] = ours ? boundary_restart(boundary, (int32_t)i) : OFFSET_UNREAD;
        shard->offsets[count + i] = ours ? boundary_position(boundary, (int32_t)i) : OFFSET_UNREAD;
    }
    shard->publisher.stats.restart = (struct partition_offsets){shard->offsets, count};
    shard->publisher.stats.read = (struct partition_offsets){shard->offsets + count, count};
    shard->publisher.stats.lag_records = input_reader_lag(reader);
    boundary_pending(boundary, &pending);
    shard->publisher.stats.wake_ms = pending ? shard->timers.pass_due_ms : INT64_MAX;
}

static void measure(struct shard *shard)
{
    publisher_measure(&shard->publisher);
    measure_input(shard);
}

static void save_input(void *context, struct checkpoint *checkpoint)
{
    const struct shard *shard = context;
    json_decref(checkpoint->input);
    checkpoint->input = boundary_save(input_reader_boundary(shard->reader));
    json_decref(checkpoint->input_anchors);
    checkpoint->input_anchors = input_reader_save_anchors(shard->reader);
}

static void on_meta_changed(void *context)
{
    input_reader_discard_collected(((struct shard *)context)->reader);
}

static void on_consumer_moved(void *context)
{
    input_reader_require_seek(((struct shard *)context)->reader);
}

static bool approve(void *context, uint64_t ticket, struct error *err)
{
    struct shard *shard = context;
    return decide_approve(&shard->publisher, shard->reader, ticket, err);
}

struct shard *shard_new(const struct shard_options *options, struct topic_log *log)
{
    struct shard *shard = memory_new(1, sizeof *shard);
    const struct pipeline *pipeline = options->pipeline;

    shard->options = *options;
    shard->options.pipeline = &shard->pipeline;
    shard->pipeline = *pipeline;
    shard->pipeline.input.hidden = (struct strings){0};
    if (options->boundary.id_field)
        strings_add(&shard->pipeline.input.hidden, bytes_of(options->boundary.id_field));
    if (options->boundary.rows_field)
        strings_add(&shard->pipeline.input.hidden, bytes_of(options->boundary.rows_field));
    shard->log = log;
    publisher_init(
        &shard->publisher, &shard->options, log,
        &(struct publisher_listener){shard, save_input, measure_input, on_meta_changed, on_consumer_moved});
#ifdef SNAPCDC_FAULTS
    /* So that a test's small snapshots span transactions. */
    int64_t keys;
    if (text_to_int64(bytes_of(getenv("FAULT_TRANSACTION_KEYS")), &keys))
        shard->options.transaction_keys = (size_t)keys;
#endif
    return shard;
}

static void close_shard(struct shard *shard)
{
    input_reader_close(shard->reader);
    shard->reader = NULL;
    publisher_close(&shard->publisher);
    shard->timers = (struct timers){0};
    shard->publisher.stats.wake_ms = 0;
}

void shard_free(struct shard *shard)
{
    if (!shard)
        return;
    close_shard(shard);
    publisher_free(&shard->publisher);
    strings_free(&shard->pipeline.input.hidden);
    free(shard->offsets);
    free(shard);
}

const struct shard_stats *shard_stats(const struct shard *shard)
{
    return &shard->publisher.stats;
}

bool shard_outcome(const struct shard *shard, struct error *err)
{
    return publisher_outcome(&shard->publisher, err);
}

static bool check_settings(const struct shard *shard, struct error *err)
{
    const struct stream_meta *meta = &shard->publisher.epoch.checkpoint.meta;
    if (shard->options.boundary.by_partition && meta->settings) {
        json_t *settings = rules_to_json(&shard->pipeline.rules);
        bool same = rules_same_key(settings, meta->settings);
        json_decref(settings);
        if (!same) {
            error_put(err, ERROR_USAGE, "a stream with --shards partition cannot change its key");
            return error_hint(err, "its rows would move between shards; start another under a new name");
        }
    }
    return stream_meta_check(meta, &shard->pipeline, err);
}

static bool open_reader(struct shard *shard, size_t partitions, int64_t shards, struct error *err)
{
    struct epoch *epoch = &shard->publisher.epoch;
    struct checkpoint *checkpoint = &epoch->checkpoint;

    if (!topic_loss_check_input(&shard->publisher, partitions, err))
        return false;
    free(checkpoint->topic);
    checkpoint->topic = memory_string(shard->options.topic);
    checkpoint->shards = shards;
    if (!input_reader_open(&shard->options, shard->log, &checkpoint->meta, store_reference(epoch->store),
                           checkpoint->input, &shard->reader, err))
        return false;
    input_reader_load_anchors(shard->reader, checkpoint->input_anchors, &shard->options.pipeline->rules);
    shard->timers.confirm_due_ms = shard->log->steady_ms(shard->log) + CONFIRM_MS;
    return !shards || input_reader_partitions(shard->reader) == partitions ||
           error_set(err, ERROR_RETRY, "the partitions of topic %s changed", shard->options.topic);
}

/* Deals with what the last owner left, and with what happened to the topics since. */
static bool recover(struct shard *shard, struct error *err)
{
    struct publisher *publisher = &shard->publisher;
    const struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    bool lost_output = false;

    return (!publisher_writes(publisher) || (publisher_prepare_topics(publisher, err) &&
                                             topic_loss_find_outputs(publisher, &lost_output, err))) &&
           (!checkpoint->progress || decide_resume(publisher, shard->reader, err)) &&
           (!lost_output || topic_loss_commit_outputs(publisher, err)) &&
           commands_confirm_position(publisher, err) && commands_execute(publisher, approve, shard, err) &&
           checkpoint_check_output(checkpoint, err);
}

static bool open_shard(struct shard *shard, size_t partitions, struct error *err)
{
    int64_t shards = shard->options.boundary.by_partition ? (int64_t)partitions : 0;

    if (!publisher_open(&shard->publisher, shards, err) || !open_reader(shard, partitions, shards, err))
        return false;
    measure(shard);
    return (shard->options.mode == SHARD_SHOW_HELD || recover(shard, err)) && check_settings(shard, err);
}

/* Leaves it closed while the input topic is missing. */
static bool try_open(struct shard *shard, int64_t wait_ms, struct error *err)
{
    struct topic_log *log = shard->log;
    const char *topic = shard->options.topic;
    struct partition_offsets ends;

    if (!log->edges(log, topic, EDGE_END, &ends, err))
        return false;
    if (ends.count) {
        shard->found_no_topic = false;
        return open_shard(shard, ends.count, err);
    }
    if (shard->options.boundary.once) {
        error_put(err, ERROR_USAGE, "topic %s does not exist", topic);
        return error_hint(err, "check --topic, or send a snapshot to it first");
    }
    if (!shard->found_no_topic)
        log_warning("%s: waiting for topic %s, which does not exist", shard->pipeline.stream, topic);
    shard->found_no_topic = true;
    shard->publisher.stats.wake_ms = log->steady_ms(log) + COMMANDS_MS;
    return partition_read_idle(log, topic, wait_ms, err);
}

/* Silence is measured from pass to pass. */
static int64_t pass_interval_ms(const struct boundary_options *options)
{
    int64_t span_ms = options->kind == BOUNDARY_GAP ? options->gap_ms : options->timeout_ms;
    return MIN_OF(MAX_OF(span_ms / 4, LEAST_PASS_MS), PASS_MS);
}

/* A pass in which nothing comes takes new ends, in case its own are no longer true. */
static bool begin_pass_if_due(struct shard *shard, int64_t now_ms, bool *began, struct error *err)
{
    const struct boundary *boundary = input_reader_boundary(shard->reader);
    bool resized;

    *began = boundary_wants_pass(boundary) ||
             (now_ms >= shard->timers.pass_due_ms && shard->options.boundary.kind != BOUNDARY_DRAIN &&
              (!boundary_in_pass(boundary) || now_ms >= shard->timers.heard_ms + PASS_MS));
    if (!*began)
        return true;
    shard->timers.pass_due_ms = now_ms + pass_interval_ms(&shard->options.boundary);
    shard->timers.heard_ms = now_ms;
    if (!input_reader_begin_pass(shard->reader, &resized, err))
        return false;
    if (resized)
        close_shard(shard);
    return true;
}

/* A snapshot is confirmed when it is collected. This is for the times in between, and it leaves alone a
 * reading that is getting records. */
static bool confirm_topics(struct shard *shard, int64_t now_ms, struct error *err)
{
    if (now_ms < shard->timers.confirm_due_ms ||
        (boundary_in_pass(input_reader_boundary(shard->reader)) && !shard->timers.blocked_ms))
        return true;
    shard->timers.confirm_due_ms = now_ms + CONFIRM_MS;
    input_reader_require_seek(shard->reader);
    return decide_confirm_topics(&shard->publisher, shard->reader, err) &&
           commands_confirm_position(&shard->publisher, err);
}

/* Short of a pass's ends, nothing comes only while a transaction is open. */
static bool wait_behind_transaction(struct shard *shard, int64_t since_ms, struct error *err)
{
    struct partition_read reading = {.log = shard->log, .topic = shard->options.topic};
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

static bool work(struct shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err)
{
    const struct boundary *boundary = input_reader_boundary(shard->reader);
    int64_t now_ms = shard->log->steady_ms(shard->log);
    bool busy;

    if (!confirm_topics(shard, now_ms, err))
        return false;
    if (now_ms >= shard->timers.commands_due_ms) {
        shard->timers.commands_due_ms = now_ms + COMMANDS_MS;
        if (!commands_execute(&shard->publisher, approve, shard, err))
            return false;
    }
    if (!decide_waiting(&shard->publisher, shard->reader, now_ms + SLICE_MS, &busy, err))
        return false;
    if (busy)
        return true;
    if (shard->options.boundary.once && boundary_finished(boundary)) {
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
        shard->timers.heard_ms = shard->log->steady_ms(shard->log);
    else
        *progress = SHARD_IDLE;
    return true;
}

static void warn_of_unfinished(const struct shard *shard)
{
    size_t count;
    struct snapshot *const *pending = boundary_pending(input_reader_boundary(shard->reader), &count);
    if (count && !pending[count - 1]->end_pass)
        log_warning("%s: snapshot %s is not complete yet, at %" PRIu64 " rows; it is left for a later run",
                    shard->pipeline.stream, pending[count - 1]->id, pending[count - 1]->rows);
}

static bool step(struct shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err)
{
    if (!shard_heartbeat(&shard->options.hooks, err) || (!shard->reader && !try_open(shard, wait_ms, err)))
        return false;
    if (!shard->reader) {
        *progress = SHARD_IDLE;
        return true;
    }
    if (shard->options.mode == SHARD_SHOW_HELD) {
        *progress = SHARD_DONE;
        return !hold_is_set(&shard->publisher.epoch.checkpoint.hold) ||
               decide_show_held(&shard->publisher, shard->reader, err);
    }
    if (!work(shard, wait_ms, progress, err))
        return false;
    if (shard->reader)
        measure(shard);
    if (*progress == SHARD_DONE)
        warn_of_unfinished(shard);
    return true;
}

bool shard_step(struct shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err)
{
    *progress = SHARD_BUSY;
    if (step(shard, wait_ms, progress, err))
        return true;
    close_shard(shard);
    uint64_t applied = shard->publisher.stats.snapshots[STATUS_APPLIED];
    if (err->kind != ERROR_DAMAGED || (shard->found_damage && applied == shard->applied_before))
        return false;

    /* The store is only a cache: opening it again finds the damage too, and rebuilds it. */
    log_warning("%s: %s", shard->pipeline.stream, err->message);
    shard->found_damage = true;
    shard->applied_before = applied;
    *progress = SHARD_BUSY;
    return true;
}

void shard_wake(struct shard *shard)
{
    if (shard->reader)
        shard->timers.pass_due_ms = shard->timers.commands_due_ms = 0;
}

bool shard_park(struct shard *shard, struct error *err)
{
    if (!shard->reader)
        return true;
    store_rest(shard->publisher.epoch.store);
    if (input_reader_park(shard->reader, err))
        return true;
    close_shard(shard);
    return false;
}

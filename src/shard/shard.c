/* The life of a shard: sessions, and the steps of one. */
#include "shard/session.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "shard/remote.h"
#include "shard/restore.h"

enum {
    SLICE_MS = 1500, /* of reading or deciding, before other shards have their turn */
    COMMANDS_MS = 1000,
    PASS_MS = 5000,
    LEAST_PASS_MS = 25,
    CONFIRM_MS = 5000,
};

static void list_output_topics(const struct pipeline *pipeline, struct strings *out)
{
    struct buffer topic = {0};
    for (enum op op = 0; op < OP_COUNT; op++) {
        topic.size = 0;
        writer_topic(&pipeline->output, pipeline->stream, op, &topic);
        if (pipeline->policy.emit & 1U << op &&
            !(out->count && bytes_equal(buffer_bytes(&topic), bytes_of(out->items[out->count - 1]))))
            strings_add(out, buffer_bytes(&topic));
    }
    buffer_free(&topic);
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
    shard->state_topic = remote_state_topic(options->app, pipeline->stream);
    shard->reports_topic = remote_reports_topic(options->app);
    shard->commands_topic = remote_commands_topic(options->app);
    if (pipeline->policy.dead_letter) {
        struct buffer topic = {0};
        text_add_expanded(&topic, pipeline->policy.dead_letter, "{stream}", pipeline->stream);
        shard->dead_letter_topic = buffer_string(&topic);
    }
    list_output_topics(pipeline, &shard->output_topics);
    shard->lost_outputs = json_object();
    shard->outcome.first_ms = -1;
#ifdef SNAPCDC_FAULTS
    /* So that a test's small snapshots span transactions. */
    int64_t keys;
    if (text_to_int64(bytes_of(getenv("FAULT_TRANSACTION_KEYS")), &keys))
        shard->options.transaction_keys = (size_t)keys;
#endif
    return shard;
}

static void end_session(struct shard *shard)
{
    struct session *session = shard->session;
    if (!session)
        return;
    if (session->in_transaction)
        shard->log->abort(shard->log);
    input_reader_close(session->reader);
    store_close(session->store);
    checkpoint_free(&session->checkpoint);
    json_decref(session->reports);
    strings_free(&session->hints);
    free(session);
    shard->session = NULL;
    shard->stats.wake_ms = 0;
}

void shard_free(struct shard *shard)
{
    if (!shard)
        return;
    end_session(shard);
    strings_free(&shard->pipeline.input.hidden);
    free(shard->state_topic);
    free(shard->reports_topic);
    free(shard->commands_topic);
    free(shard->dead_letter_topic);
    strings_free(&shard->output_topics);
    json_decref(shard->lost_outputs);
    free(shard->offsets);
    free(shard);
}

static void measure_input(struct shard *shard)
{
    const struct input_reader *reader = shard->session->reader;
    const struct boundary *boundary = input_reader_boundary(reader);
    size_t count = input_reader_partitions(reader), pending;
    struct partition_range range = input_reader_range(reader);

    shard->offsets = memory_resize(shard->offsets, 2 * count, sizeof *shard->offsets);
    for (size_t i = 0; i < count; i++) {
        bool ours = i - (size_t)range.first < range.count;
        shard->offsets[i] = ours ? boundary_restart(boundary, (int32_t)i) : OFFSET_UNREAD;
        shard->offsets[count + i] = ours ? boundary_position(boundary, (int32_t)i) : OFFSET_UNREAD;
    }
    shard->stats.restart = (struct partition_offsets){shard->offsets, count};
    shard->stats.read = (struct partition_offsets){shard->offsets + count, count};
    shard->stats.lag_records = input_reader_lag(reader);
    boundary_pending(boundary, &pending);
    shard->stats.wake_ms = pending ? shard->session->pass_due_ms : INT64_MAX;
}

void shard_measure(struct shard *shard)
{
    const struct checkpoint *checkpoint = &shard->session->checkpoint;
    const json_t *report = json_object_get(checkpoint->held, "report");

    shard->stats.seq = checkpoint->meta.seq;
    shard->stats.keys = checkpoint->meta.state.count;
    shard->stats.applied_ms = checkpoint->meta.applied_ms;
    shard->stats.held = report != NULL;
    shard->stats.commands_read = checkpoint->commands_offset;
    if (report) {
        error_put(&shard->hold, ERROR_HELD, "%s: snapshot %s is still held: %s", shard->pipeline.stream,
                  json_doc_get_string(report, "snapshot"), json_doc_get_string(report, "reason"));
        error_put_hint(&shard->hold, "`snapcdc held --events` shows it, and `snapcdc approve` publishes it");
    }
    measure_input(shard);
}

const struct shard_stats *shard_stats(const struct shard *shard)
{
    return &shard->stats;
}

bool shard_outcome(const struct shard *shard, struct error *err)
{
    if (shard->outcome.first_ms < 0 && shard->stats.held) {
        *err = shard->hold;
        return false;
    }
    *err = shard->outcome.cause;
    return err->kind == ERROR_NONE;
}

/* Rows are found by their partition, so the layout is fixed for the stream's life. */
static bool check_layout(struct shard *shard, int64_t shards, struct error *err)
{
    const struct checkpoint *checkpoint = &shard->session->checkpoint;
    struct partition_offsets ends;

    if (checkpoint->topic && !checkpoint->shards != !shards) {
        error_put(err, ERROR_USAGE, "the stream began with --shards %s", shards ? "topic" : "partition");
        return error_hint(err, "a stream cannot change --shards; start another under a new name");
    }
    if (!shard->log->edges(shard->log, shard->state_topic, EDGE_END, &ends, err))
        return false;
    bool topic_fits = !ends.count || (int64_t)ends.count == MAX_OF(shards, 1);
    if (topic_fits && (!checkpoint->topic || checkpoint->shards == shards))
        return true;
    error_put(err, ERROR_USAGE,
              "with --shards %s the stream has %" PRId64 " shards, but it began with %" PRId64,
              shards ? "partition" : "topic", MAX_OF(shards, 1),
              checkpoint->shards ? checkpoint->shards : (int64_t)ends.count);
    return error_hint(err,
                      "a stream cannot change --shards, nor under --shards partition the partition count of "
                      "its topic; start another under a new name");
}

static bool check_settings(const struct shard *shard, struct error *err)
{
    const struct stream_meta *meta = &shard->session->checkpoint.meta;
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

static void adopt_input(struct shard *shard, int64_t shards)
{
    struct checkpoint *checkpoint = &shard->session->checkpoint;
    free(checkpoint->topic);
    checkpoint->topic = memory_string(shard->options.topic);
    checkpoint->shards = shards;
    if (!checkpoint->end_offsets)
        checkpoint->end_offsets = json_object();
}

/* The store is locked first, so that a second process on the same disk fences nobody. */
static bool begin_session(struct shard *shard, size_t partitions, struct error *err)
{
    const struct shard_options *options = &shard->options;
    struct session *session = shard->session = memory_new(1, sizeof *session);
    struct checkpoint *checkpoint = &session->checkpoint;
    struct scan state = {shard->log, &options->hooks, shard->state_topic, options->shard, NULL, NULL};
    int64_t shards = options->boundary.by_partition ? (int64_t)partitions : 0;
    bool publishes = shard_publishes(shard);

    /* A read-only session has changed its scratch store in ways that the topic never saw. */
    session->outcome = shard->outcome;
    if (!check_layout(shard, shards, err) || (!publishes && !store_destroy(options->state_dir, err)) ||
        !restore_open(options->state_dir, &session->store, err) ||
        (publishes && !shard->log->fence(shard->log, err)) ||
        !restore_run(&state, publishes ? EDGE_END : EDGE_STABLE, options->state_dir, &session->store,
                     checkpoint, err) ||
        !check_layout(shard, shards, err) || !topic_loss_adopt_input(shard, partitions, err))
        return false;
    if (!publishes && !scan_warn_if_open(&state, err))
        return false;
    adopt_input(shard, shards);
    if (!input_reader_open(options, shard->log, &checkpoint->meta, store_reference(session->store),
                           checkpoint->input, &session->reader, err))
        return false;
    input_reader_load_anchors(session->reader, checkpoint->input_anchors);
    session->confirm_due_ms = shard->log->steady_ms(shard->log) + CONFIRM_MS;
    if (shards && input_reader_partitions(session->reader) != partitions)
        return error_set(err, ERROR_RETRY, "the partitions of topic %s changed", options->topic);
    shard_measure(shard);
    if (options->mode == SHARD_SHOW_HELD)
        return check_settings(shard, err);
    return (!publishes || (publish_prepare(shard, err) && topic_loss_adopt_outputs(shard, err))) &&
           (!checkpoint->progress || decide_resume(shard, err)) && commands_confirm_position(shard, err) &&
           commands_execute(shard, err) && checkpoint_check_output(checkpoint, err) &&
           check_settings(shard, err);
}

/* Leaves no session while the input topic is missing. */
static bool try_session(struct shard *shard, int64_t wait_ms, struct error *err)
{
    struct topic_log *log = shard->log;
    const char *topic = shard->options.topic;
    struct partition_offsets ends;

    if (!log->edges(log, topic, EDGE_END, &ends, err))
        return false;
    if (ends.count) {
        shard->found_no_topic = false;
        return begin_session(shard, ends.count, err);
    }
    if (shard->options.boundary.once) {
        error_put(err, ERROR_USAGE, "topic %s does not exist", topic);
        return error_hint(err, "check --topic, or send a snapshot to it first");
    }
    if (!shard->found_no_topic)
        log_warning("%s: waiting for topic %s, which does not exist", shard->pipeline.stream, topic);
    shard->found_no_topic = true;
    shard->stats.wake_ms = log->steady_ms(log) + COMMANDS_MS;
    return scan_rest(log, topic, wait_ms, err);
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
    struct session *session = shard->session;
    const struct boundary *boundary = input_reader_boundary(session->reader);
    bool resized;

    *began = boundary_wants_pass(boundary) ||
             (now_ms >= session->pass_due_ms && shard->options.boundary.kind != BOUNDARY_DRAIN &&
              (!boundary_in_pass(boundary) || now_ms >= session->heard_ms + PASS_MS));
    if (!*began)
        return true;
    session->pass_due_ms = now_ms + pass_interval_ms(&shard->options.boundary);
    session->heard_ms = now_ms;
    if (!input_reader_begin_pass(session->reader, &resized, err))
        return false;
    if (resized)
        end_session(shard);
    return true;
}

/* A snapshot is confirmed when it is collected. This is for the times in between, and it leaves alone a
 * reading that is getting records. */
static bool confirm_topics(struct shard *shard, int64_t now_ms, struct error *err)
{
    struct session *session = shard->session;
    if (now_ms < session->confirm_due_ms ||
        (boundary_in_pass(input_reader_boundary(session->reader)) && !session->blocked_ms))
        return true;
    session->confirm_due_ms = now_ms + CONFIRM_MS;
    input_reader_require_seek(session->reader);
    return topic_loss_confirm(shard, err) && commands_confirm_position(shard, err);
}

/* Short of a pass's ends, nothing comes only while a transaction is open. */
static bool wait_for_transaction(struct shard *shard, int64_t since_ms, struct error *err)
{
    struct session *session = shard->session;
    struct scan scan = {.log = shard->log, .topic = shard->options.topic};
    int64_t position;

    if (!input_reader_find_behind(session->reader, &scan.partition, &position))
        return true;
    if (!session->blocked_ms) {
        session->blocked_ms = since_ms;
        session->warned_of_block = false;
    }
    return scan_bear_block(&scan, position, session->blocked_ms, &session->warned_of_block, err);
}

static bool work(struct shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err)
{
    struct session *session = shard->session;
    const struct boundary *boundary = input_reader_boundary(session->reader);
    int64_t now_ms = shard->log->steady_ms(shard->log);
    bool busy;

    if (!confirm_topics(shard, now_ms, err))
        return false;
    if (now_ms >= session->commands_due_ms) {
        session->commands_due_ms = now_ms + COMMANDS_MS;
        if (!commands_execute(shard, err))
            return false;
    }
    if (!decide_waiting(shard, now_ms + SLICE_MS, &busy, err))
        return false;
    if (busy)
        return true;
    if (shard->options.boundary.once && boundary_finished(boundary)) {
        *progress = SHARD_DONE;
        return true;
    }
    if (!begin_pass_if_due(shard, now_ms, &busy, err))
        return false;
    if (!shard->session || (busy && !boundary_in_pass(boundary)))
        return true;
    if (!input_reader_read(session->reader, wait_ms, now_ms + SLICE_MS, &busy, err))
        return false;
    if (!busy && boundary_in_pass(boundary))
        return wait_for_transaction(shard, now_ms, err);
    session->blocked_ms = 0;
    if (busy)
        session->heard_ms = shard->log->steady_ms(shard->log);
    else
        *progress = SHARD_IDLE;
    return true;
}

static void warn_of_unfinished(const struct shard *shard)
{
    size_t count;
    struct snapshot *const *pending = boundary_pending(input_reader_boundary(shard->session->reader), &count);
    if (count && !pending[count - 1]->end_pass)
        log_warning("%s: snapshot %s is not complete yet, at %" PRIu64 " rows; it is left for a later run",
                    shard->pipeline.stream, pending[count - 1]->id, pending[count - 1]->rows);
}

static bool step(struct shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err)
{
    if (!scan_heartbeat(&shard->options.hooks, err) || (!shard->session && !try_session(shard, wait_ms, err)))
        return false;
    if (!shard->session) {
        *progress = SHARD_IDLE;
        return true;
    }
    if (shard->options.mode == SHARD_SHOW_HELD) {
        *progress = SHARD_DONE;
        return !shard->session->checkpoint.held || decide_show_held(shard, err);
    }
    if (!work(shard, wait_ms, progress, err))
        return false;
    if (shard->session)
        shard_measure(shard);
    if (*progress == SHARD_DONE)
        warn_of_unfinished(shard);
    return true;
}

bool shard_step(struct shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err)
{
    *progress = SHARD_BUSY;
    if (step(shard, wait_ms, progress, err))
        return true;
    end_session(shard);
    if (err->kind != ERROR_DAMAGED || shard->found_damage)
        return false;

    /* The store is only a cache: the next session finds the damage too, and rebuilds it. */
    log_warning("%s: %s", shard->pipeline.stream, err->message);
    shard->found_damage = true;
    *progress = SHARD_BUSY;
    return true;
}

void shard_wake(struct shard *shard)
{
    if (shard->session)
        shard->session->pass_due_ms = shard->session->commands_due_ms = 0;
}

bool shard_park(struct shard *shard, struct error *err)
{
    if (!shard->session)
        return true;
    store_rest(shard->session->store);
    if (input_reader_park(shard->session->reader, err))
        return true;
    end_session(shard);
    return false;
}

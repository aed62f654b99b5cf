#include "shard/publisher.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/fault.h"
#include "base/log.h"
#include "base/memory.h"
#include "shard/restore.h"
#include "shard/topic_names.h"
#include "stream/scope_holds.h"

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

void publisher_init(struct publisher *publisher, const struct shard_options *options, struct topic_log *log,
                    const struct publisher_listener *listener)
{
    const struct pipeline *pipeline = options->pipeline;

    *publisher = (struct publisher){.options = options,
                                    .log = log,
                                    .listener = *listener,
                                    .state_topic = topic_name_state(options->app, pipeline->stream),
                                    .reports_topic = topic_name_reports(options->app),
                                    .commands_topic = topic_name_commands(options->app),
                                    .outcome.order_ms = -1};
    if (pipeline->policy.dead_letter) {
        struct buffer topic = {0};
        text_add_expanded(&topic, pipeline->policy.dead_letter, STREAM_TOKEN, pipeline->stream);
        publisher->dead_letter_topic = buffer_string(&topic);
    }
    if (options->held_path && publisher_writes(publisher))
        publisher->draft_path = memory_format("%s.new", options->held_path);
    list_output_topics(pipeline, &publisher->output_topics);
}

void publisher_close(struct publisher *publisher)
{
    struct epoch *epoch = &publisher->epoch;
    if (epoch->in_transaction)
        publisher->log->abort(publisher->log);
    store_close(epoch->store);
    checkpoint_free(&epoch->checkpoint);
    report_list_free(&epoch->reports);
    *epoch = (struct epoch){0};
}

void publisher_free(struct publisher *publisher)
{
    publisher_close(publisher);
    free(publisher->state_topic);
    free(publisher->reports_topic);
    free(publisher->commands_topic);
    free(publisher->dead_letter_topic);
    free(publisher->draft_path);
    strings_free(&publisher->output_topics);
    strings_free(&publisher->lost_outputs);
}

/* Rows are found by their partition, so the layout is fixed for the stream's life. */
static bool check_layout(struct publisher *publisher, int64_t shards, struct error *err)
{
    const struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    struct partition_offsets ends;

    if (checkpoint->topic && !checkpoint->shards != !shards) {
        error_put(err, ERROR_USAGE, "the stream began with --shards %s", shards ? "topic" : "partition");
        return error_hint(err, "a stream cannot change --shards; start another under a new name");
    }
    if (!publisher->log->edges(publisher->log, publisher->state_topic, EDGE_END, &ends, err))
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

/* The store is locked first, so that a second process on the same disk fences nobody. */
bool publisher_open(struct publisher *publisher, int64_t shards, struct error *err)
{
    const struct shard_options *options = publisher->options;
    struct epoch *epoch = &publisher->epoch;
    struct partition_read state = {
        publisher->log, &options->hooks, publisher->state_topic, options->shard, NULL, NULL};
    bool writes = publisher_writes(publisher);

    epoch->outcome = publisher->outcome;
    /* A read-only epoch changes its scratch store in ways that the topic never sees, so each starts afresh.
     */
    return check_layout(publisher, shards, err) && (writes || store_destroy(options->state_dir, err)) &&
           restore_open(options->state_dir, &epoch->store, err) &&
           (!writes || publisher->log->fence(publisher->log, err)) &&
           restore_run(&state, writes ? EDGE_END : EDGE_STABLE, options->state_dir, &epoch->store,
                       &epoch->checkpoint, err) &&
           check_layout(publisher, shards, err) && (writes || partition_read_warn_if_open(&state, err));
}

static bool prepare_output(struct publisher *publisher, const char *topic, enum topic_kind kind,
                           struct error *err)
{
    size_t *least = &publisher->epoch.event_limit_bytes, limit_bytes;
    if (!publisher->log->prepare(publisher->log, topic, kind, &limit_bytes, err))
        return false;
    *least = *least ? MIN_OF(*least, limit_bytes) : limit_bytes;
    return true;
}

bool publisher_prepare_topics(struct publisher *publisher, struct error *err)
{
    const struct pipeline *pipeline = publisher->options->pipeline;
    struct epoch *epoch = &publisher->epoch;
    struct topic_log *log = publisher->log;
    size_t unused;

    bool ok =
        log->prepare(log, publisher->state_topic, TOPIC_KIND_STATE, &epoch->state_limit_bytes, err) &&
        log->prepare(log, publisher->reports_topic, TOPIC_KIND_REPORTS, &epoch->report_limit_bytes, err) &&
        log->prepare(log, publisher->commands_topic, TOPIC_KIND_COMMANDS, &unused, err) &&
        (!publisher->dead_letter_topic ||
         prepare_output(publisher, publisher->dead_letter_topic, TOPIC_KIND_PLAIN, err));
    for (size_t i = 0; ok && i < publisher->output_topics.count; i++)
        ok = prepare_output(publisher, publisher->output_topics.items[i],
                            pipeline->rules.key.count ? TOPIC_KIND_EVENTS : TOPIC_KIND_PLAIN, err);
    return ok;
}

bool publisher_send(struct publisher *publisher, const struct message *message, int32_t partition,
                    struct error *err)
{
    publisher->epoch.in_transaction = true;
    return publisher->log->send(publisher->log, message, partition, err);
}

static bool is_output(const struct publisher *publisher, const char *topic)
{
    return strcmp(topic, publisher->state_topic) != 0 && strcmp(topic, publisher->reports_topic) != 0 &&
           !(publisher->dead_letter_topic && strcmp(topic, publisher->dead_letter_topic) == 0);
}

void publisher_note_lost_output(struct publisher *publisher, const char *topic)
{
    for (size_t i = 0; i < publisher->lost_outputs.count; i++)
        if (strcmp(publisher->lost_outputs.items[i], topic) == 0)
            return;
    strings_add(&publisher->lost_outputs, bytes_of(topic));
}

/* The checkpoint and the report that commit with some events already say where those events end. */
bool publisher_flush(struct publisher *publisher, struct error *err)
{
    size_t count;

    if (!publisher->epoch.unflushed)
        return true;
    if (!publisher->log->flush(publisher->log, err))
        return false;
    publisher->epoch.unflushed = false;

    const struct written_offset *written = publisher->log->written(publisher->log, &count);
    for (size_t i = 0; i < count; i++) {
        if (!is_output(publisher, written[i].topic))
            continue;
        int64_t *end =
            end_offsets_at(&publisher->epoch.checkpoint.end_offsets, written[i].topic, written[i].partition);
        if (written[i].went_back || written[i].end < *end) {
            publisher_note_lost_output(publisher, written[i].topic);
            return error_set(err, ERROR_RETRY, "topic %s was deleted or cut back", written[i].topic);
        }
        *end = written[i].end;
    }
    return true;
}

/* Being passed over for a newer snapshot needs nobody's attention. */
static bool is_routine(const struct report *report)
{
    return report->status == STATUS_APPLIED || (report->status == STATUS_SKIPPED && !report->older_than);
}

static uint64_t digest_scopes(const struct report *report)
{
    struct buffer text = {0};
    if (!json_array_size(report->scopes))
        return 0;
    json_doc_write(&text, json_incref(report->scopes));
    uint64_t digest = digest_quick(buffer_bytes(&text), 0);
    buffer_free(&text);
    return digest;
}

static struct outcome outcome_of(const struct publisher *publisher, const struct report *report,
                                 int64_t order_ms)
{
    struct outcome outcome = {.order_ms = order_ms};
    const struct outcome *earlier = &publisher->epoch.outcome;
    /* A hold of scopes counts for as long as it lasts; see publisher_outcome(). */
    bool holds_scopes = report->status == STATUS_HELD && !hold_is_set(&publisher->epoch.checkpoint.hold);

    outcome.scopes_digest = digest_scopes(report);
    if (is_routine(report) || holds_scopes) {
        /* One scope's snapshot does not make up for another's. */
        bool is_unmended = earlier->scopes_digest && earlier->scopes_digest != outcome.scopes_digest;
        outcome = is_unmended ? *earlier : (struct outcome){0};
        outcome.order_ms = order_ms;
        return outcome;
    }
    error_put(&outcome.cause, report->status == STATUS_HELD ? ERROR_HELD : ERROR_INPUT, "%s", report->reason);
    error_put_hint(&outcome.cause, "%s", report->hint);
    error_put_place(&outcome.cause, "%s: snapshot %s %s %s", report->stream, report->snapshot,
                    publisher_writes(publisher) ? "is" : "would be", status_names[report->status]);
    return outcome;
}

void publisher_add_report(struct publisher *publisher, struct report *report, int64_t order_ms)
{
    struct epoch *epoch = &publisher->epoch;
    struct report brief;

    if (order_ms >= epoch->outcome.order_ms)
        epoch->outcome = outcome_of(publisher, report, order_ms);
    report_copy_brief(&brief, report);
    report_list_push(&epoch->checkpoint.reports, &brief, STATUS_REPORTS_KEPT);
    end_offsets_copy(&report->end_offsets, &epoch->checkpoint.end_offsets);
    report_list_push(&epoch->reports, report, SIZE_MAX);
    epoch->dirty = true;
}

void publisher_add_outcome(struct publisher *publisher, uint64_t ticket, const char *refusal)
{
    command_outcomes_add(&publisher->epoch.checkpoint.outcomes, ticket, refusal);
    publisher->epoch.dirty = true;
}

/* Very many columns must not keep a snapshot from being reported. */
static bool send_report(struct publisher *publisher, const struct report *report, struct buffer *value,
                        struct error *err)
{
    static const char *const lists[] = {"schema", "columns_added", "columns_removed", "columns_retyped"};
    struct message message = {.topic = publisher->reports_topic,
                              .key = bytes_of(publisher->options->pipeline->stream)};
    json_t *json = report_to_json(report);

    for (size_t i = 0; i <= COUNT_OF(lists); i++) {
        value->size = 0;
        json_doc_write(value, json_incref(json));
        message.value = buffer_bytes(value);
        if (i == COUNT_OF(lists) || message_size(&message) <= publisher->epoch.report_limit_bytes)
            break;
        json_object_set_new(json, lists[i], json_array());
    }
    json_decref(json);
    return publisher_send(publisher, &message, SEND_BY_KEY, err);
}

static bool send_checkpoint(struct publisher *publisher, struct buffer *value, struct error *err)
{
    struct message message = {.topic = publisher->state_topic, .key = BYTES(CHECKPOINT_KEY)};
    size_t room = publisher->epoch.state_limit_bytes - message_size(&message);

    value->size = 0;
    checkpoint_encode(&publisher->epoch.checkpoint, room, value);
    message.value = buffer_bytes(value);
    if (value->size <= room)
        return publisher_send(publisher, &message, publisher->options->shard, err);
    error_put(err, ERROR_SYSTEM, "the checkpoint takes %zu bytes, more than topic %s accepts", value->size,
              publisher->state_topic);
    return error_hint(err, "raise the topic's max.message.bytes, and pass -X message.max.bytes to match");
}

static bool commit_to_log(struct publisher *publisher, struct error *err)
{
    struct epoch *epoch = &publisher->epoch;
    struct buffer value = {0};
    size_t count;

    bool ok = true;
    for (size_t i = 0; ok && i < epoch->reports.count; i++)
        ok = send_report(publisher, &epoch->reports.items[i], &value, err);
    ok = ok && send_checkpoint(publisher, &value, err);
    buffer_free(&value);
    if (!ok)
        return false;
    fault_point("publish.sent");

    /* Whatever comes of a commit, it must not be followed by an abort. */
    epoch->in_transaction = false;
    if (!publisher->log->commit(publisher->log, err))
        return false;
    fault_point("publish.committed");
    const struct written_offset *written = publisher->log->written(publisher->log, &count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(written[i].topic, publisher->state_topic) != 0)
            continue;
        if (written[i].went_back || written[i].end <= epoch->checkpoint.state_end)
            return error_set(err, ERROR_RETRY, "topic %s was deleted or cut back", publisher->state_topic);
        epoch->checkpoint.state_end = written[i].end;
    }
    return true;
}

static void log_report(const struct publisher *publisher, const struct report *report)
{
    struct buffer line = {0};
    struct error said;

    buffer_add_string(&line, report->stream);
    if (publisher->options->boundary.by_partition)
        buffer_format(&line, " shard %d", report->shard);
    buffer_add_string(&line, ": ");
    report_describe(report, publisher_writes(publisher) ? REPORT_DONE : REPORT_DRY_RUN, &line);
    if (report->status == STATUS_APPLIED) {
        log_info("%s", buffer_string(&line));
    } else {
        error_put(&said, ERROR_INPUT, "%s", buffer_string(&line));

        /* A run that ends gives the remedy last, and only if the newest snapshot still needs one. */
        if (!publisher->options->boundary.once || is_routine(report))
            error_put_hint(&said, "%s", report->hint);
        log_failure(is_routine(report) ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING, &said);
    }
    buffer_free(&line);
}

static bool announce_reports(struct publisher *publisher, struct error *err)
{
    const struct shard_hooks *hooks = &publisher->options->hooks;
    struct report_list *reports = &publisher->epoch.reports;

    for (size_t i = 0; i < reports->count; i++) {
        publisher->stats.snapshots[reports->items[i].status]++;
        log_report(publisher, &reports->items[i]);
        if (hooks->report && !hooks->report(hooks->context, &reports->items[i], err))
            return false;
    }
    report_list_free(reports);
    return true;
}

void publisher_measure(struct publisher *publisher)
{
    const struct checkpoint *checkpoint = &publisher->epoch.checkpoint;
    struct hold room = {0};
    const struct hold *first = scope_holds_next(&checkpoint->meta, &checkpoint->hold, 0, &room);

    publisher->stats.seq = checkpoint->meta.seq;
    publisher->stats.keys = checkpoint->meta.state.count;
    publisher->stats.applied_ms = checkpoint->meta.applied_ms;
    publisher->stats.held = first != NULL;
    publisher->holds_scopes = first == &room;
    publisher->stats.commands_read = checkpoint->commands_offset;
    if (first) {
        const struct report *held = &first->report;
        error_put(&publisher->still_held, ERROR_HELD, "%s: snapshot %s is still held: %s", held->stream,
                  held->snapshot, held->reason ? held->reason : "");
        error_put_hint(&publisher->still_held,
                       "`snapcdc held --events` shows it, and `snapcdc approve` publishes it");
    }
    hold_clear(&room);
}

bool publisher_outcome(const struct publisher *publisher, struct error *err)
{
    bool decided_none = publisher->outcome.order_ms < 0;
    bool is_only_held = publisher->holds_scopes && publisher->outcome.cause.kind == ERROR_NONE;
    *err = (decided_none && publisher->stats.held) || is_only_held ? publisher->still_held
                                                                   : publisher->outcome.cause;
    return err->kind == ERROR_NONE;
}

bool publisher_commit(struct publisher *publisher, struct error *err)
{
    const struct publisher_listener *listener = &publisher->listener;
    struct epoch *epoch = &publisher->epoch;
    struct checkpoint *checkpoint = &epoch->checkpoint;

    if (listener->save_input)
        listener->save_input(listener->context, checkpoint);
    if (publisher_writes(publisher) && !(publisher_flush(publisher, err) && commit_to_log(publisher, err)))
        return false;

    epoch->dirty = false;
    publisher->outcome = epoch->outcome;
    for (enum op op = 0; op < OP_COUNT; op++)
        publisher->stats.events[op] += epoch->events[op];
    memset(epoch->events, 0, sizeof epoch->events);
    publisher_measure(publisher);
    if (listener->committed)
        listener->committed(listener->context);
    if (!announce_reports(publisher, err) ||
        !restore_commit(epoch->store, checkpoint, MAX_OF(checkpoint->state_end - 1, 0), err))
        return false;
    fault_point("publish.stored");
    return true;
}

void publisher_meta_changed(const struct publisher *publisher)
{
    if (publisher->listener.meta_changed)
        publisher->listener.meta_changed(publisher->listener.context);
}

void publisher_consumer_moved(const struct publisher *publisher)
{
    if (publisher->listener.consumer_moved)
        publisher->listener.consumer_moved(publisher->listener.context);
}

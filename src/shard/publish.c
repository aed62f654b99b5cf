/* Transactions. Events, their state records and a checkpoint commit together, and the store follows. */
#include "shard/session.h"

#include <stdio.h>

#include "base/fault.h"
#include "base/log.h"
#include "base/memory.h"
#include "shard/restore.h"
#include "shard/state_record.h"

#define TRANSACTION_BYTES (256 * MIB)

enum {
    TRANSACTION_KEYS = 200000,
    TRANSACTION_MS = 5000,
    KEPT_REPORTS = 5,
};

struct batch_size {
    size_t keys, bytes;
    int64_t deadline_ms;
};

static bool prepare_output(struct shard *shard, const char *topic, enum topic_kind kind, struct error *err)
{
    size_t *least = &shard->session->event_limit_bytes, limit_bytes;
    if (!shard->log->prepare(shard->log, topic, kind, &limit_bytes, err))
        return false;
    *least = *least ? MIN_OF(*least, limit_bytes) : limit_bytes;
    return true;
}

bool publish_prepare(struct shard *shard, struct error *err)
{
    const struct pipeline *pipeline = &shard->pipeline;
    struct session *session = shard->session;
    struct topic_log *log = shard->log;
    size_t unused;

    bool ok =
        log->prepare(log, shard->state_topic, TOPIC_KIND_STATE, &session->state_limit_bytes, err) &&
        log->prepare(log, shard->reports_topic, TOPIC_KIND_REPORTS, &session->report_limit_bytes, err) &&
        log->prepare(log, shard->commands_topic, TOPIC_KIND_COMMANDS, &unused, err) &&
        (!shard->dead_letter_topic || prepare_output(shard, shard->dead_letter_topic, TOPIC_KIND_PLAIN, err));
    for (size_t i = 0; ok && i < shard->output_topics.count; i++)
        ok = prepare_output(shard, shard->output_topics.items[i],
                            pipeline->rules.key.count ? TOPIC_KIND_EVENTS : TOPIC_KIND_PLAIN, err);
    return ok;
}

static bool send(struct shard *shard, const struct message *message, int32_t partition, struct error *err)
{
    shard->session->in_transaction = true;
    return shard->log->send(shard->log, message, partition, err);
}

static bool is_output(const struct shard *shard, const char *topic)
{
    return strcmp(topic, shard->state_topic) != 0 && strcmp(topic, shard->reports_topic) != 0 &&
           !(shard->dead_letter_topic && strcmp(topic, shard->dead_letter_topic) == 0);
}

/* The checkpoint and the report that commit with some events already say where those events end. */
static bool flush_events(struct shard *shard, struct error *err)
{
    json_t *ends = shard->session->checkpoint.end_offsets;
    size_t count;

    if (!shard->session->unflushed)
        return true;
    if (!shard->log->flush(shard->log, err))
        return false;
    shard->session->unflushed = false;

    const struct written_offset *written = shard->log->written(shard->log, &count);
    for (size_t i = 0; i < count; i++) {
        char partition[16];
        if (!is_output(shard, written[i].topic))
            continue;
        if (!json_object_get(ends, written[i].topic))
            json_object_set_new(ends, written[i].topic, json_object());
        (void)snprintf(partition, sizeof partition, "%d", written[i].partition);
        if (written[i].went_back ||
            written[i].end < json_doc_get_int64(json_object_get(ends, written[i].topic), partition)) {
            topic_loss_note_output(shard, written[i].topic);
            return error_set(err, ERROR_RETRY, "topic %s was deleted or cut back", written[i].topic);
        }
        json_object_set_new(json_object_get(ends, written[i].topic), partition, json_integer(written[i].end));
    }
    return true;
}

static void drop_members(json_t *report, const char *const *names)
{
    for (; *names; names++)
        json_object_del(report, *names);
}

json_t *publish_report(struct shard *shard, struct report *report, int64_t first_ms)
{
    static const char *const bulky[] = {"schema", "end_offsets", NULL};
    struct session *session = shard->session;

    report->stream = shard->pipeline.stream;
    report->shard = shard->options.shard;
    report->meta = &session->checkpoint.meta;
    report->end_offsets = json_deep_copy(session->checkpoint.end_offsets);
    report->finished_ms = shard->log->wall_ms(shard->log);
    json_t *json = report_to_json(report), *brief = json_copy(json);
    json_decref(report->end_offsets);

    drop_members(brief, bulky);
    checkpoint_push(&session->checkpoint.reports, json_incref(brief), KEPT_REPORTS);
    checkpoint_push(&session->reports, json, SIZE_MAX);
    strings_add(&session->hints, bytes_of(report->cause ? report->cause->hint : ""));
    session->dirty = true;
    if (first_ms >= session->outcome.first_ms) {
        session->outcome = (struct outcome){.first_ms = first_ms};
        if (report->cause && (report->status != STATUS_SKIPPED || report->older_than)) {
            session->outcome.cause = *report->cause;
            error_put_place(&session->outcome.cause, "%s: snapshot %s %s %s", report->stream,
                            report->snapshot, shard_publishes(shard) ? "is" : "would be",
                            status_names[report->status]);
        }
    }
    return brief;
}

/* Very many columns must not keep a snapshot from being reported. */
static bool send_report(struct shard *shard, json_t *report, struct buffer *value, struct error *err)
{
    static const char *const lists[] = {"schema", "columns_added", "columns_removed", "columns_retyped"};
    struct message message = {.topic = shard->reports_topic, .key = bytes_of(shard->pipeline.stream)};
    json_t *copy = json_copy(report);

    for (size_t i = 0; i <= COUNT_OF(lists); i++) {
        value->size = 0;
        json_doc_write(value, json_incref(copy));
        message.value = buffer_bytes(value);
        if (i == COUNT_OF(lists) || message_size(&message) <= shard->session->report_limit_bytes)
            break;
        json_object_set_new(copy, lists[i], json_array());
    }
    json_decref(copy);
    return send(shard, &message, SEND_BY_KEY, err);
}

static bool send_checkpoint(struct shard *shard, struct buffer *value, struct error *err)
{
    struct message message = {.topic = shard->state_topic, .key = BYTES(CHECKPOINT_KEY)};
    size_t room = shard->session->state_limit_bytes - message_size(&message);

    value->size = 0;
    checkpoint_encode(&shard->session->checkpoint, room, value);
    message.value = buffer_bytes(value);
    if (value->size <= room)
        return send(shard, &message, shard->options.shard, err);
    error_put(err, ERROR_SYSTEM, "the checkpoint takes %zu bytes, more than topic %s accepts", value->size,
              shard->state_topic);
    return error_hint(err, "raise the topic's max.message.bytes, and pass -X message.max.bytes to match");
}

static bool commit_to_log(struct shard *shard, struct error *err)
{
    struct session *session = shard->session;
    struct buffer value = {0};
    size_t count;

    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(session->reports); i++)
        ok = send_report(shard, json_array_get(session->reports, i), &value, err);
    ok = ok && send_checkpoint(shard, &value, err);
    buffer_free(&value);
    if (!ok)
        return false;
    fault_point("publish.sent");

    /* Whatever comes of a commit, it must not be followed by an abort. */
    session->in_transaction = false;
    if (!shard->log->commit(shard->log, err))
        return false;
    fault_point("publish.committed");
    const struct written_offset *written = shard->log->written(shard->log, &count);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(written[i].topic, shard->state_topic) != 0)
            continue;
        if (written[i].went_back || written[i].end <= session->checkpoint.state_end)
            return error_set(err, ERROR_RETRY, "topic %s was deleted or cut back", shard->state_topic);
        session->checkpoint.state_end = written[i].end;
    }
    return true;
}

static void describe(const struct shard *shard, json_t *report, struct buffer *line)
{
    json_t *copy = json_copy(report);
    if (!shard_publishes(shard))
        json_object_set_new(copy, "status",
                            json_sprintf("would be %s", json_doc_get_string(report, "status")));
    buffer_add_string(line, shard->pipeline.stream);
    if (shard->options.boundary.by_partition)
        buffer_format(line, " shard %d", shard->options.shard);
    buffer_add_string(line, ": ");
    report_describe(copy, line);
    json_decref(copy);
}

static bool announce(struct shard *shard, json_t *report, const char *hint, struct error *err)
{
    const struct shard_hooks *hooks = &shard->options.hooks;
    int status = text_find(status_names, bytes_of(json_doc_get_string(report, "status")));
    bool is_routine = status == STATUS_SKIPPED && !json_doc_get_string(report, "older_than");
    struct buffer line = {0};

    shard->stats.snapshots[status]++;
    describe(shard, report, &line);
    if (status == STATUS_APPLIED) {
        log_info("%s", buffer_string(&line));
    } else {
        struct error said;
        error_put(&said, ERROR_INPUT, "%s", buffer_string(&line));

        /* A run that ends gives the remedy last, and only if the newest snapshot still needs one. */
        if (!shard->options.boundary.once || is_routine)
            error_put_hint(&said, "%s", hint);
        log_failure(is_routine ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING, &said);
    }
    buffer_free(&line);
    return !hooks->report || hooks->report(hooks->context, report, err);
}

bool publish_commit(struct shard *shard, struct error *err)
{
    struct session *session = shard->session;
    struct checkpoint *checkpoint = &session->checkpoint;

    json_decref(checkpoint->input);
    checkpoint->input = boundary_save(input_reader_boundary(session->reader));
    json_decref(checkpoint->input_anchors);
    checkpoint->input_anchors = input_reader_save_anchors(session->reader);
    if (shard_publishes(shard) && !(flush_events(shard, err) && commit_to_log(shard, err)))
        return false;

    session->dirty = false;
    shard->outcome = session->outcome;
    for (enum op op = 0; op < OP_COUNT; op++)
        shard->stats.events[op] += session->events[op];
    memset(session->events, 0, sizeof session->events);
    shard_measure(shard);
    for (size_t i = 0; i < json_array_size(session->reports); i++)
        if (!announce(shard, json_array_get(session->reports, i), session->hints.items[i], err))
            return false;
    json_array_clear(session->reports);
    strings_free(&session->hints);
    if (!restore_commit(session->store, checkpoint, MAX_OF(checkpoint->state_end - 1, 0), err))
        return false;
    fault_point("publish.stored");
    return true;
}

static bool send_event(struct shard *shard, struct renderer *renderer, const struct event *event,
                       struct batch_size *size, struct error *err)
{
    struct message messages[2];
    size_t count;

    if (!renderer_messages(renderer, event, messages, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        size->bytes += messages[i].key.size + messages[i].value.size;
        if (!send(shard, &messages[i], SEND_BY_KEY, err))
            return false;
    }
    shard->session->unflushed = true;
    shard->session->events[event->op]++;
    return true;
}

static bool send_item(struct shard *shard, struct renderer *renderer, const struct plan_item *item,
                      struct buffer *value, struct batch_size *size, struct error *err)
{
    if (item->phase == PHASE_DEAD_LETTERS) {
        struct message letter = {.topic = shard->dead_letter_topic, .value = item->dead_letter};
        size->bytes += letter.value.size;
        return !letter.topic || send(shard, &letter, SEND_BY_KEY, err);
    }
    if (item->has_event && !send_event(shard, renderer, &item->event, size, err))
        return false;
    if (item->action == ACTION_NONE || item->action == ACTION_REFRESH)
        return true;

    value->size = 0;
    state_record_write_key(item->entry.at, value);
    struct message record = {.topic = shard->state_topic, .key.size = value->size};
    if (item->action == ACTION_PUT) {
        state_record_write_value(&item->entry, value);
        record.value = bytes_from(buffer_bytes(value), record.key.size);
    }
    record.key.data = value->data;
    size->bytes += record.key.size + record.value.size;
    return send(shard, &record, shard->options.shard, err);
}

static void move_cursor(struct session *session, const struct plan_item *item)
{
    json_t *progress = session->checkpoint.progress, *published = json_object_get(progress, "published");
    struct buffer key = {0};

    text_add_hex(&key, item->entry.at.key);
    json_object_set_new(progress, "cursor",
                        json_pack("{si so ss}", "phase", (int)item->phase, "digest",
                                  json_doc_hex64(item->entry.at.digest), "key", buffer_string(&key)));
    buffer_free(&key);
    for (enum op op = 0; op < OP_COUNT; op++)
        json_object_set_new(
            published, op_names[op],
            json_integer(json_doc_get_int64(published, op_names[op]) + (int64_t)session->events[op]));
}

/* After an item: commits if the transaction has reached one of its bounds. */
static bool pace(struct shard *shard, const struct plan_item *item, struct batch_size *size,
                 struct error *err)
{
    struct topic_log *log = shard->log;
    size_t most_keys = shard->options.transaction_keys ? shard->options.transaction_keys : TRANSACTION_KEYS;
    bool full = ++size->keys >= most_keys || size->bytes >= TRANSACTION_BYTES;

    if (!full && size->keys % SCAN_HEARTBEAT_RECORDS)
        return true;
    if (!scan_heartbeat(&shard->options.hooks, err))
        return false;
    if (!full && log->steady_ms(log) < size->deadline_ms)
        return true;
    move_cursor(shard->session, item);
    if (!publish_commit(shard, err))
        return false;
    *size = (struct batch_size){.deadline_ms = log->steady_ms(log) + TRANSACTION_MS};
    return true;
}

bool publish_items(struct shard *shard, struct plan *plan, const struct writer *writer, struct error *err)
{
    struct batch_size size = {.deadline_ms = shard->log->steady_ms(shard->log) + TRANSACTION_MS};
    struct renderer *renderer = writer ? renderer_new(writer) : NULL;
    const struct plan_item *item = NULL;
    struct buffer value = {0};
    bool ok;

    do
        ok = plan_next(plan, &item, err) &&
             (!item ||
              ((!writer || send_item(shard, renderer, item, &value, &size, err)) &&
               store_apply(shard->session->store, item, &shard->session->checkpoint.meta.state, err) &&
               pace(shard, item, &size, err)));
    while (ok && item);
    renderer_free(renderer);
    buffer_free(&value);
    return ok && flush_events(shard, err);
}

#include "shard/remote.h"

#include <stdlib.h>

#include "base/memory.h"
#include "shard/anchor.h"

char *remote_state_topic(const char *app, const char *stream)
{
    return memory_format("%s.%s.state", app, stream);
}

char *remote_reports_topic(const char *app)
{
    return memory_format("%s.reports", app);
}

char *remote_commands_topic(const char *app)
{
    return memory_format("%s.commands", app);
}

static bool keep_checkpoint(void *context, const struct topic_item *record, struct error *err)
{
    (void)err;
    if (bytes_equal(record->key, BYTES(CHECKPOINT_KEY)))
        buffer_set(context, record->value);
    return true;
}

/* The checkpoint ends its transaction, so only aborted ones can lie between it and the stable end. If
 * compaction takes it meanwhile, there is a newer one past that end. */
static bool find_checkpoint(const struct scan *scan, struct error *err)
{
    const struct buffer *value = scan->context;
    int64_t searched = 0, end;

    while (scan_edge(scan, EDGE_STABLE, &end, err)) {
        if (end == searched)
            return true;
        searched = end;
        for (int64_t span = 4; end > 0; span *= 16) {
            int64_t from = MAX_OF(end - span, 0);
            if (!scan_run(scan, from, end, err))
                return false;
            if (value->size)
                return true;
            end = from;
        }
    }
    return false;
}

/* The offsets that no decision covers yet. */
static bool measure_lag(struct topic_log *log, const struct remote_shard *shard,
                        const struct checkpoint *checkpoint, int64_t *lag, struct error *err)
{
    const json_t *restart = json_object_get(checkpoint->input, "restart");
    struct partition_offsets edges;
    bool remade;

    if (!anchors_check(log, NULL, shard->topic, checkpoint->input_anchors, &remade, err))
        return false;
    if (remade)
        restart = NULL;
    if (!log->edges(log, shard->topic, EDGE_START, &edges, err))
        return false;
    size_t first = (size_t)shard->shard, end = checkpoint->shards || first ? first + 1 : edges.count;
    end = MIN_OF(end, edges.count);
    *lag = 0;
    for (size_t i = first; i < end; i++)
        *lag -= MAX_OF(edges.items[i], json_integer_value(json_array_get(restart, i - first)));
    if (!log->edges(log, shard->topic, EDGE_END, &edges, err))
        return false;
    for (size_t i = first; i < end && i < edges.count; i++)
        *lag += edges.items[i];
    *lag = MAX_OF(*lag, 0);
    return true;
}

bool remote_output_lost(struct topic_log *log, const struct checkpoint *checkpoint, const char *topic,
                        bool *lost, struct error *err)
{
    json_t *written = json_object_get(checkpoint->end_offsets, topic), *end;
    const char *name;
    struct partition_offsets ends;

    *lost = false;
    if (!written)
        return true;
    if (!log->edges(log, topic, EDGE_END, &ends, err))
        return false;
    json_object_foreach(written, name, end)
    {
        int64_t partition;
        if (text_to_int64(bytes_of(name), &partition))
            *lost |= (size_t)partition >= ends.count || ends.items[partition] < json_integer_value(end);
    }
    return true;
}

static const char *phase_of(const struct checkpoint *checkpoint, int64_t lag)
{
    if (!checkpoint->topic)
        return "new";
    if (checkpoint->progress)
        return "publishing";
    if (checkpoint->held)
        return "held";
    return lag > 0 ? "reading" : "idle";
}

static json_t *list_or_empty(json_t *list)
{
    return list ? json_incref(list) : json_array();
}

static json_t *describe(const struct remote_shard *shard, const struct checkpoint *checkpoint, int64_t lag)
{
    const struct stream_meta *meta = &checkpoint->meta;
    return json_pack(
        "{so si ss sI sI ss? sI so sO? so so so so}", "stream", json_doc_string(shard->stream), "shard",
        shard->shard, "phase", phase_of(checkpoint, lag), "seq", (json_int_t)meta->seq, "keys",
        (json_int_t)meta->state.count, "reset", meta->reset ? reset_names[meta->reset] : NULL, "applied_ms",
        (json_int_t)meta->applied_ms, "lag", lag < 0 ? json_null() : json_integer(lag), "held",
        json_object_get(checkpoint->held, "report"), "reports", list_or_empty(checkpoint->reports),
        "replaced", list_or_empty(json_object_get(checkpoint->held, "replaced")), "commands",
        list_or_empty(checkpoint->outcomes), "later_reset", stream_meta_later_reset_to_json(meta));
}

bool remote_checkpoint(struct topic_log *log, const struct remote_shard *shard, struct checkpoint *out,
                       struct error *err)
{
    char *topic = remote_state_topic(shard->app, shard->stream);
    struct buffer value = {0};
    struct scan scan = {log, NULL, topic, shard->shard, keep_checkpoint, &value};

    *out = (struct checkpoint){0};
    bool ok =
        find_checkpoint(&scan, err) && (!value.size || checkpoint_decode(buffer_bytes(&value), out, err) ||
                                        error_wrap(err, "topic %s", topic));
    buffer_free(&value);
    free(topic);
    return ok;
}

bool remote_status(struct topic_log *log, const struct remote_shard *shard, json_t **out, struct error *err)
{
    struct checkpoint checkpoint;
    struct remote_shard input = *shard;
    int64_t lag = -1;

    bool ok = remote_checkpoint(log, shard, &checkpoint, err);
    if (shard->topic && checkpoint.topic)
        input.topic = checkpoint.topic;
    ok = ok && (!input.topic || measure_lag(log, &input, &checkpoint, &lag, err));
    if (ok)
        *out = describe(shard, &checkpoint, lag);
    if (ok && checkpoint.lost_output)
        json_object_set_new(*out, "lost_output", json_doc_string(checkpoint.lost_output));
    checkpoint_free(&checkpoint);
    return ok;
}

static void write_command(const json_t *status, const char *name, json_t *members, struct buffer *out,
                          uint64_t *ticket)
{
    digest_random(ticket, sizeof *ticket);
    json_t *command =
        json_pack("{si ss so sO sO sO}", "version", CHECKPOINT_VERSION, "command", name, "ticket",
                  json_doc_hex64(*ticket), "stream", json_object_get(status, "stream"), "shard",
                  json_object_get(status, "shard"), "seq", json_object_get(status, "seq"));
    json_object_update_new(command, members);
    json_doc_write(out, command);
}

static bool stands_for(const json_t *status, const char *snapshot)
{
    const json_t *held = json_object_get(status, "held"), *replaced = json_object_get(status, "replaced");
    if (bytes_equal(bytes_of(json_doc_get_string(held, "snapshot")), bytes_of(snapshot)))
        return true;
    for (size_t i = 0; i < json_array_size(replaced); i++) {
        const json_t *earlier = json_array_get(replaced, i);
        if (bytes_equal(bytes_of(json_doc_get_string(earlier, "id")), bytes_of(snapshot)) &&
            json_doc_get_hex64(earlier, "absent_digest") == json_doc_get_hex64(held, "absent_digest"))
            return true;
    }
    return false;
}

bool remote_approve(const json_t *status, const char *snapshot, struct buffer *out, uint64_t *ticket,
                    struct error *err)
{
    const json_t *held = json_object_get(status, "held");
    if (!json_is_object(held))
        return error_set(err, ERROR_INPUT, "%s: no snapshot is held", json_doc_get_string(status, "stream"));
    if (snapshot && !stands_for(status, snapshot)) {
        error_put(err, ERROR_INPUT, "%s: snapshot %s is held now, and does not stand for %s",
                  json_doc_get_string(status, "stream"), json_doc_get_string(held, "snapshot"), snapshot);
        return error_hint(err, "look at it with `snapcdc held --events`, and approve it by its own id");
    }
    write_command(
        status, "approve",
        json_pack("{so}", "absent_digest", json_doc_hex64(json_doc_get_hex64(held, "absent_digest"))), out,
        ticket);
    return true;
}

void remote_reset(const json_t *status, enum reset reset, json_t *settings, struct buffer *out,
                  uint64_t *ticket)
{
    write_command(status, "reset", json_pack("{ss sO*}", "reset", reset_names[reset], "settings", settings),
                  out, ticket);
}

bool remote_outcome(const json_t *status, uint64_t ticket, bool *done, struct error *err)
{
    const json_t *outcomes = json_object_get(status, "commands");
    *done = false;
    for (size_t i = 0; i < json_array_size(outcomes); i++) {
        const json_t *outcome = json_array_get(outcomes, i);
        if (json_doc_get_hex64(outcome, "ticket") != ticket)
            continue;
        if (json_doc_get_string(outcome, "refusal"))
            return error_set(err, ERROR_INPUT, "%s: %s", json_doc_get_string(status, "stream"),
                             json_doc_get_string(outcome, "refusal"));
        *done = true;
    }
    return true;
}

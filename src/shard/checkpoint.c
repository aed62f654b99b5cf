#include "shard/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/memory.h"
#include "stream/scope_holds.h"

#define UNPACKED_LIMIT_BYTES (64 * MIB)

struct snapshot_time checkpoint_snapshot_time(struct snapshot_time stated, int64_t first_ms, int64_t ts_ms)
{
    if (stated.source != TIME_UNKNOWN)
        return stated;
    return (struct snapshot_time){.source = ts_ms == first_ms ? TIME_ARRIVAL : TIME_AS_OF, .ms = ts_ms};
}

void progress_free(struct progress *progress)
{
    if (!progress)
        return;
    json_decref(progress->snapshot.location);
    plan_summary_free(&progress->summary);
    buffer_free(&progress->key);
    free(progress);
}

void checkpoint_free(struct checkpoint *checkpoint)
{
    stream_meta_free(&checkpoint->meta);
    free(checkpoint->topic);
    json_decref(checkpoint->input);
    end_offsets_free(&checkpoint->end_offsets);
    command_outcomes_free(&checkpoint->outcomes);
    report_list_free(&checkpoint->reports);
    hold_clear(&checkpoint->hold);
    json_decref(checkpoint->held.location);
    progress_free(checkpoint->progress);
    json_decref(checkpoint->input_anchors);
    json_decref(checkpoint->commands_anchors);
    free(checkpoint->lost_output);
    *checkpoint = (struct checkpoint){0};
}

bool checkpoint_select_hold(struct checkpoint *checkpoint, size_t index)
{
    const struct held_scopes *scopes = &checkpoint->hold.scopes;
    if (hold_is_set(&checkpoint->hold) && !scopes->id)
        return !index;
    if (!scope_holds_load(&checkpoint->meta, index, &checkpoint->hold))
        return false;
    json_decref(checkpoint->held.location);
    checkpoint->held = (struct snapshot_ref){json_incref(scopes->location), scopes->digest, scopes->ts_ms};
    return true;
}

void checkpoint_deselect_hold(struct checkpoint *checkpoint)
{
    if (checkpoint->hold.scopes.id)
        hold_clear(&checkpoint->hold);
}

static json_t *brief_report_to_json(const struct report *report)
{
    json_t *json = report_to_json(report);
    json_object_del(json, "schema");
    json_object_del(json, "end_offsets");
    return json;
}

static json_t *reports_to_json(const struct report_list *reports)
{
    json_t *json = reports->count ? json_array() : json_null();
    for (size_t i = 0; i < reports->count; i++)
        json_array_append_new(json, brief_report_to_json(&reports->items[i]));
    return json;
}

static json_t *ref_to_json(const struct snapshot_ref *ref)
{
    return json_pack("{sO so sI}", "snapshot", ref->location, "digest", json_doc_hex64(ref->digest), "ts_ms",
                     (json_int_t)ref->ts_ms);
}

static json_t *held_to_json(const struct checkpoint *checkpoint)
{
    const struct hold *hold = &checkpoint->hold;
    if (!hold_is_set(hold) || hold->scopes.id)
        return json_null();
    json_t *json = ref_to_json(&checkpoint->held);
    json_object_set_new(json, "absent_digest", json_doc_hex64(hold->report.absent_digest));
    json_object_set_new(json, "report", brief_report_to_json(&hold->report));
    json_object_set_new(json, "replaced", hold_replaced_to_json(hold));
    return json;
}

static json_t *progress_to_json(const struct progress *progress)
{
    if (!progress)
        return json_null();
    json_t *json = ref_to_json(&progress->snapshot), *published = json_object();
    json_object_set_new(json, "summary", plan_summary_to_json(&progress->summary));
    json_object_set_new(json, "started_ms", json_integer(progress->started_ms));
    json_object_set_new(json, "published", published);
    json_object_set_new(json, "ticket",
                        progress->has_ticket ? json_doc_hex64(progress->ticket) : json_null());
    if (!progress->has_cursor)
        return json;

    struct buffer key = {0};
    text_add_hex(&key, buffer_bytes(&progress->key));
    json_object_set_new(json, "cursor",
                        json_pack("{si so* so ss}", "phase", (int)progress->phase, "scope",
                                  progress->scope ? json_doc_hex64(progress->scope) : NULL, "digest",
                                  json_doc_hex64(progress->key_digest), "key", buffer_string(&key)));
    buffer_free(&key);
    for (enum op op = 0; op < OP_COUNT; op++)
        json_object_set_new(published, op_names[op], json_integer((json_int_t)progress->published[op]));
    return json;
}

static int version_of(const struct checkpoint *checkpoint)
{
    bool has_parts = checkpoint->meta.scopes.is_used ||
                     (checkpoint->progress && rules_allow_parts(checkpoint->progress->summary.settings));
    return has_parts ? CHECKPOINT_VERSION : 1;
}

static json_t *checkpoint_to_json(const struct checkpoint *checkpoint)
{
    json_t *json =
        json_pack("{si so so sI sO? so sI}", "version", version_of(checkpoint), "ledger",
                  stream_meta_to_json(&checkpoint->meta), "topic", json_doc_string(checkpoint->topic),
                  "shards", (json_int_t)checkpoint->shards, "input", checkpoint->input, "end_offsets",
                  end_offsets_to_json(&checkpoint->end_offsets), "commands_offset",
                  (json_int_t)checkpoint->commands_offset);
    json_object_set_new(json, "outcomes",
                        checkpoint->outcomes.count ? command_outcomes_to_json(&checkpoint->outcomes)
                                                   : json_null());
    json_object_set_new(json, "reports", reports_to_json(&checkpoint->reports));
    json_object_set_new(json, "held", held_to_json(checkpoint));
    json_object_set_new(json, "progress", progress_to_json(checkpoint->progress));
    json_object_update_new(json, json_pack("{sO? sO? sb sb so}", "input_anchors", checkpoint->input_anchors,
                                           "commands_anchors", checkpoint->commands_anchors, "input_remade",
                                           checkpoint->input_remade, "resends", checkpoint->resends,
                                           "lost_output", json_doc_string(checkpoint->lost_output)));
    if (checkpoint->poll.is_polled)
        json_object_set_new(json, "poll",
                            json_pack("{sI so}", "started_ms", (json_int_t)checkpoint->poll.started_ms,
                                      "source", json_doc_hex64(checkpoint->poll.source_id)));
    return json;
}

void checkpoint_encode(const struct checkpoint *checkpoint, size_t limit_bytes, struct buffer *out)
{
    struct buffer text = {0};
    json_doc_write(&text, checkpoint_to_json(checkpoint));

    size_t room = ZSTD_compressBound(text.size), packed = 0;
    if (text.size > limit_bytes)
        packed = ZSTD_compress(buffer_reserve(out, room), room, text.data, text.size, ZSTD_CLEVEL_DEFAULT);
    if (packed && !ZSTD_isError(packed))
        out->size += packed;
    else
        buffer_add_bytes(out, buffer_bytes(&text));
    buffer_free(&text);
}

static bool parse(struct bytes value, json_t **out, struct error *err)
{
    unsigned long long size = ZSTD_getFrameContentSize(value.data, value.size);
    if (size > UNPACKED_LIMIT_BYTES)
        return json_doc_parse(value, ERROR_STATE, out, err);

    struct buffer text = {0};
    text.size = ZSTD_decompress(buffer_reserve(&text, size), size, value.data, value.size);
    bool ok = ZSTD_isError(text.size) ? error_set(err, ERROR_STATE, "%s", ZSTD_getErrorName(text.size))
                                      : json_doc_parse(buffer_bytes(&text), ERROR_STATE, out, err);
    buffer_free(&text);
    return ok;
}

/* NULL if it is null or absent. */
static json_t *optional(const json_t *json, const char *name)
{
    json_t *member = json_object_get(json, name);
    return json_is_null(member) ? NULL : member;
}

/* NULL if it is null, but it must be there. */
static json_t *nullable(struct required *required, const json_t *json, const char *name, json_type type)
{
    json_t *member = optional(json, name);
    if (member ? json_typeof(member) == type : json_object_get(json, name) != NULL)
        return member;
    required_note(required, name);
    return NULL;
}

static struct snapshot_ref read_ref(struct required *required, const json_t *json)
{
    return (struct snapshot_ref){json_incref(required_object(required, json, "snapshot")),
                                 required_hex64(required, json, "digest"),
                                 required_int64(required, json, "ts_ms")};
}

static void read_held(struct required *required, const json_t *json, struct checkpoint *out)
{
    const json_t *replaced = json_object_get(json, "replaced");

    out->held = read_ref(required, json);
    report_from_json(required, required_object(required, json, "report"), &out->hold.report);
    out->hold.report.absent_digest = required_hex64(required, json, "absent_digest");
    out->hold.time =
        checkpoint_snapshot_time(snapshot_time_from_json(json_object_get(out->held.location, "time")),
                                 json_doc_get_int64(out->held.location, "first_ms"), out->held.ts_ms);
    for (size_t i = 0; i < json_array_size(replaced); i++)
        hold_add_replaced(&out->hold, required_string(required, json_array_get(replaced, i), "id"),
                          required_hex64(required, json_array_get(replaced, i), "absent_digest"));
}

static void read_progress(struct required *required, const json_t *json, struct progress *out)
{
    const json_t *cursor = optional(json, "cursor");

    out->snapshot = read_ref(required, json);
    if (!plan_summary_from_json(json_object_get(json, "summary"), &out->summary, &(struct error){0}))
        required_note(required, "summary");
    out->started_ms = required_int64(required, json, "started_ms");
    out->has_ticket = nullable(required, json, "ticket", JSON_STRING) != NULL;
    if (out->has_ticket)
        out->ticket = required_hex64(required, json, "ticket");
    out->has_cursor = cursor != NULL;
    if (!cursor)
        return;
    uint64_t phase = required_count(required, cursor, "phase");
    if (phase <= PHASE_UPSERTS)
        out->phase = (enum phase)phase;
    else
        required_note(required, "phase");
    out->scope = json_doc_get_hex64(cursor, "scope");
    out->key_digest = required_hex64(required, cursor, "digest");
    if (!text_from_hex(&out->key, bytes_of(required_string(required, cursor, "key"))))
        required_note(required, "key");
    for (enum op op = 0; op < OP_COUNT; op++)
        out->published[op] = required_count(required, json_object_get(json, "published"), op_names[op]);
}

static void read_lists(struct required *required, const json_t *json, struct checkpoint *out)
{
    const json_t *outcomes = nullable(required, json, "outcomes", JSON_ARRAY),
                 *reports = nullable(required, json, "reports", JSON_ARRAY);

    for (size_t i = 0; i < json_array_size(outcomes); i++)
        command_outcomes_add(&out->outcomes, required_hex64(required, json_array_get(outcomes, i), "ticket"),
                             json_doc_get_string(json_array_get(outcomes, i), "refusal"));
    for (size_t i = 0; i < json_array_size(reports); i++) {
        struct report report;
        report_from_json(required, json_array_get(reports, i), &report);
        report_list_push(&out->reports, &report, STATUS_REPORTS_KEPT);
    }
}

static bool read_members(const json_t *json, struct checkpoint *out, struct error *err)
{
    struct required required = {0};
    int64_t version = json_doc_get_int64(json, "version");
    if (version > CHECKPOINT_VERSION) {
        error_put(err, ERROR_STATE, "its format is version %" PRId64 ", and this release reads up to %d",
                  version, CHECKPOINT_VERSION);
        return error_hint(err, "upgrade snapcdc");
    }
    if (version < 1)
        return error_set(err, ERROR_STATE, "it has no format version");
    out->topic = memory_string(json_string_value(nullable(&required, json, "topic", JSON_STRING)));
    out->shards = required_int64(&required, json, "shards");
    out->input = json_incref(nullable(&required, json, "input", JSON_OBJECT));
    end_offsets_from_json(&required, nullable(&required, json, "end_offsets", JSON_OBJECT),
                          &out->end_offsets);
    out->commands_offset = required_int64(&required, json, "commands_offset");
    read_lists(&required, json, out);
    if (nullable(&required, json, "held", JSON_OBJECT))
        read_held(&required, json_object_get(json, "held"), out);
    if (nullable(&required, json, "progress", JSON_OBJECT)) {
        out->progress = memory_new(1, sizeof *out->progress);
        read_progress(&required, json_object_get(json, "progress"), out->progress);
    }
    out->input_anchors = json_incref(optional(json, "input_anchors"));
    out->commands_anchors = json_incref(optional(json, "commands_anchors"));
    out->input_remade = json_is_true(json_object_get(json, "input_remade"));
    const json_t *poll = optional(json, "poll");
    out->poll = (struct poll_record){poll != NULL, json_doc_get_int64(poll, "started_ms"),
                                     json_doc_get_hex64(poll, "source")};
    out->resends = json_is_true(json_object_get(json, "resends"));
    out->lost_output = memory_string(json_doc_get_string(json, "lost_output"));
    if (stream_meta_from_json(json_object_get(json, "ledger"), &out->meta, err))
        return required_check(&required, ERROR_STATE, err);
    err->kind = ERROR_STATE;
    return false;
}

bool checkpoint_decode(struct bytes value, struct checkpoint *out, struct error *err)
{
    json_t *json = NULL;
    *out = (struct checkpoint){0};
    bool ok = parse(value, &json, err) && read_members(json, out, err);
    json_decref(json);
    return ok || error_wrap(err, "the checkpoint");
}

bool checkpoint_check_output(const struct checkpoint *checkpoint, struct error *err)
{
    if (!checkpoint->lost_output)
        return true;
    error_put(err, ERROR_STATE, "topic %s was deleted or cut back, and has lost events that were published",
              checkpoint->lost_output);
    return error_hint(err, "run `snapcdc reset --resync`, and the next snapshot sends every row again; until "
                           "then snapshots wait. Consumers must read the new topic from its start");
}

/* A plan's summary as JSON, for a saved plan and for a checkpoint. */
#include "diff/plan.h"

#include <stdlib.h>

#include "base/memory.h"
#include "json/required.h"

enum field_kind { FIELD_COUNT, FIELD_DIGEST, FIELD_FLAG, FIELD_STRING, FIELD_STRINGS, FIELD_COLUMNS };

#define FIELD(name, kind, member)                                                                            \
    {                                                                                                        \
        name, FIELD_##kind, offsetof(struct plan_summary, member)                                            \
    }

static const struct field {
    const char *name;
    enum field_kind kind;
    size_t offset;
} fields[] = {
    FIELD("stream", STRING, stream),
    FIELD("snapshot", STRING, snapshot),
    FIELD("seq", COUNT, seq),
    FIELD("ts_ms", COUNT, ts_ms),
    FIELD("digest", DIGEST, digest),
    FIELD("rows", COUNT, counts.rows),
    FIELD("new", COUNT, counts.ops[OP_NEW]),
    FIELD("changed", COUNT, counts.ops[OP_CHANGED]),
    FIELD("deleted", COUNT, counts.ops[OP_DELETED]),
    FIELD("identical", COUNT, counts.ops[OP_IDENTICAL]),
    FIELD("filtered_out", COUNT, counts.filtered_out),
    FIELD("not_fetched", COUNT, counts.not_fetched),
    FIELD("duplicates", COUNT, counts.duplicates),
    FIELD("bad_rows", COUNT, counts.bad_rows),
    FIELD("deletes_withheld", COUNT, counts.deletes_withheld),
    FIELD("events", COUNT, events),
    FIELD("stored", COUNT, stored),
    FIELD("absent", COUNT, absent),
    FIELD("absent_digest", DIGEST, absent_digest),
    FIELD("unchanged", COUNT, unchanged),
    FIELD("marks", COUNT, marks),
    FIELD("emits_deletes", FLAG, emits_deletes),
    FIELD("approved", FLAG, approved),
    FIELD("held_reason", STRING, held_reason),
    FIELD("destination", STRING, destination),
    FIELD("held_ms", COUNT, held_ms),
    FIELD("output_topic", STRING, output_topic),
    FIELD("watermark", STRING, watermark),
    FIELD("fingerprint_basis", STRING, fingerprint_basis),
    FIELD("hop_hash", FLAG, hop_hash),
    FIELD("key", STRINGS, key),
    FIELD("columns", COLUMNS, columns),
    FIELD("previous_columns", COLUMNS, previous_columns),
    FIELD("pinned_types", COLUMNS, pinned_types),
    FIELD("columns_added", STRINGS, columns_added),
    FIELD("columns_removed", STRINGS, columns_removed),
    FIELD("columns_retyped", STRINGS, columns_retyped),
    FIELD("columns_lost", STRINGS, columns_lost),
    FIELD("masks_missing", STRINGS, masks_missing),
    FIELD("adds_mask", FLAG, adds_mask),
    FIELD("masks_old_key", FLAG, masks_old_key),
    FIELD("withheld", FLAG, withheld),
    FIELD("columns_digest", DIGEST, columns_digest),
    FIELD("since", STRING, since),
    FIELD("lacks_since", FLAG, lacks_since),
    FIELD("forgets_spared", FLAG, forgets_spared),
    FIELD("sweeps", FLAG, sweeps),
    FIELD("scope_count", COUNT, scope_count),
    FIELD("hold", COUNT, hold_id),
    FIELD("takes_rest", FLAG, takes_rest),
};

void plan_summary_free(struct plan_summary *summary)
{
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        void *member = (char *)summary + field->offset;
        if (field->kind == FIELD_STRING)
            free(*(char **)member);
        else if (field->kind == FIELD_STRINGS)
            strings_free(member);
        else if (field->kind == FIELD_COLUMNS)
            columns_free(member);
    }
    json_decref(summary->settings);
    json_decref(summary->source_note);
    json_decref(summary->columns_changed);
    json_decref(summary->scopes);
    json_decref(summary->released);
    *summary = (struct plan_summary){0};
}

static json_t *write_field(enum field_kind kind, const void *member)
{
    switch (kind) {
    case FIELD_COUNT:
        return json_integer(*(const int64_t *)member);
    case FIELD_DIGEST:
        return json_doc_hex64(*(const uint64_t *)member);
    case FIELD_FLAG:
        return json_boolean(*(const bool *)member);
    case FIELD_STRING:
        return json_doc_string(*(char *const *)member);
    case FIELD_STRINGS:
        return json_doc_strings(member);
    case FIELD_COLUMNS:
        break;
    }
    return columns_to_json(member);
}

json_t *plan_summary_to_json(const struct plan_summary *summary)
{
    json_t *json = json_pack("{s:O?,s:O*,s:O*,s:O*,s:s,s:i,s:o}", "settings", summary->settings, "scopes",
                             summary->scopes, "released", summary->released, "source_note",
                             summary->source_note, "reset", reset_names[summary->reset], "event_ops",
                             (int)summary->event_ops, "time", snapshot_time_to_json(summary->time));
    if (summary->columns_changed)
        json_object_set(json, "columns_changed", summary->columns_changed);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        json_object_set_new(json, field->name,
                            write_field(field->kind, (const char *)summary + field->offset));
    return json;
}

static void read_field(const json_t *json, const struct field *field, void *member)
{
    switch (field->kind) {
    case FIELD_COUNT:
        *(int64_t *)member = json_doc_get_int64(json, field->name);
        break;
    case FIELD_DIGEST:
        *(uint64_t *)member = json_doc_get_hex64(json, field->name);
        break;
    case FIELD_FLAG:
        *(bool *)member = json_is_true(json_object_get(json, field->name));
        break;
    case FIELD_STRING:
        *(char **)member = memory_string(json_doc_get_string(json, field->name));
        break;
    case FIELD_STRINGS:
        json_doc_get_strings(json, field->name, member);
        break;
    case FIELD_COLUMNS:
        columns_from_json(json_object_get(json, field->name), member);
        break;
    }
}

/* Every release writes these. Members that came later are 0 in what an earlier release wrote. */
static bool check_numbers(const json_t *json, struct error *err)
{
    static const char *const integers[] = {"seq",       "ts_ms",     "rows",       "new",      "changed",
                                           "deleted",   "identical", "duplicates", "bad_rows", "events",
                                           "event_ops", "stored",    "absent",     "marks"};
    struct required required = {0};
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        required_int64(&required, json, integers[i]);
    required_hex64(&required, json, "digest");
    required_hex64(&required, json, "absent_digest");
    return required_check(&required, ERROR_DAMAGED, err);
}

bool plan_summary_from_json(const json_t *json, struct plan_summary *out, struct error *err)
{
    int reset = text_find(reset_names, bytes_of(json_doc_get_string(json, "reset")));
    json_t *settings = json_object_get(json, "settings");
    if (reset < 0 || !json_doc_get_string(json, "snapshot") || !json_doc_get_string(json, "stream"))
        return error_set(err, ERROR_DAMAGED, "a snapshot's summary is not whole");
    if (!check_numbers(json, err))
        return error_wrap(err, "a snapshot's summary is not whole");
    *out = (struct plan_summary){.reset = (enum reset)reset,
                                 .event_ops = (unsigned)json_doc_get_int64(json, "event_ops"),
                                 .time = snapshot_time_from_json(json_object_get(json, "time")),
                                 .columns_changed = json_incref(json_object_get(json, "columns_changed")),
                                 .source_note = json_incref(json_object_get(json, "source_note")),
                                 .scopes = json_incref(json_object_get(json, "scopes")),
                                 .released = json_incref(json_object_get(json, "released")),
                                 .settings = json_is_object(settings) ? json_incref(settings) : NULL};
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        read_field(json, field, (char *)out + field->offset);
    return true;
}

#include "diff/scope_record.h"

#include <stdlib.h>

#include "base/memory.h"
#include "json/required.h"

/* An entry with no hash would mean a removal. */
#define RECORD_HASH BYTES("\0\0")

uint64_t scope_id(struct bytes name)
{
    char digest[DIGEST_MAX_BYTES];
    digest_run(DIGEST_SHA256, name, digest);
    return MIN_OF(MAX_OF(bytes_get_be64(digest), SCOPE_NONE + 1), SCOPE_RECORDS - 1);
}

static struct scope_snapshot read_snapshot(const json_t *json)
{
    return (struct scope_snapshot){memory_string(json_doc_get_string(json, "id")),
                                   snapshot_time_from_json(json_object_get(json, "time")),
                                   json_doc_get_int64(json, "began_ms")};
}

bool scope_record_from_entry(const struct entry *entry, struct scope_record *out, struct error *err)
{
    struct required required = {0};
    json_t *json;

    *out = (struct scope_record){0};
    if (!json_doc_parse(entry->row, ERROR_DAMAGED, &json, err))
        return error_wrap(err, "the record of scope %.*s", BYTES_ARGS(entry->at.key));
    const json_t *hold = json_object_get(json, "hold");
    *out = (struct scope_record){
        .state = {required_count(&required, json, "keys"), required_hex64(&required, json, "checksum")},
        .applied = read_snapshot(json_object_get(json, "applied")),
        .seq = required_count(&required, json, "seq"),
        .reset = (enum reset)required_choice(&required, json, "reset", reset_names),
        .masks = json_incref(json_object_get(json, "masks")),
        .previous_seq = required_count(&required, json, "previous_seq"),
        .previous_masks = json_incref(json_object_get(json, "previous_masks")),
        .hold_id = (uint64_t)json_doc_get_int64(hold, "number"),
        .held = read_snapshot(hold),
        .hold_digest = json_doc_get_hex64(hold, "digest"),
        .is_stored = true,
        .stored_checksum = entry_checksum(entry),
    };
    json_decref(json);
    if (required_check(&required, ERROR_DAMAGED, err))
        return true;
    scope_record_free(out);
    return error_wrap(err, "the record of scope %.*s", BYTES_ARGS(entry->at.key));
}

bool scope_record_find(struct cursor *cursor, struct bytes name, struct scope_record *out, struct error *err)
{
    struct position at = position_in(SCOPE_RECORDS, name);
    const struct entry *entry;
    *out = (struct scope_record){0};
    bool ok = cursor->seek(cursor, range_in_scope(at.scope, at.digest, at.digest), err);
    while (ok && (ok = cursor->next(cursor, &entry, err)) && entry)
        if (bytes_equal(entry->at.key, name))
            return scope_record_from_entry(entry, out, err);
    return ok;
}

static json_t *snapshot_to_json(const struct scope_snapshot *snapshot)
{
    if (!snapshot->id)
        return NULL;
    return json_pack("{so so sI}", "id", json_doc_string(snapshot->id), "time",
                     snapshot_time_to_json(snapshot->time), "began_ms", (json_int_t)snapshot->began_ms);
}

struct plan_item scope_record_item(struct bytes name, const struct scope_record *record, struct buffer *text)
{
    json_t *hold = record->hold_id ? snapshot_to_json(&record->held) : NULL;
    if (hold) {
        json_object_set_new(hold, "number", json_integer((json_int_t)record->hold_id));
        json_object_set_new(hold, "digest", json_doc_hex64(record->hold_digest));
    }
    text->size = 0;
    json_doc_write(
        text, json_pack("{sI so sI sI ss so* sO* sO* so*}", "keys", (json_int_t)record->state.count,
                        "checksum", json_doc_hex64(record->state.checksum), "seq", (json_int_t)record->seq,
                        "previous_seq", (json_int_t)record->previous_seq, "reset", reset_names[record->reset],
                        "applied", snapshot_to_json(&record->applied), "masks", record->masks,
                        "previous_masks", record->previous_masks, "hold", hold));
    return (struct plan_item){
        .phase = PHASE_SCOPE_RECORDS,
        .entry = {.at = position_in(SCOPE_RECORDS, name), .hash = RECORD_HASH, .row = buffer_bytes(text)},
        .action = ACTION_PUT,
        .replaces = record->is_stored,
        .old_checksum = record->stored_checksum,
        .event = {.hash = RECORD_HASH, .after = buffer_bytes(text)}};
}

json_t *scope_record_masks(const struct scope_record *record, const struct scopes_meta *scopes, uint64_t seq)
{
    return record->seq == seq || scopes_meta_was_abandoned(scopes, record->seq) ? record->previous_masks
                                                                                : record->masks;
}

void scope_record_free(struct scope_record *record)
{
    free(record->applied.id);
    free(record->held.id);
    json_decref(record->masks);
    json_decref(record->previous_masks);
    *record = (struct scope_record){0};
}

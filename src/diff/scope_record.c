#include "diff/scope_record.h"

#include <stdlib.h>

#include "base/memory.h"

/* An entry with no hash would mean a removal. */
#define RECORD_HASH BYTES("\0\0")

uint64_t scope_id(struct bytes name)
{
    char digest[DIGEST_MAX_BYTES];
    digest_run(DIGEST_SHA256, name, digest);
    return MIN_OF(MAX_OF(bytes_get_be64(digest), SCOPE_NONE + 1), SCOPE_RECORDS - 1);
}

bool scope_record_from_entry(const struct entry *entry, struct scope_record *out, struct error *err)
{
    json_t *json;
    *out = (struct scope_record){0};
    if (!json_doc_parse(entry->row, ERROR_DAMAGED, &json, err))
        return error_wrap(err, "the record of scope %.*s", BYTES_ARGS(entry->at.key));
    *out = (struct scope_record){
        .state = {(uint64_t)json_doc_get_int64(json, "keys"), json_doc_get_hex64(json, "checksum")},
        .seq = (uint64_t)json_doc_get_int64(json, "seq"),
        .snapshot = memory_string(json_doc_get_string(json, "snapshot")),
        .time = snapshot_time_from_json(json_object_get(json, "time")),
        .hold = json_incref(json_object_get(json, "hold")),
        .is_stored = true,
        .stored_checksum = entry_checksum(entry),
    };
    json_decref(json);
    return true;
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

struct plan_item scope_record_item(struct bytes name, const struct scope_record *record, struct buffer *text)
{
    text->size = 0;
    json_doc_write(text, json_pack("{s:I,s:o,s:I,s:o,s:o,s:O*}", "keys", (json_int_t)record->state.count,
                                   "checksum", json_doc_hex64(record->state.checksum), "seq",
                                   (json_int_t)record->seq, "snapshot", json_doc_string(record->snapshot),
                                   "time", snapshot_time_to_json(record->time), "hold", record->hold));
    return (struct plan_item){
        .phase = PHASE_UPSERTS,
        .entry = {.at = position_in(SCOPE_RECORDS, name), .hash = RECORD_HASH, .row = buffer_bytes(text)},
        .action = ACTION_PUT,
        .replaces = record->is_stored,
        .old_checksum = record->stored_checksum,
        .event = {.hash = RECORD_HASH, .after = buffer_bytes(text)}};
}

void scope_record_free(struct scope_record *record)
{
    free(record->snapshot);
    json_decref(record->hold);
    *record = (struct scope_record){0};
}

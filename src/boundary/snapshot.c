#include "boundary/snapshot.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/memory.h"
#include "boundary/marks.h"

/* Every event and checkpoint repeats the id. */
enum { ID_LIMIT_BYTES = 512, PART_LIMIT_BYTES = 4096 };

uint64_t snapshot_name(struct bytes id, struct bytes attempt)
{
    uint64_t name = digest_quick(id, digest_quick(attempt, 0));
    return name == SNAPSHOT_UNNAMED ? 1 : name;
}

struct snapshot *snapshot_new(struct partition_range range, uint64_t name, struct bytes id)
{
    struct snapshot *snapshot = memory_new(1, sizeof *snapshot + range.count * sizeof(struct partition_span));
    struct buffer text = {0};

    text_add_printable(&text, text_clip(id, ID_LIMIT_BYTES));
    snapshot->id = memory_string(buffer_string(&text));
    buffer_free(&text);
    snapshot->name = name;
    snapshot->first_ms = INT64_MAX;
    snapshot->declared = -1;
    snapshot->range = range;
    for (size_t i = 0; i < range.count; i++)
        snapshot->spans[i].declared = -1;
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    free(snapshot->id);
    free(snapshot->covers);
    free(snapshot->since);
    free(snapshot);
}

bool snapshot_has(const struct snapshot *snapshot, uint64_t name, const struct origin *origin)
{
    const struct partition_span *span = &snapshot->spans[origin->partition - snapshot->range.first];
    return snapshot->name == name && origin->offset >= span->first && origin->offset < span->end;
}

static void note_header(struct snapshot *snapshot, struct bytes value, char **kept)
{
    if (!value.data)
        return;
    if (value.size > PART_LIMIT_BYTES || memchr(value.data, 0, value.size))
        snapshot->defect = "its header " MARK_COVERS " or " MARK_SINCE " is not text of at most 4 KiB";
    else if (!*kept)
        *kept = memory_copy(value.data, value.size);
    else if (!bytes_equal(value, bytes_of(*kept)))
        snapshot->defect = "its records differ in " MARK_COVERS " or " MARK_SINCE;
}

void snapshot_note_part(struct snapshot *snapshot, struct bytes covers, struct bytes since)
{
    note_header(snapshot, covers, &snapshot->covers);
    note_header(snapshot, since, &snapshot->since);
}

void snapshot_absorb(struct snapshot *into, const struct snapshot *from)
{
    snapshot_note_part(into, from->covers ? bytes_of(from->covers) : (struct bytes){0},
                       from->since ? bytes_of(from->since) : (struct bytes){0});
    into->first_ms = MIN_OF(into->first_ms, from->first_ms);
    into->last_ms = MAX_OF(into->last_ms, from->last_ms);
    into->rows += from->rows;
    into->first_pass = MIN_OF(into->first_pass, from->first_pass);
    into->defect = into->defect ? into->defect : from->defect;
    into->active = true;
    for (size_t i = 0; i < into->range.count; i++) {
        struct partition_span *span = &into->spans[i];
        const struct partition_span *other = &from->spans[i];
        if (!other->end)
            continue;
        span->first = span->end ? MIN_OF(span->first, other->first) : other->first;
        span->end = MAX_OF(span->end, other->end);
        span->rows += other->rows;
    }
}

bool snapshot_precedes(const struct snapshot *a, const struct snapshot *b)
{
    for (size_t i = 0; i < a->range.count; i++)
        if (a->spans[i].end && b->spans[i].end)
            return a->spans[i].first < b->spans[i].first;
    return false;
}

json_t *snapshot_to_json(const struct snapshot *snapshot)
{
    json_t *ranges = json_array();
    for (size_t i = 0; i < snapshot->range.count; i++) {
        const struct partition_span *span = &snapshot->spans[i];
        if (span->end)
            json_array_append_new(ranges, json_pack("[iII]", snapshot->range.first + (int)i,
                                                    (json_int_t)span->first, (json_int_t)span->end));
    }
    return json_pack("{so so sI so sI so ss* ss*}", "id", json_doc_string(snapshot->id), "name",
                     json_doc_hex64(snapshot->name), "first_ms", (json_int_t)snapshot->first_ms, "time",
                     snapshot_time_to_json(snapshot->time), "rows", (json_int_t)snapshot->rows, "ranges",
                     ranges, "covers", snapshot->covers, "since", snapshot->since);
}

struct snapshot *snapshot_from_json(const json_t *json, struct partition_range range)
{
    struct snapshot *snapshot = snapshot_new(range, json_doc_get_hex64(json, "name"), BYTES(""));
    const json_t *ranges = json_object_get(json, "ranges");
    const char *id = json_doc_get_string(json, "id");

    free(snapshot->id);
    snapshot->id = memory_string(id ? id : "");
    snapshot->first_ms = json_doc_get_int64(json, "first_ms");
    snapshot->time = snapshot_time_from_json(json_object_get(json, "time"));
    snapshot->covers = memory_string(json_doc_get_string(json, "covers"));
    snapshot->since = memory_string(json_doc_get_string(json, "since"));
    snapshot->rows = (uint64_t)json_doc_get_int64(json, "rows");
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        const json_t *item = json_array_get(ranges, i);
        uint64_t index = (uint64_t)json_integer_value(json_array_get(item, 0)) - (uint64_t)range.first;
        if (index >= range.count)
            continue;
        snapshot->spans[index].first = json_integer_value(json_array_get(item, 1));
        snapshot->spans[index].end = json_integer_value(json_array_get(item, 2));
    }
    return snapshot;
}

#include "boundary/snapshot.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/memory.h"

/* Every event and checkpoint repeats the id. */
enum { ID_LIMIT_BYTES = 512 };

uint64_t snapshot_name(struct bytes id, struct bytes attempt)
{
    uint64_t name = digest_quick(id, digest_quick(attempt, 0));
    return name == SNAPSHOT_UNNAMED ? 1 : name;
}

struct snapshot *snapshot_new(struct lanes lanes, uint64_t name, struct bytes id)
{
    struct snapshot *snapshot = memory_new(1, sizeof *snapshot + lanes.count * sizeof(struct part));
    struct buffer text = {0};

    text_add_printable(&text, text_clip(id, ID_LIMIT_BYTES));
    snapshot->id = memory_string(buffer_string(&text));
    buffer_free(&text);
    snapshot->name = name;
    snapshot->first_ms = INT64_MAX;
    snapshot->declared = -1;
    snapshot->lanes = lanes;
    for (size_t i = 0; i < lanes.count; i++)
        snapshot->parts[i].declared = -1;
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (snapshot)
        free(snapshot->id);
    free(snapshot);
}

bool snapshot_has(const struct snapshot *snapshot, uint64_t name, const struct origin *origin)
{
    const struct part *part = &snapshot->parts[origin->partition - snapshot->lanes.first];
    return snapshot->name == name && origin->offset >= part->first && origin->offset < part->end;
}

void snapshot_absorb(struct snapshot *into, const struct snapshot *from)
{
    into->first_ms = MIN_OF(into->first_ms, from->first_ms);
    into->last_ms = MAX_OF(into->last_ms, from->last_ms);
    into->rows += from->rows;
    into->born_round = MIN_OF(into->born_round, from->born_round);
    into->flaw = into->flaw ? into->flaw : from->flaw;
    into->stirred = true;
    for (size_t i = 0; i < into->lanes.count; i++) {
        struct part *part = &into->parts[i];
        const struct part *other = &from->parts[i];
        if (!other->end)
            continue;
        part->first = part->end ? MIN_OF(part->first, other->first) : other->first;
        part->end = MAX_OF(part->end, other->end);
        part->rows += other->rows;
    }
}

bool snapshot_precedes(const struct snapshot *a, const struct snapshot *b)
{
    for (size_t i = 0; i < a->lanes.count; i++)
        if (a->parts[i].end && b->parts[i].end)
            return a->parts[i].first < b->parts[i].first;
    return false;
}

json_t *snapshot_to_json(const struct snapshot *snapshot)
{
    json_t *ranges = json_array();
    for (size_t i = 0; i < snapshot->lanes.count; i++) {
        const struct part *part = &snapshot->parts[i];
        if (part->end)
            json_array_append_new(ranges, json_pack("[iII]", snapshot->lanes.first + (int)i,
                                                    (json_int_t)part->first, (json_int_t)part->end));
    }
    return json_pack("{so so sI so sI so}", "id", json_doc_string(snapshot->id), "name",
                     json_doc_hex64(snapshot->name), "first_ms", (json_int_t)snapshot->first_ms, "time",
                     snapshot_time_to_json(snapshot->time), "rows", (json_int_t)snapshot->rows, "ranges",
                     ranges);
}

struct snapshot *snapshot_from_json(const json_t *json, struct lanes lanes)
{
    struct snapshot *snapshot = snapshot_new(lanes, json_doc_get_hex64(json, "name"), BYTES(""));
    const json_t *ranges = json_object_get(json, "ranges");
    const char *id = json_doc_get_string(json, "id");

    free(snapshot->id);
    snapshot->id = memory_string(id ? id : "");
    snapshot->first_ms = json_doc_get_int64(json, "first_ms");
    snapshot->time = snapshot_time_from_json(json_object_get(json, "time"));
    snapshot->rows = (uint64_t)json_doc_get_int64(json, "rows");
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        const json_t *range = json_array_get(ranges, i);
        uint64_t lane = (uint64_t)json_integer_value(json_array_get(range, 0)) - (uint64_t)lanes.first;
        if (lane >= lanes.count)
            continue;
        snapshot->parts[lane].first = json_integer_value(json_array_get(range, 1));
        snapshot->parts[lane].end = json_integer_value(json_array_get(range, 2));
    }
    return snapshot;
}

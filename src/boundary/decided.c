/* What outlasts a restart: where to read from, and which records and names are decided. */
#include "boundary/internal.h"

#include "base/memory.h"

/* How many names are known for repeats, beyond those whose records a restart would meet. */
enum { KEPT_NAMES = 100 };

static bool holds_name(const struct snapshot *snapshot)
{
    return snapshot->name != SNAPSHOT_UNNAMED && !snapshot->repeat;
}

bool decided_has_record(const struct boundary *boundary, const struct observation *observation)
{
    for (size_t i = boundary->decided.count; i-- > 0;)
        if (snapshot_has(boundary->decided.items[i], observation->name, &observation->origin))
            return true;
    return false;
}

bool decided_has_name(const struct boundary *boundary, uint64_t name)
{
    for (size_t i = 0; i < boundary->decided.count; i++)
        if (boundary->decided.items[i]->name == name && holds_name(boundary->decided.items[i]))
            return true;
    return false;
}

static void add_decided(struct boundary *boundary, struct snapshot *snapshot)
{
    for (size_t i = 0; i < boundary->range.count; i++) {
        struct partition_state *state = &boundary->partitions[i];
        state->decided_end = MAX_OF(state->decided_end, snapshot->spans[i].end);
        if (state->recent == snapshot) {
            state->recent = NULL;
            state->high_ms = 0;
        }
    }
    snapshots_add(&boundary->decided, snapshot);
}

void boundary_mark_decided(struct boundary *boundary, struct snapshot *snapshot)
{
    pending_remove(boundary, snapshot);
    if (boundary->newest_complete == snapshot)
        boundary->newest_complete = NULL;
    boundary_drop_buffer(boundary, snapshot);
    add_decided(boundary, snapshot);
}

int64_t boundary_restart(const struct boundary *boundary, int32_t partition)
{
    size_t index = (size_t)(partition - boundary->range.first);
    const struct partition_state *state = &boundary->partitions[index];
    int64_t first = pending_first_offset(boundary, index);
    return MIN_OF(first, state->lost_from >= 0 ? state->lost_from : state->position);
}

static bool has_ranges(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->range.count; i++)
        if (snapshot->spans[i].end)
            return true;
    return false;
}

static void forget_old(struct snapshots *decided)
{
    size_t names = 0, kept = 0;
    for (size_t i = 0; i < decided->count; i++)
        names += holds_name(decided->items[i]);
    for (size_t i = 0; i < decided->count; i++) {
        struct snapshot *snapshot = decided->items[i];
        if ((holds_name(snapshot) && names-- <= KEPT_NAMES) || has_ranges(snapshot))
            decided->items[kept++] = snapshot;
        else
            snapshot_free(snapshot);
    }
    decided->count = kept;
}

json_t *boundary_save(struct boundary *boundary)
{
    json_t *restart = json_array(), *names = json_array(), *ahead = json_array();

    for (size_t index = 0; index < boundary->range.count; index++) {
        int64_t offset = boundary_restart(boundary, boundary->range.first + (int32_t)index);
        json_array_append_new(restart, json_integer(offset));
        for (size_t i = 0; i < boundary->decided.count; i++)
            if (boundary->decided.items[i]->spans[index].end <= offset)
                boundary->decided.items[i]->spans[index].end = 0;
    }
    forget_old(&boundary->decided);
    for (size_t i = 0; i < boundary->decided.count; i++) {
        const struct snapshot *snapshot = boundary->decided.items[i];
        if (!has_ranges(snapshot)) {
            json_array_append_new(names, json_doc_hex64(snapshot->name));
            continue;
        }
        json_t *json = snapshot_to_json(snapshot);
        json_object_set_new(json, "repeat", json_boolean(snapshot->repeat));
        json_array_append_new(ahead, json);
    }
    return json_pack("{so so so sI}", "restart", restart, "decided", names, "decided_ahead", ahead,
                     "newest_ms", (json_int_t)boundary->newest_ms);
}

void boundary_load(struct boundary *boundary, const json_t *saved)
{
    const json_t *restart = json_object_get(saved, "restart"), *names = json_object_get(saved, "decided");
    const json_t *ahead = json_object_get(saved, "decided_ahead");

    boundary->newest_ms = json_doc_get_int64(saved, "newest_ms");
    for (size_t i = 0; i < json_array_size(restart) && i < boundary->range.count; i++)
        boundary->partitions[i].position = json_integer_value(json_array_get(restart, i));
    for (size_t i = 0; i < json_array_size(names); i++) {
        json_t *json = json_pack("{sO}", "name", json_array_get(names, i));
        add_decided(boundary, snapshot_from_json(json, boundary->range));
        json_decref(json);
    }
    for (size_t i = 0; i < json_array_size(ahead); i++) {
        const json_t *json = json_array_get(ahead, i);
        struct snapshot *snapshot = snapshot_from_json(json, boundary->range);
        snapshot->repeat = json_is_true(json_object_get(json, "repeat"));
        add_decided(boundary, snapshot);
    }
}

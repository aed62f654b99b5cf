#include "stream/end_offsets.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

void end_offsets_free(struct end_offsets *ends)
{
    for (size_t i = 0; i < ends->count; i++)
        free(ends->items[i].topic);
    free(ends->items);
    *ends = (struct end_offsets){0};
}

void end_offsets_copy(struct end_offsets *to, const struct end_offsets *from)
{
    if (!from->count)
        return;
    *to = (struct end_offsets){memory_new(from->count, sizeof *to->items), from->count};
    for (size_t i = 0; i < from->count; i++) {
        to->items[i] = from->items[i];
        to->items[i].topic = memory_string(from->items[i].topic);
    }
}

int64_t *end_offsets_at(struct end_offsets *ends, const char *topic, int32_t partition)
{
    for (size_t i = 0; i < ends->count; i++)
        if (ends->items[i].partition == partition && strcmp(ends->items[i].topic, topic) == 0)
            return &ends->items[i].end;
    ends->items = memory_resize(ends->items, ends->count + 1, sizeof *ends->items);
    ends->items[ends->count] = (struct end_offset){memory_string(topic), partition, 0};
    return &ends->items[ends->count++].end;
}

void end_offsets_remove_topic(struct end_offsets *ends, const char *topic)
{
    size_t kept = 0;
    for (size_t i = 0; i < ends->count; i++) {
        if (strcmp(ends->items[i].topic, topic) == 0)
            free(ends->items[i].topic);
        else
            ends->items[kept++] = ends->items[i];
    }
    ends->count = kept;
}

json_t *end_offsets_to_json(const struct end_offsets *ends)
{
    json_t *json = json_object();
    for (size_t i = 0; i < ends->count; i++) {
        const struct end_offset *item = &ends->items[i];
        char partition[16];
        (void)snprintf(partition, sizeof partition, "%" PRId32, item->partition);
        if (!json_object_get(json, item->topic))
            json_object_set_new(json, item->topic, json_object());
        json_object_set_new(json_object_get(json, item->topic), partition, json_integer(item->end));
    }
    return json;
}

void end_offsets_from_json(struct required *required, json_t *json, struct end_offsets *out)
{
    for (void *topic = json_object_iter(json); topic; topic = json_object_iter_next(json, topic)) {
        json_t *ends = json_object_iter_value(topic);
        for (void *at = json_object_iter(ends); at; at = json_object_iter_next(ends, at)) {
            const json_t *end = json_object_iter_value(at);
            int64_t partition;
            if (json_is_integer(end) && text_to_int64(bytes_of(json_object_iter_key(at)), &partition))
                *end_offsets_at(out, json_object_iter_key(topic), (int32_t)partition) =
                    json_integer_value(end);
            else
                required_note(required, "end_offsets");
        }
    }
}

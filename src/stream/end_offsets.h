/* Where a stream's events end, in each partition of its change topics. */
#pragma once

#include "json/required.h"

/* Owns what it points to. A zeroed struct is empty. */
struct end_offsets {
    struct end_offset {
        char *topic;
        int32_t partition;
        int64_t end; /* the offset after the last event */
    } * items;
    size_t count;
};

void end_offsets_free(struct end_offsets *ends);
void end_offsets_copy(struct end_offsets *to, const struct end_offsets *from); /* *to is empty */

/* A partition's end, which is added as 0 if it is new. Valid until the next change. */
int64_t *end_offsets_at(struct end_offsets *ends, const char *topic, int32_t partition);
void end_offsets_remove_topic(struct end_offsets *ends, const char *topic);

/* {"TOPIC":{"PARTITION":END}} */
json_t *end_offsets_to_json(const struct end_offsets *ends);
void end_offsets_from_json(struct required *required, json_t *json, struct end_offsets *out);

/* The Avro schemas of a writer's events and record keys, once typed_lay_out() has run. */
#pragma once

#include "event/formats/format.h"

/* The fields of an event, in order. */
enum event_field {
    FIELD_OP,
    FIELD_STREAM,
    FIELD_KEY,
    FIELD_BEFORE,
    FIELD_AFTER,
    FIELD_DIFF,
    FIELD_HASH,
    FIELD_HOP_HASH,
    FIELD_SNAPSHOT,
    FIELD_SEQ,
    FIELD_TS_MS,
    FIELD_UNFIT,
};

void avro_event_schema(const struct writer *writer, struct buffer *out);
void avro_key_schema(const struct writer *writer, struct buffer *out);

/* The schema of one value, without null. The caller owns it. */
json_t *avro_type_schema(struct type type);

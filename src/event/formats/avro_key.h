/* Record keys for --key-format avro, beside values of any format. */
#pragma once

#include "event/formats/avro_encoder.h"
#include "event/formats/format.h"

/* Fills the writer's `avro_key`. */
bool avro_key_open(struct writer *writer, struct error *err);
bool avro_key_write(struct renderer *renderer, const struct event *event, struct buffer *out,
                    struct error *err);

/* What a registry's clients expect before a key or value: a zero and the schema's id. */
void avro_add_framing(struct buffer *out, int32_t schema_id);

/* The key or value of one Kafka record, in any format: JSON, Connect JSON, bare Avro, or Avro, Protobuf or
 * JSON with a registry's schema id, in front or in a header. */
#pragma once

#include "codec/avro/schema.h"
#include "codec/input.h"
#include "codec/registry/client.h"

/* For one thread at a time. */
struct framed;

struct framed_options {
    enum input_format format;
    struct registry *registry; /* or NULL */
    const struct schema *bare; /* from --input-schema, or NULL */
    enum record_side side;
};

/* Copies the options; what they point to outlives it. */
struct framed *framed_new(const struct framed_options *options);
void framed_free(struct framed *framed); /* accepts NULL */

/* A record that is at fault is ERROR_INPUT, an id with no registry to ask is ERROR_USAGE, and the
 * registry's own errors pass through. `schema_id` is the header __value_schema_id or __key_schema_id,
 * or empty. */

/* Takes the framing off *data, and gives its Avro or Protobuf schema, which lives as long as the registry,
 * or NULL if it should be JSON. */
bool framed_unwrap(struct framed *framed, struct bytes *data, struct bytes schema_id,
                   const struct schema **schema, struct error *err);

/* BUFFER_SLACK_BYTES after `data` must be readable. *out and *schema, which is NULL for plain JSON,
 * last until the next call; *out also borrows from `data`. */
bool framed_decode(struct framed *framed, struct bytes data, struct bytes schema_id, struct value *out,
                   const struct schema **schema, struct error *err);

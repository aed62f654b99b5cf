/* Kafka Connect's JSON envelope, {"schema":...,"payload":...}, with Connect's and Debezium's
 * logical types. Its schema is compiled as an Avro one, so both give the same values. */
#pragma once

#include "codec/avro/schema.h"

/* For one thread at a time. It remembers the schemas that it met last. */
struct connect;

struct connect *connect_new(void);
void connect_free(struct connect *connect); /* accepts NULL */

enum connect_result {
    CONNECT_READ,
    CONNECT_BAD,   /* *err has the cause */
    CONNECT_PLAIN, /* *text is JSON with no schema, or no JSON at all */
};

/* A cheap test that is false for nearly every document that is not an envelope. */
bool connect_may_be_envelope(struct bytes text);

/* Each takes one document, followed by BUFFER_SLACK_BYTES. What it gives lasts until the next call.
 * If the envelope's schema is null, the result is CONNECT_PLAIN, and *text becomes its payload. */
enum connect_result connect_read_row(struct connect *connect, struct bytes *text, struct row *row,
                                     struct error *err);
enum connect_result connect_read_value(struct connect *connect, struct bytes *text, struct value *out,
                                       const struct schema **schema, struct error *err);

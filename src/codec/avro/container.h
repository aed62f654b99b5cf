/* The datums of an Avro container file, or of a file that is bare datums end to end.
 *
 * Any cut, wrong count, wrong sync marker or bad checksum is an ERROR_INPUT that names the stream
 * and the place. The format has no trailer, so a cut exactly between two blocks cannot be seen.
 * For one thread at a time. */
#pragma once

#include "codec/avro/schema.h"
#include "io/byte_stream.h"

#define CONTAINER_MAGIC "Obj\x01"

static inline bool container_starts(struct bytes data)
{
    return data.size >= 4 && memcmp(data.data, CONTAINER_MAGIC, 4) == 0;
}

struct container;

/* Reads the header. A stream that has none is read with `bare`, unless that is NULL.
 * Both outlive the container. */
bool container_open(struct byte_stream *stream, const struct schema *bare, struct container **out,
                    struct error *err);
void container_close(struct container *container); /* accepts NULL */

/* These live as long as the container. The text is empty for a bare file. */
const struct schema *container_schema(const struct container *container);
struct bytes container_schema_text(const struct container *container);

/* *datum has NULL data at the end, after which the stream is not touched again. It is followed
 * by BUFFER_SLACK_BYTES, and lasts until the next call. */
bool container_next(struct container *container, struct bytes *datum, struct error *err);

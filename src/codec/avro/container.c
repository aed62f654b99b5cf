#include "codec/avro/container.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/stop.h"
#include "codec/avro/block.h"
#include "codec/avro/datum.h"
#include "codec/avro/zigzag.h"

enum { SYNC_BYTES = 16, BARE_READ_BYTES = 64 * 1024 };

struct container {
    struct byte_stream *stream; /* NULL after the end */
    const struct schema *schema;
    struct schema *own_schema; /* NULL for a bare file */
    struct buffer schema_text;
    char sync[SYNC_BYTES];
    struct block_reader *block_reader;

    struct buffer stored; /* the last thing read from the stream */
    struct bytes rest;    /* datums still to give */
    int64_t rows_left;    /* in the block */
    uint64_t blocks, rows;
};

/* Puts the stream and the place in front. Errors of the stream itself have their place already. */
static bool fail(const struct container *container, struct error *err)
{
    const char *name = container->stream->name;
    if (!container->schema)
        return error_wrap(err, "%s Avro header", name);
    if (container->own_schema)
        return error_wrap(err, "%s block %" PRIu64, name, container->blocks);
    if (!err->hint[0])
        error_put_hint(err, "check that the file is whole, and that --input-schema is its writer's schema");
    return error_wrap(err, "%s row %" PRIu64, name, container->rows + 1);
}

static bool refuse(const struct container *container, const char *cause, struct error *err)
{
    error_put(err, ERROR_INPUT, "%s", cause);
    error_put_hint(err, "copy or export the file again");
    return fail(container, err);
}

static bool read_count(struct container *container, int64_t *number, struct error *err)
{
    struct bytes ahead;
    if (!byte_stream_peek(container->stream, VARINT_MAX_BYTES, &ahead, err))
        return false;
    struct bytes rest = ahead;
    if (!zigzag_take(&rest, number))
        return refuse(container,
                      ahead.size < VARINT_MAX_BYTES ? "the file is cut short" : "a count is damaged", err);
    byte_stream_skip(container->stream, ahead.size - rest.size);
    return true;
}

static bool read_exactly(struct container *container, size_t size, struct buffer *out, struct error *err)
{
    out->size = 0;
    buffer_reserve(out, 0);
    return byte_stream_read(container->stream, size, out, err) &&
           (out->size == size || refuse(container, "the file is cut short", err));
}

static bool read_header_text(struct container *container, struct buffer *out, struct error *err)
{
    int64_t size = 0;
    if (!read_count(container, &size, err))
        return false;
    if (size < 0 || size > LIMIT_ROW_BYTES)
        return refuse(container, "an entry is damaged, or past the limit of 16 MiB", err);
    return read_exactly(container, (size_t)size, out, err);
}

static bool read_header_entry(struct container *container, struct buffer *codec, struct error *err)
{
    if (!stop_check(err) || !read_header_text(container, &container->stored, err))
        return false;
    struct bytes name = buffer_bytes(&container->stored);
    struct buffer *value = bytes_equal(name, BYTES("avro.schema"))  ? &container->schema_text
                           : bytes_equal(name, BYTES("avro.codec")) ? codec
                                                                    : &container->stored;
    return read_header_text(container, value, err);
}

static bool read_header_entries(struct container *container, struct buffer *codec, struct error *err)
{
    for (;;) {
        int64_t count = 0, block_bytes;
        if (!read_count(container, &count, err) || (count < 0 && !read_count(container, &block_bytes, err)))
            return false;
        if (!count)
            return true;
        for (; count; count += count < 0 ? 1 : -1)
            if (!read_header_entry(container, codec, err))
                return false;
    }
}

static bool choose_codec(struct container *container, struct bytes name, struct error *err)
{
    int codec = name.size ? text_find(block_codec_names, name) : BLOCK_NULL;
    if (codec < 0) {
        error_put(err, ERROR_INPUT, "the codec \"%.*s\" is not supported", BYTES_ARGS(text_clip(name, 40)));
        error_put_hint(err, "write the file with null, deflate, snappy, zstandard, bzip2 or xz");
        return fail(container, err);
    }
    container->block_reader = block_reader_new((enum block_codec)codec);
    return true;
}

static bool read_header(struct container *container, struct error *err)
{
    struct buffer codec = {0};
    bool ok = read_header_entries(container, &codec, err) &&
              read_exactly(container, SYNC_BYTES, &container->stored, err) &&
              choose_codec(container, buffer_bytes(&codec), err);
    buffer_free(&codec);
    if (!ok)
        return false;
    memcpy(container->sync, container->stored.data, SYNC_BYTES);
    if (!container->schema_text.size)
        return refuse(container, "it has no schema", err);
    if (!schema_compile(buffer_bytes(&container->schema_text), NULL, &container->own_schema, err))
        return fail(container, err);
    container->schema = container->own_schema;
    return true;
}

bool container_open(struct byte_stream *stream, const struct schema *bare, struct container **out,
                    struct error *err)
{
    struct bytes magic;
    if (!byte_stream_peek(stream, strlen(CONTAINER_MAGIC), &magic, err))
        return false;
    bool has_header = container_starts(magic);
    if (!has_header && !bare) {
        error_put(err, ERROR_INPUT, "%s does not start with a whole Avro header", stream->name);
        return error_hint(err, "if it holds bare Avro records, pass --input-schema FILE");
    }
    struct container *container = memory_new(1, sizeof *container);
    container->stream = stream;
    if (has_header) {
        byte_stream_skip(stream, magic.size);
        if (!read_header(container, err)) {
            container_close(container);
            return false;
        }
    } else {
        container->schema = bare;
    }
    *out = container;
    return true;
}

/* A snapshot may have thousands of parts, whose schemas stay in use; their buffers need not. */
static void end(struct container *container)
{
    container->stream = NULL;
    buffer_free(&container->stored);
    block_reader_free(container->block_reader);
    container->block_reader = NULL;
}

void container_close(struct container *container)
{
    if (!container)
        return;
    end(container);
    schema_free(container->own_schema);
    buffer_free(&container->schema_text);
    free(container);
}

const struct schema *container_schema(const struct container *container)
{
    return container->schema;
}

struct bytes container_schema_text(const struct container *container)
{
    return buffer_bytes(&container->schema_text);
}

static bool read_block(struct container *container, struct error *err)
{
    int64_t size = 0;
    container->blocks++;
    if (!stop_check(err) || !read_count(container, &container->rows_left, err) ||
        !read_count(container, &size, err))
        return false;
    if (container->rows_left < 0 || size < 0)
        return refuse(container, "a count is damaged", err);
    if (size > BLOCK_LIMIT_BYTES)
        return block_too_large(err) || fail(container, err);
    if (!read_exactly(container, (size_t)size + SYNC_BYTES, &container->stored, err))
        return false;
    struct bytes stored = {container->stored.data, (size_t)size};
    if (memcmp(stored.data + size, container->sync, SYNC_BYTES) != 0)
        return refuse(container, "its sync marker is wrong", err);
    return block_decompress(container->block_reader, stored, &container->rest, err) || fail(container, err);
}

/* Rows of no size would let a few bytes claim any number of them. */
static bool take(struct container *container, size_t size, struct bytes *datum, struct error *err)
{
    if (!size) {
        error_put(err, ERROR_INPUT, "the schema has no column that can hold a value");
        return fail(container, err);
    }
    container->rows++;
    return bytes_take(&container->rest, size, datum);
}

static bool next_in_block(struct container *container, struct bytes *datum, struct error *err)
{
    while (!container->rows_left) {
        struct bytes ahead;
        if (container->rest.size)
            return refuse(container, "it holds more than the rows that it claims", err);
        if (!byte_stream_peek(container->stream, 1, &ahead, err))
            return false;
        if (!ahead.size) {
            end(container);
            return true;
        }
        if (!read_block(container, err))
            return false;
    }
    size_t size;
    enum datum_extent extent = datum_measure(container->schema, container->rest, &size, err);
    if (extent == DATUM_CUT)
        return refuse(container, "it holds less than the rows that it claims", err);
    if (extent == DATUM_BAD)
        return fail(container, err);
    container->rows_left--;
    return take(container, size, datum, err);
}

static bool next_bare(struct container *container, struct bytes *datum, struct error *err)
{
    for (;;) {
        size_t size, held = container->rest.size;
        enum datum_extent extent =
            held ? datum_measure(container->schema, container->rest, &size, err) : DATUM_CUT;
        if (extent != DATUM_CUT)
            return extent == DATUM_WHOLE ? take(container, size, datum, err) : fail(container, err);

        if (held)
            memmove(container->stored.data, container->rest.data, held);
        container->stored.size = held;
        if (!byte_stream_read(container->stream, MAX_OF(held, (size_t)BARE_READ_BYTES), &container->stored,
                              err))
            return false;
        container->rest = buffer_bytes(&container->stored);
        if (container->rest.size > held)
            continue;
        if (held) {
            error_put(err, ERROR_INPUT, "the file is cut short");
            return fail(container, err);
        }
        end(container);
        return true;
    }
}

bool container_next(struct container *container, struct bytes *datum, struct error *err)
{
    *datum = (struct bytes){0};
    if (!container->stream)
        return true;
    return container->own_schema ? next_in_block(container, datum, err) : next_bare(container, datum, err);
}

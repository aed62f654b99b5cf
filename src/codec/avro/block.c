#include "codec/avro/block.h"

#define ZLIB_CONST
#include <snappy-c.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/memory.h"
#include "io/byte_stream.h"

const char *const block_codec_names[] = {"null", "deflate", "snappy", "zstandard", "bzip2", "xz", NULL};

struct block_reader {
    enum block_codec codec;
    z_stream zlib; /* started with the first block, as is zstd */
    ZSTD_DCtx *zstd;
    struct buffer plain;
};

struct block_reader *block_reader_new(enum block_codec codec)
{
    struct block_reader *reader = memory_new(1, sizeof *reader);
    reader->codec = codec;
    return reader;
}

void block_reader_free(struct block_reader *reader)
{
    if (!reader)
        return;
    if (reader->zlib.state)
        inflateEnd(&reader->zlib);
    ZSTD_freeDCtx(reader->zstd);
    buffer_free(&reader->plain);
    free(reader);
}

bool block_too_large(struct error *err)
{
    error_put(err, ERROR_INPUT, "the block is past the limit of 64 MiB");
    return error_hint(err, "write the file with smaller blocks, which writers call the sync interval");
}

static bool damaged(const struct block_reader *reader, struct error *err)
{
    return error_set(err, ERROR_INPUT, "its %s data is damaged", block_codec_names[reader->codec]);
}

/* Never more than one byte past the limit, which is enough to notice it. */
static size_t make_room(struct buffer *plain)
{
    buffer_reserve(plain, 64 * KIB);
    return MIN_OF(plain->capacity, (size_t)BLOCK_LIMIT_BYTES + 1) - plain->size;
}

/* Bytes after the end of the stream are ignored: Python's writers leave part of a zlib trailer there. */
static bool read_deflate(struct block_reader *reader, struct bytes stored, struct error *err)
{
    z_stream *zlib = &reader->zlib;
    int status = zlib->state ? inflateReset(zlib) : inflateInit2(zlib, -MAX_WBITS);
    if (status != Z_OK)
        return error_set(err, ERROR_SYSTEM, "cannot start zlib: %s", zError(status));
    zlib->next_in = (const Bytef *)stored.data;
    zlib->avail_in = (uInt)stored.size;
    while (status == Z_OK && reader->plain.size <= BLOCK_LIMIT_BYTES) {
        zlib->avail_out = (uInt)make_room(&reader->plain);
        zlib->next_out = (Bytef *)reader->plain.data + reader->plain.size;
        status = inflate(zlib, Z_NO_FLUSH);
        reader->plain.size = zlib->total_out;
    }
    if (reader->plain.size > BLOCK_LIMIT_BYTES)
        return block_too_large(err);
    if (status == Z_MEM_ERROR)
        memory_exhausted();
    return status == Z_STREAM_END || damaged(reader, err);
}

static bool read_snappy(struct block_reader *reader, struct bytes stored, struct error *err)
{
    uint32_t checksum;
    size_t size;
    if (stored.size < sizeof checksum)
        return damaged(reader, err);
    stored.size -= sizeof checksum;
    memcpy(&checksum, stored.data + stored.size, sizeof checksum);
    if (snappy_uncompressed_length(stored.data, stored.size, &size) != SNAPPY_OK)
        return damaged(reader, err);
    if (size > BLOCK_LIMIT_BYTES)
        return block_too_large(err);
    if (snappy_uncompress(stored.data, stored.size, buffer_reserve(&reader->plain, size), &size) != SNAPPY_OK)
        return damaged(reader, err);
    reader->plain.size = size;
    return crc32_z(0, (const Bytef *)reader->plain.data, size) == be32toh(checksum) ||
           error_set(err, ERROR_INPUT, "its checksum is wrong");
}

static bool read_zstandard(struct block_reader *reader, struct bytes stored, struct error *err)
{
    if (!reader->zstd && !(reader->zstd = ZSTD_createDCtx()))
        return error_set(err, ERROR_SYSTEM, "cannot start zstd");
    ZSTD_inBuffer in = {stored.data, stored.size, 0};
    for (;;) {
        size_t room = make_room(&reader->plain);
        ZSTD_outBuffer out = {reader->plain.data + reader->plain.size, room, 0};
        size_t wanted = ZSTD_decompressStream(reader->zstd, &out, &in);
        if (ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation)
            memory_exhausted();
        if (ZSTD_isError(wanted))
            return damaged(reader, err);
        reader->plain.size += out.pos;
        if (reader->plain.size > BLOCK_LIMIT_BYTES)
            return block_too_large(err);
        if (in.pos == in.size && (!wanted || out.pos < out.size))
            return !wanted || damaged(reader, err);
    }
}

/* A bzip2 or xz block is a whole file of that kind. */
static bool read_stream(struct block_reader *reader, struct bytes stored, struct error *err)
{
    struct byte_stream *compressed = byte_stream_of_bytes("its data", stored), *stream = compressed;
    bool ok = byte_stream_decompress(&stream, err) && (stream != compressed || damaged(reader, err));
    while (ok && !stream->ended)
        ok = byte_stream_read(stream, make_room(&reader->plain), &reader->plain, err) &&
             (reader->plain.size <= BLOCK_LIMIT_BYTES || block_too_large(err));
    byte_stream_close(stream);
    return ok;
}

bool block_decompress(struct block_reader *reader, struct bytes stored, struct bytes *plain,
                      struct error *err)
{
    *plain = stored;
    if (reader->codec == BLOCK_NULL || !stored.size)
        return true;
    reader->plain.size = 0;
    bool ok = reader->codec == BLOCK_DEFLATE     ? read_deflate(reader, stored, err)
              : reader->codec == BLOCK_SNAPPY    ? read_snappy(reader, stored, err)
              : reader->codec == BLOCK_ZSTANDARD ? read_zstandard(reader, stored, err)
                                                 : read_stream(reader, stored, err);
    *plain = buffer_bytes(&reader->plain);
    return ok;
}

/* Streams that turn another stream's bytes into their own: gzip, zstd, bzip2, xz and iconv. */
#define ZLIB_CONST
#include <bzlib.h>
#include <errno.h>
#include <iconv.h>
#include <lzma.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/memory.h"
#include "base/text.h"
#include "io/byte_stream.h"

enum { INPUT_BYTES = 64 * 1024, ZSTD_WINDOW_LOG = 27 /* what `zstd --long` writes */ };

/* `xz -9` needs 65 MiB. */
enum { XZ_MEMORY_BYTES = 129 * 1024 * 1024 };

struct room {
    char *at;
    size_t size;
};

struct filter {
    struct byte_stream stream;
    struct byte_stream *inner;
    const char *unit; /* what the input must not end inside */
    bool inside;
    bool decompresses;

    /* Moves both forward as far as it can. */
    bool (*step)(struct filter *filter, struct bytes *input, struct room *room, struct error *err);
    union {
        z_stream gzip;
        ZSTD_DStream *zstd;
        bz_stream bzip2;
        lzma_stream xz;
        struct {
            iconv_t converter;
            char *encoding;
            struct buffer text; /* converted, and not yet given out from `given` on */
            size_t given;
        };
    };
};

static bool filter_fill(struct byte_stream *stream, char *to, size_t size, size_t *got, struct error *err)
{
    struct filter *self = (struct filter *)stream;
    struct room room = {to, size};
    while (room.size) {
        struct bytes input;
        if (!byte_stream_peek(self->inner, INPUT_BYTES, &input, err))
            return false;
        if (!input.size && !self->inside)
            break;
        struct bytes rest = input;
        size_t room_before = room.size;
        if (!self->step(self, &rest, &room, err))
            return error_wrap(err, "%s", stream->name);
        byte_stream_skip(self->inner, input.size - rest.size);
        if (rest.size == input.size && room.size == room_before) {
            error_put(err, ERROR_INPUT, "%s is cut short: it ends inside %s", stream->name, self->unit);
            return error_hint(err, "export or copy it again");
        }
    }
    *got = size - room.size;
    return !self->decompresses || byte_stream_count_unpacked(stream, *got, err);
}

static struct filter *wrap(struct byte_stream **stream, const char *unit, void (*close)(struct byte_stream *))
{
    struct filter *self = memory_new(1, sizeof *self);
    self->stream = byte_stream_derived(*stream);
    self->stream.fill = filter_fill;
    self->stream.close = close;
    self->inner = *stream;
    self->unit = unit;
    *stream = &self->stream;
    return self;
}

static void advance(struct room *room, size_t size)
{
    *room = (struct room){room->at + size, room->size - size};
}

static bool damaged(const char *format, const char *cause, struct error *err)
{
    error_put(err, ERROR_INPUT, "the %s data is damaged (%s)", format, cause);
    return error_hint(err, "export or copy it again");
}

/* Tapes and some archivers put zeros after a compressed stream. False if there are none to skip. */
static bool skip_padding(const struct filter *self, struct bytes *input)
{
    size_t size = input->size;
    while (!self->inside && input->size && input->data[0] == '\0')
        *input = bytes_from(*input, 1);
    return input->size < size;
}

static bool gzip_step(struct filter *self, struct bytes *input, struct room *room, struct error *err)
{
    if (skip_padding(self, input))
        return true;
    z_stream *gzip = &self->gzip;
    uInt offered = (uInt)MIN_OF(room->size, UINT_MAX);
    gzip->next_in = (const Bytef *)input->data;
    gzip->avail_in = (uInt)input->size;
    gzip->next_out = (Bytef *)room->at;
    gzip->avail_out = offered;
    int result = inflate(gzip, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR)
        memory_exhausted();
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
        return damaged("gzip", gzip->msg ? gzip->msg : zError(result), err);
    *input = bytes_from(*input, input->size - gzip->avail_in);
    advance(room, offered - gzip->avail_out);
    self->inside = result != Z_STREAM_END;
    if (!self->inside)
        inflateReset(gzip);
    return true;
}

static void gzip_close(struct byte_stream *stream)
{
    struct filter *self = (struct filter *)stream;
    inflateEnd(&self->gzip);
    byte_stream_close(self->inner);
}

static bool zstd_step(struct filter *self, struct bytes *input, struct room *room, struct error *err)
{
    ZSTD_inBuffer from = {input->data, input->size, 0};
    ZSTD_outBuffer to = {room->at, room->size, 0};
    size_t result = ZSTD_decompressStream(self->zstd, &to, &from);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge) {
        error_put(err, ERROR_INPUT, "its zstd window is over the limit of 128 MiB");
        return error_hint(err, "pipe it in from `zstd -dc --long=31`");
    }
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        memory_exhausted();
    if (ZSTD_isError(result))
        return damaged("zstd", ZSTD_getErrorName(result), err);
    *input = bytes_from(*input, from.pos);
    advance(room, to.pos);
    self->inside = result != 0;
    return true;
}

static void zstd_close(struct byte_stream *stream)
{
    struct filter *self = (struct filter *)stream;
    ZSTD_freeDStream(self->zstd);
    byte_stream_close(self->inner);
}

static bool is_zstd(struct bytes start)
{
    uint32_t magic = 0;
    if (start.size >= sizeof magic)
        memcpy(&magic, start.data, sizeof magic);
    magic = le32toh(magic);
    return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool bzip2_step(struct filter *self, struct bytes *input, struct room *room, struct error *err)
{
    if (skip_padding(self, input))
        return true;
    bz_stream *bzip2 = &self->bzip2;
    if (!self->inside && BZ2_bzDecompressInit(bzip2, 0, 0) != BZ_OK)
        memory_exhausted();
    unsigned offered = (unsigned)MIN_OF(room->size, UINT_MAX);
    bzip2->next_in = (char *)input->data;
    bzip2->avail_in = (unsigned)input->size;
    bzip2->next_out = room->at;
    bzip2->avail_out = offered;
    int result = BZ2_bzDecompress(bzip2);
    if (result == BZ_MEM_ERROR)
        memory_exhausted();
    if (result != BZ_OK && result != BZ_STREAM_END)
        return damaged("bzip2", result == BZ_DATA_ERROR_MAGIC ? "no header" : "a check failed", err);
    *input = bytes_from(*input, input->size - bzip2->avail_in);
    advance(room, offered - bzip2->avail_out);
    self->inside = result != BZ_STREAM_END;
    if (!self->inside)
        BZ2_bzDecompressEnd(bzip2);
    return true;
}

static void bzip2_close(struct byte_stream *stream)
{
    struct filter *self = (struct filter *)stream;
    BZ2_bzDecompressEnd(&self->bzip2);
    byte_stream_close(self->inner);
}

static bool xz_step(struct filter *self, struct bytes *input, struct room *room, struct error *err)
{
    if (skip_padding(self, input))
        return true;
    lzma_stream *xz = &self->xz;
    if (!self->inside && lzma_stream_decoder(xz, XZ_MEMORY_BYTES, 0) != LZMA_OK)
        memory_exhausted();
    xz->next_in = (const uint8_t *)input->data;
    xz->avail_in = input->size;
    xz->next_out = (uint8_t *)room->at;
    xz->avail_out = room->size;
    lzma_ret result = lzma_code(xz, LZMA_RUN);
    if (result == LZMA_MEM_ERROR)
        memory_exhausted();
    if (result == LZMA_MEMLIMIT_ERROR) {
        error_put(err, ERROR_INPUT, "its xz dictionary is over the limit of 128 MiB");
        return error_hint(err, "pipe it in from `xz -dc`");
    }
    if (result != LZMA_OK && result != LZMA_STREAM_END && result != LZMA_BUF_ERROR)
        return damaged("xz", result == LZMA_DATA_ERROR ? "a check failed" : "a header is not valid", err);
    *input = bytes_from(*input, input->size - xz->avail_in);
    advance(room, room->size - xz->avail_out);
    self->inside = result != LZMA_STREAM_END;
    return true;
}

static void xz_close(struct byte_stream *stream)
{
    struct filter *self = (struct filter *)stream;
    lzma_end(&self->xz);
    byte_stream_close(self->inner);
}

/* "BZh9" is text that a header could start with, so the mark of the first block or of the end counts too. */
static bool is_bzip2(struct bytes start)
{
    return start.size > 4 && text_starts_with(start, BYTES("BZh")) &&
           (text_starts_with(BYTES("1AY&SY"), bytes_from(start, 4)) || start.data[4] == '\x17');
}

bool byte_stream_decompress(struct byte_stream **stream, struct error *err)
{
    struct bytes start;
    if (!byte_stream_peek(*stream, sizeof "BZh91AY&SY" - 1, &start, err))
        return false;
    struct filter *self;
    if (text_starts_with(start, BYTES("\x1f\x8b"))) {
        self = wrap(stream, "a gzip stream", gzip_close);
        self->step = gzip_step;
        if (inflateInit2(&self->gzip, 16 + MAX_WBITS) != Z_OK)
            return error_set(err, ERROR_SYSTEM, "cannot start zlib");
    } else if (is_zstd(start)) {
        self = wrap(stream, "a zstd frame", zstd_close);
        self->step = zstd_step;
        self->zstd = ZSTD_createDStream();
        if (!self->zstd)
            return error_set(err, ERROR_SYSTEM, "cannot start zstd");
        ZSTD_DCtx_setParameter(self->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
    } else if (is_bzip2(start)) {
        self = wrap(stream, "a bzip2 stream", bzip2_close);
        self->step = bzip2_step;
        byte_stream_limit_expansion(*stream);
    } else if (text_starts_with(start, BYTES("\3757z"))) {
        self = wrap(stream, "an xz stream", xz_close);
        self->step = xz_step;
        byte_stream_limit_expansion(*stream);
    } else {
        return true;
    }
    self->decompresses = true;
    return true;
}

/* iconv() cannot stop inside a character, as the room may, so it writes to a buffer between. */
static bool iconv_step(struct filter *self, struct bytes *input, struct room *room, struct error *err)
{
    if (self->given == self->text.size) {
        self->given = self->text.size = 0;
        char *from = (char *)input->data, *to = buffer_reserve(&self->text, INPUT_BYTES);
        size_t left = input->size, space = INPUT_BYTES;
        if (iconv(self->converter, &from, &left, &to, &space) == (size_t)-1 && errno == EILSEQ) {
            unsigned long long offset = self->inner->offset + input->size - left;
            error_put(err, ERROR_INPUT, "byte %llu is not valid %s", offset + 1, self->encoding);
            return error_hint(err, "give --encoding the encoding that the file was saved in");
        }
        *input = bytes_from(*input, input->size - left);
        self->text.size = INPUT_BYTES - space;
    }
    size_t size = MIN_OF(room->size, self->text.size - self->given);
    memcpy(room->at, self->text.data + self->given, size);
    advance(room, size);
    self->given += size;
    self->inside = self->given < self->text.size;
    return true;
}

static void iconv_stream_close(struct byte_stream *stream)
{
    struct filter *self = (struct filter *)stream;
    iconv_close(self->converter);
    free(self->encoding);
    buffer_free(&self->text);
    byte_stream_close(self->inner);
}

bool byte_stream_transcode(struct byte_stream **stream, const char *encoding, struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1 && errno != EINVAL)
        return error_errno(err, "cannot start converting from %s", encoding);
    if ((intptr_t)converter == -1) {
        error_put(err, ERROR_USAGE, "--encoding: '%s' is not an encoding that iconv knows", encoding);
        return error_hint(err, "common ones are windows-1252, latin1 and utf-16; `iconv -l` lists all");
    }
    struct filter *self = wrap(stream, "a character", iconv_stream_close);
    self->step = iconv_step;
    self->converter = converter;
    self->encoding = memory_string(encoding);
    return true;
}

bool byte_stream_transcode_marked(struct byte_stream **stream, struct error *err)
{
    struct bytes start;
    if (!byte_stream_peek(*stream, 4, &start, err))
        return false;
    if (bytes_equal(start, BYTES("\xff\xfe\0\0")) || bytes_equal(start, BYTES("\0\0\xfe\xff")))
        return byte_stream_transcode(stream, "utf-32", err);
    bool is_utf16 = text_starts_with(start, BYTES("\xff\xfe")) || text_starts_with(start, BYTES("\xfe\xff"));
    return !is_utf16 || byte_stream_transcode(stream, "utf-16", err);
}

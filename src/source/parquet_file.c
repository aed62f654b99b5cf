#include "source/parquet_file.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/threads.h"
#include "codec/arrow/rows.h"
#include "codec/packed/codec.h"

#define MAGIC "PAR1"
#define ENCRYPTED_MAGIC "PARE"

/* A page header and a footer both start with this byte, which no text has there. */
#define THRIFT_START "\x15"

/* Arrow is asked for about this many bytes of rows at a time, judging by the rows before. */
enum { MAGIC_BYTES = 4, READ_BYTES = 4 * BATCH_BYTES, FIRST_READ_ROWS = 4, MOST_READ_ROWS = 4096 };

/* Threads are started for each read, so more would cost more than they save. */
enum { MOST_THREADS = 4 };

struct parquet_file {
    struct source source;
    char *name;
    const struct parquet_calls *calls;
    struct parquet_reader *reader; /* NULL after the end */
    size_t threads;
    struct arena arena;
    struct arrow_field table;
    struct codec *codec;
    struct packed_writer writer;
    bool announced; /* a file with no rows still has columns to show */

    struct ArrowArray rows; /* the last that were read */
    int64_t rows_packed;
    size_t bytes_packed;
};

bool parquet_file_detect(const char *name, struct bytes start)
{
    bool has_magic = text_starts_with(start, BYTES(MAGIC)) || text_starts_with(start, BYTES(ENCRYPTED_MAGIC));
    if (has_magic && start.size > MAGIC_BYTES && memchr(start.data, 0, start.size))
        return true;
    /* The name counts too, or a file that is cut to nothing would be an empty table. */
    return text_starts_with(start, BYTES(MAGIC THRIFT_START)) ||
           fnmatch("*.parquet", name, FNM_CASEFOLD) == 0;
}

static bool check_ends(const char *name, int fd, struct error *err)
{
    char first[MAGIC_BYTES + 1] = "", last[MAGIC_BYTES + 1] = "";
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(err, "cannot read %s", name);
    uint64_t size = (uint64_t)status.st_size;
    if (size >= MAGIC_BYTES && (!file_read_at(fd, name, 0, first, MAGIC_BYTES, err) ||
                                !file_read_at(fd, name, size - MAGIC_BYTES, last, MAGIC_BYTES, err)))
        return false;
    if (strcmp(first, ENCRYPTED_MAGIC) == 0) {
        error_put(err, ERROR_INPUT, "%s is encrypted Parquet, which is not supported", name);
        return error_hint(err, "decrypt it first");
    }
    if (size >= MAGIC_BYTES && strcmp(first, MAGIC) != 0) {
        error_put(err, ERROR_INPUT, "%s does not start as a Parquet file does", name);
        return error_hint(err, "if it is in another format, name that with --input-format");
    }
    if (size > MAGIC_BYTES && strcmp(last, MAGIC) == 0)
        return true;
    error_put(err, ERROR_INPUT, "%s is cut short: it does not end with a Parquet footer", name);
    return error_hint(err, "copy or export the file again");
}

/* Of files that were joined, only the last one's footer is read, and it may fit the first one's pages. The
 * first is then no longer than the bytes that the footer leaves unclaimed. */
static bool check_single(const char *name, int fd, uint64_t unclaimed_bytes, struct error *err)
{
    const struct bytes joint = BYTES(MAGIC MAGIC THRIFT_START);
    char chunk[16 * 1024];
    for (uint64_t at = 0; at + joint.size <= unclaimed_bytes; at += sizeof chunk - joint.size) {
        size_t size = MIN_OF(sizeof chunk, unclaimed_bytes - at);
        if (!file_read_at(fd, name, at, chunk, size, err))
            return false;
        if (memmem(chunk, size, joint.data, joint.size)) {
            error_put(err, ERROR_INPUT, "%s is several Parquet files, joined end to end", name);
            return error_hint(err, "name each as a file of its own, or put them in a tar or zip archive");
        }
    }
    return true;
}

static bool advise(struct error *err)
{
    return !err->hint[0] && error_hint(err, "nothing was published; copy or export the file again");
}

static bool read_footer(struct parquet_file *self, int fd, struct error *err)
{
    struct parquet_footer footer = {0};
    struct columns columns = {0};
    bool ok = self->calls->open_reader(fd, &self->reader, &footer, err) &&
              arrow_fields_compile(&footer, &self->arena, &self->table, &columns, err);
    if (footer.schema.release)
        footer.schema.release(&footer.schema);
    char *place = memory_format("%s row", self->name);
    self->codec = packed_codec_new(&columns, place);
    free(place);
    columns_free(&columns);
    if (!ok)
        return advise(err) || error_wrap(err, "%s: its Parquet footer cannot be used", self->name);
    return check_single(self->name, fd, footer.unclaimed_bytes, err);
}

static void release_rows(struct parquet_file *self)
{
    if (self->rows.release)
        self->rows.release(&self->rows);
    self->rows.length = self->rows_packed = 0;
    self->bytes_packed = 0;
}

/* A snapshot may have thousands of parts, whose codecs stay in use; their readers need not. */
static void close_reader(struct parquet_file *self)
{
    release_rows(self);
    if (self->reader)
        self->calls->close_reader(self->reader);
    self->reader = NULL;
    arena_free(&self->arena);
}

static bool read_rows(struct parquet_file *self, struct error *err)
{
    size_t last = (size_t)self->rows_packed;
    size_t wanted = last ? MIN_OF(READ_BYTES * last / self->bytes_packed + 1, 4 * last) : FIRST_READ_ROWS;
    release_rows(self);
    struct parquet_threads threads = {MIN_OF(self->threads, (size_t)MOST_THREADS), threads_run};
    if (!self->calls->read(self->reader, (int64_t)MIN_OF(wanted, MOST_READ_ROWS), threads, &self->rows, err))
        return advise(err) || error_wrap(err, "%s cannot be read from row %" PRIu64 " on", self->name,
                                         self->writer.last_number + 1);
    if (!self->rows.release)
        close_reader(self);
    return true;
}

static bool source_next(struct source *source, struct batch *batch, struct error *err)
{
    struct parquet_file *self = (struct parquet_file *)source;
    struct buffer *out = &batch->data;
    batch->first = self->writer.last_number + 1;
    buffer_reserve(out, 0);
    while (self->reader && out->size < BATCH_BYTES) {
        if (self->rows_packed == self->rows.length && !read_rows(self, err))
            return false;
        if (!self->reader)
            break;
        size_t start = out->size;
        self->rows_packed =
            arrow_pack_rows(&self->table, &self->rows, self->rows_packed, BATCH_BYTES, &self->writer, out);
        self->bytes_packed += out->size - start;
    }
    if (out->size || !self->announced)
        batch->codec = self->codec;
    self->announced = true;
    return true;
}

static void source_close(struct source *source)
{
    struct parquet_file *self = (struct parquet_file *)source;
    close_reader(self);
    packed_codec_free(self->codec);
    free(self->name);
    free(self);
}

bool parquet_file_open(struct byte_stream *stream, size_t threads, struct source **out, struct error *err)
{
    struct parquet_file *self = memory_new(1, sizeof *self);
    self->source = (struct source){.next = source_next, .close = source_close};
    self->name = memory_string(stream->name);
    self->threads = threads ? threads : threads_available();
    int fd = -1;
    bool ok = (parquet_load(&self->calls, err) || error_wrap(err, "%s is Parquet", self->name)) &&
              byte_stream_as_file(stream, &fd, err) && check_ends(self->name, fd, err) &&
              read_footer(self, fd, err);
    if (fd >= 0)
        close(fd);
    if (!ok) {
        source_close(&self->source);
        return false;
    }
    *out = &self->source;
    return true;
}

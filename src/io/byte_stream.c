#include "io/byte_stream.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "io/process.h"

enum { COPY_BYTES = 256 * 1024, FREE_EXPANSION_BYTES = 100 * 1024 * 1024, MOST_EXPANSION = 200 };

static size_t waiting(const struct byte_stream *stream)
{
    return stream->ahead.size - stream->ahead_at;
}

static bool fill_buffer(struct byte_stream *stream, size_t size, struct buffer *out, struct error *err)
{
    char *to = buffer_reserve(out, size);
    size_t got = 0;
    if (stream->ended || !size)
        return true;
    if (!stop_check(err) || !stream->fill(stream, to, size, &got, err))
        return false;
    out->size += got;
    stream->ended = got < size;
    return true;
}

bool byte_stream_read(struct byte_stream *stream, size_t size, struct buffer *out, struct error *err)
{
    size_t before = out->size;
    size_t ready = MIN_OF(size, waiting(stream));
    if (ready)
        buffer_add(out, stream->ahead.data + stream->ahead_at, ready);
    stream->ahead_at += ready;
    bool ok = fill_buffer(stream, size - ready, out, err);
    stream->offset += out->size - before;
    return ok;
}

bool byte_stream_peek(struct byte_stream *stream, size_t size, struct bytes *out, struct error *err)
{
    struct buffer *ahead = &stream->ahead;
    size_t ready = waiting(stream);
    if (!ahead->data || (ready < size && !stream->ended)) {
        if (ready)
            memmove(ahead->data, ahead->data + stream->ahead_at, ready);
        ahead->size = ready;
        stream->ahead_at = 0;
        if (!fill_buffer(stream, size - ready, ahead, err))
            return false;
    }
    *out = (struct bytes){ahead->data + stream->ahead_at, MIN_OF(size, waiting(stream))};
    return true;
}

void byte_stream_skip(struct byte_stream *stream, size_t size)
{
    stream->ahead_at += size;
    stream->offset += size;
}

void byte_stream_unread(struct byte_stream *stream, struct bytes tail)
{
    stream->offset -= tail.size;
    if (waiting(stream)) {
        /* The whole tail came from the read-ahead buffer, which still holds it. */
        stream->ahead_at -= tail.size;
        return;
    }
    buffer_set(&stream->ahead, tail);
    stream->ahead_at = 0;
}

bool byte_stream_skip_mark(struct byte_stream *stream, struct bytes mark, struct error *err)
{
    struct bytes start;
    while (byte_stream_peek(stream, mark.size, &start, err)) {
        if (!bytes_equal(start, mark))
            return true;
        byte_stream_skip(stream, mark.size);
    }
    return false;
}

bool byte_stream_as_file(struct byte_stream *stream, int *fd, struct error *err)
{
    if (stream->fd >= 0 && !stream->offset) {
        *fd = fcntl(stream->fd, F_DUPFD_CLOEXEC, 0);
        return *fd >= 0 || error_errno(err, "cannot read %s", stream->name);
    }
    if (!file_temporary(file_scratch_directory(), fd, err))
        return false;
    struct buffer chunk = {0};
    bool ok;
    do {
        chunk.size = 0;
        ok = byte_stream_read(stream, COPY_BYTES, &chunk, err) &&
             (file_write(*fd, "a temporary copy of the input", buffer_bytes(&chunk), err) ||
              error_hint(err, "set TMPDIR to a folder that has room for %s", stream->name));
    } while (ok && chunk.size);
    buffer_free(&chunk);
    if (!ok) {
        close(*fd);
        *fd = -1;
    }
    return ok;
}

static struct byte_stream *outermost_of(struct byte_stream *stream)
{
    return stream->outermost ? stream->outermost : stream;
}

struct byte_stream byte_stream_derived(struct byte_stream *inner)
{
    return (struct byte_stream){.name = inner->name,
                                .fd = -1,
                                .archive_depth = inner->archive_depth,
                                .outermost = outermost_of(inner)};
}

void byte_stream_limit_expansion(struct byte_stream *stream)
{
    outermost_of(stream)->limits_expansion = true;
}

bool byte_stream_count_unpacked(struct byte_stream *stream, uint64_t size, struct error *err)
{
    struct byte_stream *input = outermost_of(stream);
    uint64_t stored = MAX_OF(input->file_bytes, input->offset + waiting(input));
    input->unpacked_bytes += MIN_OF(size, UINT64_MAX - input->unpacked_bytes);
    if (!input->limits_expansion || input->unpacked_bytes <= FREE_EXPANSION_BYTES ||
        input->unpacked_bytes / MOST_EXPANSION <= stored)
        return true;
    error_put(err, ERROR_INPUT, "%s expands past the limit of 100 MiB and 200 times its size", input->name);
    return error_hint(err, "if you trust it, unpack it yourself, as with --exec 'xz -dc FILE'; "
                           "save a workbook as CSV");
}

void byte_stream_close(struct byte_stream *stream)
{
    if (!stream)
        return;
    if (stream->close)
        stream->close(stream);
    buffer_free(&stream->ahead);
    free(stream);
}

struct byte_stream *byte_stream_of_bytes(const char *name, struct bytes data)
{
    struct byte_stream *stream = memory_new(1, sizeof *stream);
    *stream = (struct byte_stream){.name = name, .fd = -1, .ended = true};
    buffer_set(&stream->ahead, data);
    return stream;
}

struct fd_stream {
    struct byte_stream stream;
    int fd;
};

static bool fd_fill(struct byte_stream *stream, char *to, size_t size, size_t *got, struct error *err)
{
    return file_read(((struct fd_stream *)stream)->fd, stream->name, to, size, got, err);
}

struct byte_stream *byte_stream_of_fd(const char *name, int fd)
{
    struct fd_stream *self = memory_new(1, sizeof *self);
    *self = (struct fd_stream){.stream = {.name = name, .fd = -1, .fill = fd_fill}, .fd = fd};
    struct stat status;
    off_t offset = lseek(fd, 0, SEEK_CUR);
    /* Files under /proc claim to be regular and empty, and differ from one reading to the next. */
    if (offset >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        self->stream.fd = fd;
        self->stream.file_bytes = (uint64_t)status.st_size;
        self->stream.offset = (uint64_t)offset;
    }
    return &self->stream;
}

struct command_stream {
    struct byte_stream stream;
    struct process process;
    int64_t timeout_ms, started_ms;
};

static bool check_timeout(const struct stop_condition *condition, struct error *err)
{
    const struct command_stream *self = condition->context;
    if (!self->timeout_ms || clock_steady_ms() - self->started_ms <= self->timeout_ms)
        return true;
    error_put(err, ERROR_SYSTEM, "--exec took more than %g s", (double)self->timeout_ms / 1000);
    return error_hint(err,
                      "it was killed, and nothing was published; if it needs longer, raise --source-timeout");
}

/* The exit status is checked before the last bytes are returned: a failed command is a better message than
 * the truncated row that it may leave. */
static bool read_output(struct byte_stream *stream, char *to, size_t size, size_t *got, struct error *err)
{
    struct process *process = &((struct command_stream *)stream)->process;
    if (!file_read(process->fd, stream->name, to, size, got, err))
        return false;
    if (*got == size || process_finish(process, err))
        return true;
    if (err->kind == ERROR_STOPPED || !stop_check(err))
        return false;
    err->kind = ERROR_INPUT;
    error_put_hint(err, "its output may be incomplete, so none of it was used");
    return error_wrap(err, "--exec");
}

static bool command_fill(struct byte_stream *stream, char *to, size_t size, size_t *got, struct error *err)
{
    struct stop_condition timeout = {check_timeout, stream, stop_condition()};
    stop_set_condition(&timeout);
    bool ok = read_output(stream, to, size, got, err);
    stop_set_condition(timeout.outer);
    return ok;
}

static void command_close(struct byte_stream *stream)
{
    process_abandon(&((struct command_stream *)stream)->process);
}

bool byte_stream_of_command(struct shell_command command, struct byte_stream **out, struct error *err)
{
    struct command_stream *self = memory_new(1, sizeof *self);
    self->stream =
        (struct byte_stream){.name = "--exec output", .fd = -1, .fill = command_fill, .close = command_close};
    self->timeout_ms = command.timeout_ms;
    self->started_ms = clock_steady_ms();
    if (!process_start(command, PROCESS_READ_OUTPUT, &self->process, err)) {
        free(self);
        return false;
    }
    *out = &self->stream;
    return true;
}

#include "event/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/stop.h"
#include "codec/avro/container.h"
#include "io/byte_stream.h"

enum {
    CHUNK_BYTES = 256 * 1024,
    LIMIT_LINE_BYTES = 5 * LIMIT_ROW_BYTES, /* two rows, and a diff of both */
    WAIT_MS = 200,
};

struct event_files {
    const struct strings *paths;
    const struct schema *bare;
    size_t opened;

    /* The open file. Plain JSON is read from `fd` itself, since a stream waits to fill its buffer. */
    const char *name;
    int fd;
    struct byte_stream *stream;
    struct container *container;
    struct buffer data;
    size_t start;    /* of what is not handed on yet */
    size_t searched; /* from there, with no line end */
    bool ended;
    uint64_t number;
};

struct event_files *event_files_new(const struct strings *paths, const struct schema *bare)
{
    struct event_files *files = memory_new(1, sizeof *files);
    *files = (struct event_files){.paths = paths, .bare = bare, .fd = -1};
    return files;
}

static void close_file(struct event_files *files)
{
    container_close(files->container);
    byte_stream_close(files->stream);
    if (files->fd > STDIN_FILENO)
        close(files->fd);
    files->container = NULL;
    files->stream = NULL;
    files->fd = -1;
}

void event_files_free(struct event_files *files)
{
    if (!files)
        return;
    close_file(files);
    buffer_free(&files->data);
    free(files);
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static bool read_more(struct event_files *files, struct error *err)
{
    struct buffer *data = &files->data;
    if (files->start)
        memmove(data->data, data->data + files->start, data->size - files->start);
    data->size -= files->start;
    files->start = 0;
    size_t before = data->size;
    if (files->stream) {
        if (!byte_stream_read(files->stream, CHUNK_BYTES, data, err))
            return false;
    } else {
        do {
            if (!stop_check(err))
                return false;
        } while (!is_readable(files->fd, WAIT_MS));
        ssize_t got = read(files->fd, buffer_reserve(data, CHUNK_BYTES), CHUNK_BYTES);
        if (got < 0)
            return errno == EINTR || error_errno(err, "cannot read %s", files->name);
        data->size += (size_t)got;
    }
    files->ended = data->size == before;
    return true;
}

static bool open_file(struct event_files *files, struct error *err)
{
    const char *path = files->paths->items[files->opened++];
    bool is_input = strcmp(path, "-") == 0;
    files->name = is_input ? "standard input" : path;
    files->fd = is_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (files->fd < 0)
        return file_cannot_open(path, err);
    struct stat status;
    if (fstat(files->fd, &status) == 0 && S_ISDIR(status.st_mode)) {
        error_set(err, ERROR_USAGE, "%s is a directory", path);
        return error_hint(err, "name the files of events in it, as with %s/*.jsonl", path);
    }
    files->data.size = files->start = files->searched = files->number = 0;
    if (!read_more(files, err))
        return false;
    struct bytes first = text_trim(buffer_bytes(&files->data));
    if (!files->bare && (!first.size || first.data[0] == '{'))
        return true;

    files->stream = byte_stream_of_fd(files->name, files->fd);
    byte_stream_unread(files->stream, buffer_bytes(&files->data));
    files->data.size = 0;
    if (!byte_stream_decompress(&files->stream, err) || !byte_stream_peek(files->stream, 4, &first, err))
        return false;
    if (files->bare || container_starts(first))
        return container_open(files->stream, files->bare, &files->container, err);
    if (first.size > 3 && memcmp(first.data, "\xEF\xBB\xBF", 3) == 0)
        byte_stream_skip(files->stream, 3);
    return true;
}

static const char *find_line_end(struct event_files *files)
{
    size_t from = files->start + files->searched;
    const char *end = memchr(files->data.data + from, '\n', files->data.size - from);
    files->searched = (end ? (size_t)(end - files->data.data) : files->data.size) - files->start;
    return end;
}

/* Passes over blank lines. */
static bool next_line(struct event_files *files, struct bytes *line, struct error *err)
{
    for (;;) {
        const char *end = find_line_end(files);
        if (end || (files->ended && files->searched)) {
            *line = text_trim((struct bytes){files->data.data + files->start, files->searched});
            files->start += files->searched + (end ? 1 : 0);
            files->searched = 0;
            files->number++;
            if (line->size)
                return true;
        } else if (files->ended) {
            *line = (struct bytes){0};
            return true;
        } else if (files->searched > LIMIT_LINE_BYTES) {
            return error_set(err, ERROR_INPUT, "%s line %" PRIu64 ": longer than any event, at over %d MiB",
                             files->name, files->number + 1, (int)(LIMIT_LINE_BYTES / MIB));
        } else if (!read_more(files, err)) {
            return false;
        }
    }
}

bool event_files_next(struct event_files *files, struct bytes *data, const struct schema **schema,
                      struct error *err)
{
    *data = (struct bytes){0};
    while (files->fd >= 0 || files->opened < files->paths->count) {
        if (files->fd < 0 && !open_file(files, err))
            return false;
        *schema = files->container ? container_schema(files->container) : NULL;
        files->number += files->container != NULL;
        if (!(files->container ? container_next(files->container, data, err) : next_line(files, data, err)))
            return false;
        if (data->data)
            return true;
        close_file(files);
    }
    return true;
}

bool event_files_would_wait(struct event_files *files)
{
    if (files->fd < 0 || files->stream || files->ended)
        return false;

    /* Skip blank lines: they give no event, so the next read would still have to wait. */
    while (find_line_end(files)) {
        if (text_trim((struct bytes){files->data.data + files->start, files->searched}).size)
            return false;
        files->start += files->searched + 1;
        files->searched = 0;
        files->number++;
    }
    return !is_readable(files->fd, 0);
}

void event_files_place(const struct event_files *files, struct error *err)
{
    error_put_place(err, "%s %s %" PRIu64, files->name, files->container ? "record" : "line", files->number);
}

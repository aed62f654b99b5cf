#include "source/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "source/detect.h"

struct part {
    const char *path;      /* NULL for the command */
    int fd;                /* or -1 */
    bool is_kept;          /* batches point into `fd`, so it stays open */
    struct source *source; /* its codec must last, so it stays open too */
};

struct files {
    struct source source;
    const struct input_options *options;
    struct part *parts;
    size_t count;
    size_t current;
    struct byte_stream *stream; /* of the current part, once it is open */
    struct stat opened;         /* the current part, as it was then */
    size_t spare_fds;           /* how many more parts may be kept open */
    struct error failure;
};

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool open_stream(struct files *self, struct part *part, struct error *err)
{
    if (!part->path)
        return true;
    bool standard = is_standard_input(part->path);
    const char *name = standard ? "standard input" : part->path;
    part->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(part->path, O_RDONLY | O_CLOEXEC);
    if (part->fd < 0 || fstat(part->fd, &self->opened) != 0) /* opening a named pipe waits for its writer */
        return file_cannot_open(name, err);
    if (standard && isatty(part->fd))
        log_info("reading rows from the terminal; Ctrl-D ends them");
    self->stream = byte_stream_of_fd(name, part->fd);
    if (!self->spare_fds)
        self->stream->fd = -1;
    return true;
}

/* A file that is still being written, or is being replaced in place, may end early on a whole row. */
static bool check_unchanged(const struct files *self, const struct part *part, struct error *err)
{
    const struct stat *then = &self->opened;
    struct stat now;
    if (!S_ISREG(then->st_mode) ||
        (fstat(part->fd, &now) == 0 && now.st_size == then->st_size &&
         now.st_mtim.tv_sec == then->st_mtim.tv_sec && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec))
        return true;
    error_set(err, ERROR_INPUT, "%s changed while it was being read",
              is_standard_input(part->path) ? "standard input" : part->path);
    return error_hint(err, "wait until it is written, or write it under another name and then rename it");
}

static void end_part(struct files *self)
{
    struct part *part = &self->parts[self->current++];
    byte_stream_close(self->stream);
    self->stream = NULL;
    if (part->is_kept) {
        self->spare_fds--;
    } else if (part->fd >= 0) {
        close(part->fd);
        part->fd = -1;
    }
}

static bool files_next(struct source *source, struct batch *batch, struct error *err)
{
    struct files *self = (struct files *)source;
    /* Other threads may ask before they learn of a failure, and must not be told that the input has ended. */
    if (self->failure.kind != ERROR_NONE) {
        *err = self->failure;
        return false;
    }
    for (; self->current < self->count; end_part(self)) {
        struct part *part = &self->parts[self->current];
        bool ok =
            part->source || (open_stream(self, part, err) &&
                             detect_source(&self->stream, self->options, BATCH_BYTES, &part->source, err));
        if (!ok || !part->source->next(part->source, batch, err) ||
            (!batch->codec && !check_unchanged(self, part, err))) {
            self->failure = *err;
            return false;
        }
        part->is_kept |= batch->fd >= 0;
        if (batch->codec)
            break;
    }
    return true;
}

static void files_close(struct source *source)
{
    struct files *self = (struct files *)source;
    for (size_t i = 0; i < self->count; i++) {
        if (self->parts[i].source)
            self->parts[i].source->close(self->parts[i].source);
        if (self->parts[i].fd >= 0)
            close(self->parts[i].fd);
    }
    byte_stream_close(self->stream);
    free(self->parts);
    free(self);
}

static struct files *files_new(size_t count, const struct input_options *options)
{
    struct files *self = memory_new(1, sizeof *self);
    self->source = (struct source){.next = files_next, .close = files_close};
    self->options = options;
    self->parts = memory_new(count, sizeof *self->parts);
    self->count = count;
    for (size_t i = 0; i < count; i++)
        self->parts[i].fd = -1;
    /* A quarter of the limit leaves room for the other side of a diff, spill files and sockets. */
    struct rlimit limit;
    self->spare_fds = getrlimit(RLIMIT_NOFILE, &limit) == 0 ? MIN_OF(limit.rlim_cur / 4, 1024) : 0;
    return self;
}

/* Finds a mistyped path before any part is read. It opens nothing, which would disturb a named pipe. */
static bool check_paths(const struct strings *paths, struct error *err)
{
    size_t standard_inputs = 0;
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        struct stat status;
        if (is_standard_input(path)) {
            standard_inputs++;
        } else if (stat(path, &status) != 0 || eaccess(path, R_OK) != 0) {
            return file_cannot_open(path, err);
        } else if (S_ISDIR(status.st_mode)) {
            error_put(err, ERROR_USAGE, "%s is a directory", path);
            return error_hint(err, "name the files in it, as in %s/*.csv", path);
        }
    }
    return standard_inputs <= 1 || error_set(err, ERROR_USAGE, "standard input (-) can be read only once");
}

bool files_open(const struct strings *paths, const struct input_options *options, struct source **out,
                struct error *err)
{
    if (!check_paths(paths, err))
        return false;
    struct files *self = files_new(paths->count, options);
    for (size_t i = 0; i < paths->count; i++)
        self->parts[i].path = paths->items[i];
    *out = &self->source;
    return true;
}

bool files_open_command(struct shell_command command, const struct input_options *options,
                        struct source **out, struct error *err)
{
    struct files *self = files_new(1, options);
    if (!byte_stream_of_command(command, &self->stream, err)) {
        files_close(&self->source);
        return false;
    }
    *out = &self->source;
    return true;
}

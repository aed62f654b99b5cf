#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/stop.h"

static bool interrupted(const char *verb, const char *name, struct error *err)
{
    return errno == EINTR ? stop_check(err) : error_errno(err, "cannot %s %s", verb, name);
}

bool file_write(int fd, const char *name, struct bytes data, struct error *err)
{
    while (data.size) {
        ssize_t done = write(fd, data.data, data.size);
        if (done < 0 && !interrupted("write", name, err))
            return false;
        data = bytes_from(data, (size_t)MAX_OF(done, 0));
        /* A signal cuts a write to a full pipe short without an error. */
        if (data.size && !stop_check(err))
            return false;
    }
    return true;
}

bool file_write_at(int fd, const char *name, uint64_t offset, struct bytes data, struct error *err)
{
    for (size_t at = 0; at < data.size;) {
        ssize_t done = pwrite(fd, data.data + at, data.size - at, (off_t)(offset + at));
        if (done < 0 && !interrupted("write", name, err))
            return false;
        at += (size_t)MAX_OF(done, 0);
    }
    return true;
}

bool file_read(int fd, const char *name, void *to, size_t size, size_t *got, struct error *err)
{
    for (*got = 0; *got < size;) {
        /* A signal interrupts only one thread, and only if that one is already waiting. */
        int ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, STOP_CHECK_MS);
        if (!stop_check(err))
            return false;
        if (ready <= 0)
            continue;
        ssize_t done = read(fd, (char *)to + *got, size - *got);
        if (done == 0)
            break;
        if (done < 0 && !interrupted("read", name, err))
            return false;
        *got += (size_t)MAX_OF(done, 0);
    }
    return true;
}

bool file_read_at(int fd, const char *name, uint64_t offset, void *to, size_t size, struct error *err)
{
    for (size_t at = 0; at < size;) {
        ssize_t done = pread(fd, (char *)to + at, size - at, (off_t)(offset + at));
        if (done == 0)
            return error_set(err, ERROR_SYSTEM, "%s became shorter while it was being read", name);
        if (done < 0 && !interrupted("read", name, err))
            return false;
        at += (size_t)MAX_OF(done, 0);
    }
    return true;
}

bool file_cannot_open(const char *path, struct error *err)
{
    int cause = errno;
    if (cause == EINTR && !stop_check(err))
        return false;
    error_put_errno(err, "cannot open %s", path);
    if (cause != EMFILE && cause != ENFILE && cause != ENOMEM && cause != EIO && cause != ESTALE)
        err->kind = ERROR_USAGE;
    return false;
}

bool file_load(const char *path, size_t limit_bytes, struct buffer *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t got = 0;
    bool ok = fd >= 0 ? file_read(fd, path, buffer_reserve(out, limit_bytes + 1), limit_bytes + 1, &got, err)
                      : file_cannot_open(path, err);
    if (!ok && errno == EISDIR)
        err->kind = ERROR_USAGE;
    if (fd >= 0)
        close(fd);
    out->size += got;
    return ok && (got <= limit_bytes ||
                  error_set(err, ERROR_USAGE, "%s is larger than %zu bytes", path, limit_bytes));
}

bool file_append(const char *path, struct bytes data, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_errno(err, "cannot open %s", path);
    bool ok = file_write(fd, path, data, err) && file_sync(fd, path, err);
    close(fd);
    return ok;
}

bool file_sync(int fd, const char *name, struct error *err)
{
    struct stat status;
    if (fsync(fd) == 0 || errno == EINVAL)
        return true;
    /* EROFS may only mean a device with nothing to sync, but for a file the disk has failed. */
    return (errno == EROFS && fstat(fd, &status) == 0 && S_ISCHR(status.st_mode)) ||
           error_errno(err, "cannot sync %s", name);
}

void file_hurry(int fd, uint64_t start, uint64_t end)
{
    start -= start % MIB;
    end -= end % MIB;
    if (end > start)
        sync_file_range(fd, (off_t)start, (off_t)(end - start), SYNC_FILE_RANGE_WRITE);
}

static bool sync_parent(const char *path, struct error *err)
{
    char *copy = memory_string(path);
    const char *parent = dirname(copy);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = fd >= 0 ? file_sync(fd, parent, err) : error_errno(err, "cannot open %s", parent);
    if (fd >= 0)
        close(fd);
    free(copy);
    return ok;
}

bool file_rename(const char *from, const char *to, struct error *err)
{
    return rename(from, to) == 0 ? sync_parent(to, err)
                                 : error_errno(err, "cannot rename %s to %s", from, to);
}

bool file_remove(const char *path, struct error *err)
{
    if (unlink(path) == 0)
        return sync_parent(path, err);
    return errno == ENOENT || error_errno(err, "cannot remove %s", path);
}

bool file_replace(const char *path, const char *draft, struct bytes data, struct error *err)
{
    unlink(draft);
    return file_append(draft, data, err) && file_rename(draft, path, err);
}

bool file_is_special(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

bool file_make_directory(const char *path, struct error *err)
{
    if (file_exists(path))
        return true;
    char *copy = memory_string(path);
    const char *parent = dirname(copy);
    bool ok = strcmp(parent, path) == 0 || file_make_directory(parent, err);
    free(copy);
    if (ok && mkdir(path, 0777) != 0 && errno != EEXIST)
        return error_errno(err, "cannot create the directory %s", path);
    return ok && sync_parent(path, err);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void file_remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

bool file_temporary(const char *dir, int *fd, struct error *err)
{
    char *path = memory_format("%s/.snapcdc-XXXXXX", dir);
    *fd = mkostemp(path, O_CLOEXEC);
    bool ok = *fd >= 0 || error_errno(err, "cannot create a temporary file in %s", dir);
    if (ok)
        unlink(path);
    free(path);
    return ok;
}

const char *file_scratch_directory(void)
{
    const char *dir = getenv("TMPDIR");
    return dir && *dir ? dir : "/tmp";
}

void file_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

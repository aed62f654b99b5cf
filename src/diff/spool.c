#include "diff/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

enum { MEMORY_BYTES = 256 * 1024 };

#define NAME "a working file"

struct spool spool_new(const char *dir, const char *path)
{
    return (struct spool){.dir = dir, .path = path, .fd = -1};
}

void spool_free(struct spool *spool)
{
    if (spool->fd >= 0)
        close(spool->fd);
    buffer_free(&spool->memory);
    *spool = spool_new(spool->dir, spool->path);
}

bool spool_to_disk(struct spool *spool, struct error *err)
{
    if (spool->fd >= 0)
        return true;
    if (spool->path && (spool->fd = open(spool->path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
        return error_errno(err, "cannot create %s", spool->path);
    bool ok = (spool->path || file_temporary(spool->dir, &spool->fd, err)) &&
              spool_fill(spool, 0, buffer_bytes(&spool->memory), err);
    buffer_free(&spool->memory);
    return ok;
}

bool spool_place(struct spool *spool, struct bytes *data, uint64_t *offset, struct error *err)
{
    *offset = spool->size;
    spool->size += data->size;
    if (spool->fd >= 0 || spool->size > MEMORY_BYTES)
        return spool_to_disk(spool, err);
    buffer_add_bytes(&spool->memory, *data);
    data->size = 0;
    return true;
}

bool spool_fill(const struct spool *spool, uint64_t offset, struct bytes data, struct error *err)
{
    /* Another thread may be moving the spool to disk, unless this data was given a place there. */
    if (!data.size)
        return true;
    if (!file_write_at(spool->fd, NAME, offset, data, err))
        return error_wrap(err, "%s", spool->dir);
    if (spool->path)
        file_hurry(spool->fd, offset, offset + data.size);
    return true;
}

bool spool_append(struct spool *spool, struct bytes data, struct error *err)
{
    uint64_t offset;
    return spool_place(spool, &data, &offset, err) && spool_fill(spool, offset, data, err);
}

bool spool_read(const struct spool *spool, uint64_t offset, size_t size, struct buffer *out,
                struct error *err)
{
    if (spool->fd < 0) {
        buffer_add(out, spool->memory.data + offset, size);
        return true;
    }
    char *to = buffer_reserve(out, size);
    out->size += size;
    return file_read_at(spool->fd, NAME, offset, to, size, err);
}

#include "state/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/memory.h"

enum { NUMBER_BYTES = 8 };

bool lock_take(const char *dir, enum lock_mode mode, int *fd, struct error *err)
{
    char *path = memory_format("%s/lock", dir);
    *fd = open(path, O_CLOEXEC | (mode == LOCK_TO_READ ? O_RDONLY : O_RDWR | O_CREAT), 0666);
    bool ok =
        *fd >= 0 || (mode == LOCK_TO_READ && errno == ENOENT) || error_errno(err, "cannot open %s", path);
    if (*fd >= 0 && flock(*fd, LOCK_NB | (mode == LOCK_TO_READ ? LOCK_SH : LOCK_EX)) != 0) {
        if (errno == EWOULDBLOCK) {
            error_set(err, ERROR_LOCKED, "the state in %s is locked by another process", dir);
            error_hint(err, "wait for it to end, or give this one its own --state");
        } else {
            error_errno(err, "cannot lock %s", path);
        }
        close(*fd);
        *fd = -1;
        ok = false;
    }
    free(path);
    return ok;
}

uint64_t lock_generation(int fd)
{
    char content[2 * NUMBER_BYTES];
    if (pread(fd, content, sizeof content, 0) != sizeof content ||
        bytes_get_be64(content + NUMBER_BYTES) != digest_quick((struct bytes){content, NUMBER_BYTES}, 0))
        return 0;
    return bytes_get_be64(content);
}

void lock_note_generation(int fd, uint64_t generation)
{
    char content[2 * NUMBER_BYTES];
    struct error unused;
    bytes_put_be64(content, generation);
    bytes_put_be64(content + NUMBER_BYTES, digest_quick((struct bytes){content, NUMBER_BYTES}, 0));
    file_write_at(fd, "the lock", 0, (struct bytes){content, sizeof content}, &unused);
}

#include "state/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/memory.h"

enum { NUMBER_BYTES = 8, READER_WAIT_MS = 10000, RETRY_MS = 20 };

/* A look at the status must not fail a cron job, so a writer waits a while for readers. */
static bool lock(int fd, enum lock_mode mode)
{
    for (int waited_ms = 0; flock(fd, LOCK_NB | (mode == LOCK_TO_READ ? LOCK_SH : LOCK_EX)) != 0;
         waited_ms += RETRY_MS) {
        if (errno != EWOULDBLOCK || waited_ms >= READER_WAIT_MS || flock(fd, LOCK_NB | LOCK_SH) != 0)
            return false;
        flock(fd, LOCK_UN);
        usleep(RETRY_MS * 1000);
    }
    return true;
}

bool lock_take(const char *dir, enum lock_mode mode, int *fd, struct error *err)
{
    char *path = memory_format("%s/lock", dir);
    *fd = open(path, O_CLOEXEC | (mode == LOCK_TO_READ ? O_RDONLY : O_RDWR | O_CREAT), 0666);
    bool ok =
        *fd >= 0 || (mode == LOCK_TO_READ && errno == ENOENT) || error_errno(err, "cannot open %s", path);
    if (*fd >= 0 && !lock(*fd, mode)) {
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

#include "capture/folder_health.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* A claim is a shared lock on the folder itself, which can be asked about without being taken. */
int folder_health_claim(const char *dir)
{
    int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    return fd;
}

bool folder_health_is_claimed(const char *dir)
{
    struct flock lock = {.l_type = F_WRLCK};
    int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_claimed = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return is_claimed;
}

void folder_health_note(const char *dir, const struct error *failure)
{
    char *path = memory_format("%s/failure", dir), *draft = memory_format("%s.new", path);
    char *text = failure ? stream_failure_text(failure) : NULL;
    if (text)
        file_replace(path, draft, bytes_of(text), &(struct error){0});
    else
        unlink(path);
    free(text);
    free(draft);
    free(path);
}

void folder_health_read(const char *dir, bool has_service, struct stream_status *status)
{
    char *path = memory_format("%s/failure", dir);
    struct buffer text = {0};
    if (file_load(path, sizeof(struct error), &text, &(struct error){0}) && text.size)
        status->failure = memory_string(buffer_string(&text));
    if (folder_health_is_claimed(dir))
        status->worker = WORKER_PRESENT;
    else if (has_service)
        status->worker = WORKER_ABSENT;
    buffer_free(&text);
    free(path);
}

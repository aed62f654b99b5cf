#include "capture/remove.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/folder_health.h"
#include "state/lock.h"

/* In the order of their removal. The lock is last, so that a second `remove` finds what a crash left. */
static const char *const own_files[] = {"@(plan|draft|draft.held|held|held.+([0-9])|held.plan)?(.new)",
                                        "data.@(mdb|new)?(-lock)", "@(reports|unread|service|failure)?(.new)",
                                        "lock"};

static bool lock_folder(const char *dir, enum lock_mode mode, int *fd, struct error *err)
{
    *fd = -1;
    if (!folder_health_is_claimed(dir))
        return lock_take(dir, mode, fd, err);
    error_put(err, ERROR_LOCKED, "a running `snapcdc capture` has the stream in %s", dir);
    return error_hint(err, "stop it, or take the stream out of its config file and send it SIGHUP");
}

bool capture_remove_check(const char *dir, struct error *err)
{
    int fd;
    bool ok = lock_folder(dir, LOCK_TO_READ, &fd, err);
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool remove_matching(const char *dir, const char *pattern, struct error *err)
{
    DIR *listing = opendir(dir);
    bool ok = true;
    if (!listing)
        return error_errno(err, "cannot look at %s", dir);
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        char *path = memory_format("%s/%s", dir, entry->d_name);
        ok = fnmatch(pattern, entry->d_name, FNM_EXTMATCH) != 0 || file_remove(path, err);
        free(path);
    }
    closedir(listing);
    return ok;
}

bool capture_remove(const char *dir, struct error *err)
{
    int fd;
    bool ok = lock_folder(dir, LOCK_TO_WRITE, &fd, err);
    for (size_t i = 0; ok && i < COUNT_OF(own_files); i++)
        ok = remove_matching(dir, own_files[i], err);
    if (fd >= 0)
        close(fd);
    if (ok && rmdir(dir) != 0)
        log_warning("%s stays, since it has other files", dir);
    return ok;
}

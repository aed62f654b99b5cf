#include "io/zip_end.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"

/* Sizes and offsets are from sections 4.3.14 to 4.3.16 of PKWARE's APPNOTE. */
enum { END_BYTES = 22, LOCATOR_BYTES = 20, END64_BYTES = 56, TAIL_BYTES = 16 * 1024 };

static uint64_t little_endian(const char *at, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, at, size);
    return le64toh(number);
}

static const char *find_end(const char *tail, size_t size)
{
    for (size_t after = size; after >= END_BYTES; after--) {
        const char *end = tail + after - END_BYTES;
        if (memcmp(end, "PK\5\6", 4) == 0 && little_endian(end + 20, 2) <= size - after)
            return end;
    }
    return NULL;
}

static bool refuse(const char *name, const char *cause, struct error *err)
{
    error_put(err, ERROR_INPUT, "%s is %s", name, cause);
    return error_hint(err, "export or copy it again");
}

bool zip_end_read(int fd, const char *name, uint64_t *file_bytes, uint64_t *members, struct error *err)
{
    char tail[TAIL_BYTES];
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(err, "cannot read %s", name);
    *file_bytes = (uint64_t)status.st_size;
    size_t size = MIN_OF(*file_bytes, sizeof tail);
    if (!file_read_at(fd, name, *file_bytes - size, tail, size, err))
        return false;
    const char *end = find_end(tail, size);
    if (!end || memmem(end + 1, (size_t)(tail + size - end - 1), "PK\3\4", 4))
        return refuse(name, "cut short: it does not end with a zip directory", err);

    uint64_t directory_end = little_endian(end + 12, 4) + little_endian(end + 16, 4);
    *members = little_endian(end + 10, 2);
    if (end - tail >= LOCATOR_BYTES + END64_BYTES && memcmp(end - LOCATOR_BYTES, "PK\6\7", 4) == 0) {
        end -= LOCATOR_BYTES + END64_BYTES;
        directory_end = little_endian(end + 40, 8) + little_endian(end + 48, 8);
        *members = little_endian(end + 32, 8);
    }
    return directory_end == *file_bytes - size + (uint64_t)(end - tail) ||
           refuse(name, "damaged, cut short or joined to another: its zip directory is out of place", err);
}

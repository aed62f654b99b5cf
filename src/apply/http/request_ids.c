#include "apply/http/request_ids.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"

#define FILE_NAME "the file of request ids"

bool request_ids_open(const char *path, struct request_ids *out, struct error *err)
{
    size_t got = 0;
    *out = (struct request_ids){.fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)};
    if (out->fd < 0)
        return error_errno(err, "cannot open %s", path);
    return file_read(out->fd, path, out->slots, sizeof out->slots, &got, err);
}

void request_ids_close(struct request_ids *ids)
{
    if (ids->fd >= 0)
        close(ids->fd);
}

static bool write_slot(const struct request_ids *ids, size_t slot, struct error *err)
{
    return file_write_at(ids->fd, FILE_NAME, slot * sizeof *ids->slots,
                         (struct bytes){(const char *)&ids->slots[slot], sizeof *ids->slots}, err);
}

/* The first slot that has this digest and is not in use, or REQUEST_ID_SLOTS. NULL matches any. */
static size_t find_slot(const struct request_ids *ids, const char *digest)
{
    size_t slot = 0;
    while (slot < REQUEST_ID_SLOTS &&
           (ids->in_use[slot] ||
            (digest && memcmp(ids->slots[slot].body_digest, digest, REQUEST_ID_BYTES) != 0)))
        slot++;
    return slot;
}

bool request_ids_take(struct request_ids *ids, struct bytes body, size_t *slot, struct error *err)
{
    struct request_id entry = {0};
    size_t free_slot = find_slot(ids, entry.body_digest);
    digest_run(DIGEST_XXH128, body, entry.body_digest);
    *slot = find_slot(ids, entry.body_digest);
    if (*slot == REQUEST_ID_SLOTS) {
        *slot = free_slot < REQUEST_ID_SLOTS ? free_slot : find_slot(ids, NULL);
        digest_random(entry.id, sizeof entry.id);
        ids->slots[*slot] = entry;
    }
    ids->in_use[*slot] = true;
    return write_slot(ids, *slot, err);
}

bool request_ids_release(struct request_ids *ids, size_t slot, struct error *err)
{
    ids->slots[slot] = (struct request_id){0};
    ids->in_use[slot] = false;
    return write_slot(ids, slot, err);
}

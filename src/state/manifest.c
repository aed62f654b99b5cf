#include "state/manifest.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"

/* Sorts before every block, since sorted run ids start at 1. */
#define MANIFEST_KEY BYTES("\0\0\0\0\0\0\0\0manifest")

void manifest_add_run(struct manifest *manifest, struct sorted_run run)
{
    manifest->runs = memory_grow(manifest->runs, &manifest->capacity, manifest->count + 1, sizeof run);
    manifest->runs[manifest->count++] = run;
}

/* A checksum of the rest, then varints, of which the version is the first in every format. */
void manifest_pack(const struct manifest *manifest, struct buffer *records)
{
    struct buffer body = {0};
    buffer_add_varint(&body, STORE_FORMAT_VERSION);
    buffer_add_varint(&body, manifest->generation);
    buffer_add_varint(&body, manifest->last_run_id);
    buffer_add_sized(&body, buffer_bytes(&manifest->note));
    for (const struct sorted_run *run = manifest->runs; run < manifest->runs + manifest->count; run++) {
        const uint64_t fields[] = {run->id, run->blocks, run->entries, run->bytes, run->last_digest};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            buffer_add_varint(&body, fields[i]);
    }
    buffer_add_sized(records, MANIFEST_KEY);
    buffer_add_varint(records, sizeof(uint64_t) + body.size);
    buffer_add_be64(records, digest_quick(buffer_bytes(&body), 0));
    buffer_add_bytes(records, buffer_bytes(&body));
    buffer_free(&body);
}

static bool unpack(const char *path, struct bytes rest, struct manifest *out, struct error *err)
{
    struct bytes checksum, note;
    uint64_t version;
    if (!bytes_take(&rest, sizeof(uint64_t), &checksum) ||
        bytes_get_be64(checksum.data) != digest_quick(rest, 0) || !bytes_take_varint(&rest, &version))
        return datafile_damaged(path, "its list of contents is missing, or does not match its checksum", err);
    if (version > STORE_FORMAT_VERSION) {
        error_set(err, ERROR_STATE,
                  "the state in %s has format %" PRIu64 ", which is too new for this snapcdc", path, version);
        return error_hint(err, "use the release that wrote it, or a later one");
    }
    bool ok = bytes_take_varint(&rest, &out->generation) && bytes_take_varint(&rest, &out->last_run_id) &&
              bytes_take_sized(&rest, &note);
    if (ok)
        buffer_set(&out->note, note);
    while (ok && rest.size) {
        struct sorted_run run = {0};
        uint64_t *fields[] = {&run.id, &run.blocks, &run.entries, &run.bytes, &run.last_digest};
        for (size_t i = 0; ok && i < COUNT_OF(fields); i++)
            ok = bytes_take_varint(&rest, fields[i]);
        manifest_add_run(out, run);
    }
    return ok || datafile_damaged(path, "its list of contents is cut short", err);
}

bool manifest_read(struct datafile *datafile, struct manifest *out, struct error *err)
{
    struct buffer key = {0}, value = {0};
    bool ok = datafile_find(datafile, MANIFEST_KEY, &key, &value, err);
    if (!bytes_equal(buffer_bytes(&key), MANIFEST_KEY))
        value.size = 0;
    ok = ok && unpack(datafile_path(datafile), buffer_bytes(&value), out, err);
    buffer_free(&key);
    buffer_free(&value);
    return ok;
}

bool manifest_sweep(const struct manifest *manifest, struct datafile *datafile, struct error *err)
{
    char from[BLOCK_KEY_BYTES], to[BLOCK_KEY_BYTES];
    block_key(from, 1, 0, 0);
    for (size_t i = 0; i <= manifest->count; i++) {
        block_key(to, i < manifest->count ? manifest->runs[i].id : UINT64_MAX, 0, 0);
        if (!datafile_remove(datafile, (struct bytes){from, sizeof from}, (struct bytes){to, sizeof to}, err))
            return false;
        if (i < manifest->count)
            block_key(from, manifest->runs[i].id, manifest->runs[i].last_digest, manifest->runs[i].blocks);
    }
    return true;
}

void manifest_copy(struct manifest *to, const struct manifest *from)
{
    to->generation = from->generation;
    to->last_run_id = from->last_run_id;
    to->count = 0;
    for (size_t i = 0; i < from->count; i++)
        manifest_add_run(to, from->runs[i]);
    buffer_set(&to->note, buffer_bytes(&from->note));
}

void manifest_free(struct manifest *manifest)
{
    free(manifest->runs);
    buffer_free(&manifest->note);
    *manifest = (struct manifest){0};
}

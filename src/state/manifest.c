#include "state/manifest.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"

/* Sorts before every block, since sorted run ids start at 1. */
#define MANIFEST_KEY BYTES("\0\0\0\0\0\0\0\0manifest")

enum { FORMAT_1_RUN_FIELDS = 5 };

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
        const uint64_t fields[] = {run->id,    run->blocks,         run->entries,
                                   run->bytes, (uint64_t)run->last, (uint64_t)(run->last >> 64),
                                   run->format};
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
        struct sorted_run run = {.format = 1};
        uint64_t digest = 0, scope = SCOPE_NONE;
        uint64_t *fields[] = {&run.id, &run.blocks, &run.entries, &run.bytes, &digest, &scope, &run.format};
        for (size_t i = 0; ok && i < (version == 1 ? FORMAT_1_RUN_FIELDS : COUNT_OF(fields)); i++)
            ok = bytes_take_varint(&rest, fields[i]);
        run.last = prefix_of(scope, digest);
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
    char from[BLOCK_KEY_BYTES], to[sizeof(uint64_t)];
    struct bytes start = {from, sizeof(uint64_t)};
    bytes_put_be64(from, 1);
    for (size_t i = 0; i <= manifest->count; i++) {
        bytes_put_be64(to, i < manifest->count ? manifest->runs[i].id : UINT64_MAX);
        if (!datafile_remove(datafile, start, (struct bytes){to, sizeof to}, err))
            return false;
        if (i < manifest->count)
            start = block_key(from, &manifest->runs[i], manifest->runs[i].last, manifest->runs[i].blocks);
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

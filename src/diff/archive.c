#include "diff/archive.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

/* Finding a row's line number means decoding its segment up to it. */
enum { SEGMENT_BYTES = 2 * 1024 * 1024 };

void archive_free(struct archive *archive)
{
    spool_free(&archive->copy);
    free(archive->segments);
}

bool archive_add(struct archive *archive, const struct batch *batch, struct archived *out, struct error *err)
{
    *out = (struct archived){.address = archive->size, .offset = batch->offset};
    if (!batch->data.size)
        return true;
    if (batch->fd < 0) {
        out->unwritten = buffer_bytes(&batch->data);
        if (!spool_place(&archive->copy, &out->unwritten, &out->offset, err))
            return false;
    }
    archive->size += batch->data.size;
    struct segment *last = archive->count ? &archive->segments[archive->count - 1] : NULL;
    if (last && last->codec == batch->codec && last->fd == batch->fd &&
        last->offset + last->size == out->offset && last->size + batch->data.size <= SEGMENT_BYTES) {
        last->size += (uint32_t)batch->data.size;
        return true;
    }
    archive->segments = memory_grow(archive->segments, &archive->capacity, archive->count + 1, sizeof *last);
    archive->segments[archive->count++] = (struct segment){
        batch->codec, out->address, out->offset, batch->first, (uint32_t)batch->data.size, batch->fd};
    return true;
}

bool archive_fill(const struct archive *archive, const struct archived *archived, struct error *err)
{
    return spool_fill(&archive->copy, archived->offset, archived->unwritten, err);
}

const struct segment *archive_find(const struct archive *archive, uint64_t address)
{
    const struct segment *found = archive->segments;
    for (size_t left = archive->count; left > 1; left -= left / 2)
        found += found[left / 2].address <= address ? left / 2 : 0;
    return found;
}

bool archive_read(const struct archive *archive, const struct segment *segment, uint64_t address, size_t size,
                  struct buffer *out, struct error *err)
{
    uint64_t offset = segment->offset + (address - segment->address);
    out->size = 0;
    if (segment->fd < 0)
        return spool_read(&archive->copy, offset, size, out, err);
    char *to = buffer_reserve(out, size);
    out->size = size;
    return file_read_at(segment->fd, "the input", offset, to, size, err);
}

struct decoder *decoders_get(struct decoders *decoders, const struct codec *codec)
{
    for (size_t i = 0; i < COUNT_OF(decoders->codecs); i++)
        if (decoders->codecs[i] == codec)
            return decoders->decoders[i];
    size_t at = decoders->next++ % COUNT_OF(decoders->codecs);
    if (decoders->codecs[at])
        decoders->decoders[at]->close(decoders->decoders[at]);
    decoders->codecs[at] = codec;
    return decoders->decoders[at] = codec->open(codec);
}

void decoders_free(struct decoders *decoders)
{
    for (size_t i = 0; i < COUNT_OF(decoders->codecs); i++)
        if (decoders->codecs[i])
            decoders->decoders[i]->close(decoders->decoders[i]);
    *decoders = (struct decoders){0};
}

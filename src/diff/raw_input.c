#include "diff/raw_input.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"

void raw_input_free(struct raw_input *raw_input)
{
    spool_free(&raw_input->copy);
    free(raw_input->segments);
}

bool raw_input_add(struct raw_input *raw_input, const struct batch *batch, struct batch_ref *out,
                   struct error *err)
{
    *out = (struct batch_ref){.address = raw_input->size, .offset = batch->offset};
    if (batch->fd < 0) {
        out->unwritten = buffer_bytes(&batch->data);
        if (!spool_place(&raw_input->copy, &out->unwritten, &out->offset, err))
            return false;
    }
    raw_input->size += batch->data.size;
    struct segment *last = raw_input->count ? &raw_input->segments[raw_input->count - 1] : NULL;
    if (last && last->codec == batch->codec && last->fd == batch->fd &&
        last->offset + last->size == out->offset && last->size + batch->data.size <= SEGMENT_BYTES) {
        last->size += (uint32_t)batch->data.size;
        return true;
    }
    raw_input->segments =
        memory_grow(raw_input->segments, &raw_input->capacity, raw_input->count + 1, sizeof *last);
    raw_input->segments[raw_input->count++] = (struct segment){
        batch->codec, out->address, out->offset, batch->first, (uint32_t)batch->data.size, batch->fd};
    return true;
}

bool raw_input_fill(const struct raw_input *raw_input, const struct batch_ref *ref, struct error *err)
{
    return spool_fill(&raw_input->copy, ref->offset, ref->unwritten, err);
}

const struct segment *raw_input_find(const struct raw_input *raw_input, uint64_t address)
{
    const struct segment *found = raw_input->segments;
    for (size_t left = raw_input->count; left > 1; left -= left / 2)
        found += found[left / 2].address <= address ? left / 2 : 0;
    return found;
}

bool raw_input_read(const struct raw_input *raw_input, const struct segment *segment, uint64_t address,
                    size_t size, struct buffer *out, struct error *err)
{
    uint64_t offset = segment->offset + (address - segment->address);
    out->size = 0;
    if (segment->fd < 0)
        return spool_read(&raw_input->copy, offset, size, out, err);
    char *to = buffer_reserve(out, size);
    out->size = size;
    return file_read_at(segment->fd, "the input", offset, to, size, err);
}

bool raw_input_segment(const struct raw_input *raw_input, size_t index, struct batch *batch,
                       struct batch_ref *ref, struct error *err)
{
    if (index == raw_input->count)
        return true;
    const struct segment *segment = &raw_input->segments[index];
    *ref = (struct batch_ref){.address = segment->address};
    batch->codec = segment->codec;
    batch->first = segment->first;
    if (segment->size &&
        !raw_input_read(raw_input, segment, segment->address, segment->size, &batch->data, err))
        return false;
    buffer_string(&batch->data); /* simdjson looks one byte past a broken row when it picks an error */
    return true;
}

bool raw_input_refuse_changed(struct error *err)
{
    error_set(err, ERROR_INPUT, "the input changed while it was being read");
    return error_hint(err, "nothing was published; run again once the export is finished");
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

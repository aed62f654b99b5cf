/* Lets a row's raw bytes be read again: from the user's own file if that can be read twice, and otherwise
 * from a copy. An address counts bytes of input. */
#pragma once

#include "codec/source.h"
#include "diff/spool.h"

/* Finding a row's line number means decoding its segment up to it. */
enum { SEGMENT_BYTES = 2 * 1024 * 1024 };

/* Neighbouring batches of one codec. It has no bytes for a header with no rows. */
struct segment {
    const struct codec *codec;
    uint64_t address, offset, first;
    uint32_t size;
    int fd; /* -1 for the copy */
};

struct raw_input {
    struct spool copy;
    struct segment *segments;
    size_t count, capacity;
    uint64_t size;
};

/* What raw_input_add() leaves to be done by raw_input_fill(). */
struct batch_ref {
    uint64_t address;
    uint64_t offset;
    struct bytes unwritten;
};

void raw_input_free(struct raw_input *raw_input);

/* One thread at a time, in input order. */
bool raw_input_add(struct raw_input *raw_input, const struct batch *batch, struct batch_ref *out,
                   struct error *err);

/* From any thread. It can be left out for a batch that will never be read. */
bool raw_input_fill(const struct raw_input *raw_input, const struct batch_ref *ref, struct error *err);

/* These are for any thread, once nothing more is added. */
const struct segment *raw_input_find(const struct raw_input *raw_input, uint64_t address);
bool raw_input_read(const struct raw_input *raw_input, const struct segment *segment, uint64_t address,
                    size_t size, struct buffer *out, struct error *err);

/* Reads a whole segment as a batch. The one after the last leaves the batch with no codec. */
bool raw_input_segment(const struct raw_input *raw_input, size_t index, struct batch *batch,
                       struct batch_ref *ref, struct error *err);

/* For when what was read again is not what it was. Returns false. */
bool raw_input_refuse_changed(struct error *err);

/* One thread's decoders for the codecs that it met last. A zeroed struct has none. */
struct decoders {
    const struct codec *codecs[32];
    struct decoder *decoders[32];
    size_t next;
};

struct decoder *decoders_get(struct decoders *decoders, const struct codec *codec);
void decoders_free(struct decoders *decoders);

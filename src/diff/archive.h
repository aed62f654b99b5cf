/* Where the raw bytes of every row can be found again: in the user's own file if it
 * can be read twice, and otherwise in a copy. An address counts bytes of input. */
#pragma once

#include "codec/source.h"
#include "diff/spool.h"

/* Neighbouring batches of one codec. */
struct segment {
    const struct codec *codec;
    uint64_t address, offset, first;
    uint32_t size;
    int fd; /* -1 for the copy */
};

struct archive {
    struct spool copy;
    struct segment *segments;
    size_t count, capacity;
    uint64_t size;
};

/* What archive_add() leaves to be done by archive_fill(). */
struct archived {
    uint64_t address;
    uint64_t offset;
    struct bytes unwritten;
};

void archive_free(struct archive *archive);

/* One thread at a time, in input order. */
bool archive_add(struct archive *archive, const struct batch *batch, struct archived *out, struct error *err);

/* From any thread. It can be left out for a batch that will never be read. */
bool archive_fill(const struct archive *archive, const struct archived *archived, struct error *err);

/* These are for any thread, once nothing more is added. */
const struct segment *archive_find(const struct archive *archive, uint64_t address);
bool archive_read(const struct archive *archive, const struct segment *segment, uint64_t address, size_t size,
                  struct buffer *out, struct error *err);

/* One thread's decoders for the codecs that it met last. A zeroed struct has none. */
struct decoders {
    const struct codec *codecs[32];
    struct decoder *decoders[32];
    size_t next;
};

struct decoder *decoders_get(struct decoders *decoders, const struct codec *codec);
void decoders_free(struct decoders *decoders);

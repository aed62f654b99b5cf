#include "source/fingerprint_codec.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/memory.h"

struct fingerprint_codec {
    struct codec codec;
    const struct codec *inner;
    struct shape shape; /* borrows the inner one's columns */
    struct fingerprint_rule rule;
};

struct fingerprint_decoder {
    struct decoder decoder;
    const struct fingerprint_codec *codec;
    struct decoder *inner;
    struct arena fingerprints; /* of the batch so far */
    struct buffer scratch;
};

static void decoder_start(struct decoder *decoder, struct bytes data, uint64_t first)
{
    struct fingerprint_decoder *self = (struct fingerprint_decoder *)decoder;
    arena_reset(&self->fingerprints);
    self->inner->start(self->inner, data, first);
}

static enum decoded decoder_next(struct decoder *decoder, struct row *row, struct error *err)
{
    struct fingerprint_decoder *self = (struct fingerprint_decoder *)decoder;
    const struct fingerprint_rule *rule = &self->codec->rule;
    enum decoded outcome = self->inner->next(self->inner, row, err);
    decoder->span = self->inner->span;
    decoder->raw = self->inner->raw;
    decoder->fingerprint = (struct bytes){0};
    row->shape = &self->codec->shape;
    row->trusted = MIN_OF(row->trusted, rule->width);
    if (outcome == DECODED_ROW) {
        char *stored = arena_alloc(&self->fingerprints, STORED_FINGERPRINT_BYTES);
        fingerprint_store(fingerprint_of_row(rule, row->cells, &self->scratch), stored);
        decoder->fingerprint = (struct bytes){stored, STORED_FINGERPRINT_BYTES};
    }
    return outcome;
}

static void decoder_place(struct decoder *decoder, struct buffer *out)
{
    struct decoder *inner = ((struct fingerprint_decoder *)decoder)->inner;
    inner->place(inner, out);
}

static void decoder_show(struct decoder *decoder, struct buffer *out)
{
    struct decoder *inner = ((struct fingerprint_decoder *)decoder)->inner;
    inner->show(inner, out);
}

static void decoder_close(struct decoder *decoder)
{
    struct fingerprint_decoder *self = (struct fingerprint_decoder *)decoder;
    self->inner->close(self->inner);
    arena_free(&self->fingerprints);
    buffer_free(&self->scratch);
    free(self);
}

static struct decoder *codec_open(const struct codec *codec)
{
    struct fingerprint_decoder *self = memory_new(1, sizeof *self);
    self->decoder = (struct decoder){
        .start = decoder_start, .next = decoder_next, .place = decoder_place, .close = decoder_close};
    self->codec = (const struct fingerprint_codec *)codec;
    self->inner = self->codec->inner->open(self->codec->inner);
    self->decoder.show = self->inner->show ? decoder_show : NULL;
    return &self->decoder;
}

struct codec *fingerprint_codec_new(const struct codec *inner, const struct fingerprint_rule *rule)
{
    struct fingerprint_codec *self = memory_new(1, sizeof *self);
    *self = (struct fingerprint_codec){.codec = {.open = codec_open, .shape = &self->shape},
                                       .inner = inner,
                                       .shape = *inner->shape,
                                       .rule = *rule};
    self->shape.id = shape_new_id();
    self->shape.columns.count = rule->width;
    self->rule.columns = (void *)memory_copy(rule->columns, rule->column_count * sizeof *rule->columns);
    return &self->codec;
}

void fingerprint_codec_free(struct codec *codec)
{
    if (codec)
        free(((struct fingerprint_codec *)codec)->rule.columns);
    free(codec);
}

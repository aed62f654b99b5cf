/* A batch is datums, each after its length, so that a bad one does not hide the next. */
#include "codec/avro/source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/container.h"
#include "codec/avro/datum.h"
#include "codec/raw_rows.h"

struct file_codec {
    struct codec codec;
    const struct schema *schema;
    char *name;
};

struct file_source {
    struct source source;
    struct file_codec codec;
    struct schema *bare;
    struct container *container;
    uint64_t rows;
    bool announced; /* a file with no rows still has a schema to show */
};

struct file_decoder {
    struct decoder decoder;
    const struct file_codec *codec;
    struct json_parser *parser;
    struct arena arena;
    struct bytes rest;
    uint64_t next_row;
};

static void decoder_start(struct decoder *decoder, struct bytes data, uint64_t first)
{
    struct file_decoder *self = (struct file_decoder *)decoder;
    self->rest = data;
    self->next_row = first;
}

static enum decoded decoder_next(struct decoder *decoder, struct row *row, struct error *err)
{
    struct file_decoder *self = (struct file_decoder *)decoder;
    const char *start = self->rest.data;
    if (!bytes_take_sized(&self->rest, &decoder->raw))
        return DECODED_END;
    decoder->span = (struct bytes){start, (size_t)(self->rest.data - start)};
    self->next_row++;
    arena_reset(&self->arena);
    bool ok = datum_decode_row(self->codec->schema, decoder->raw, self->parser, &self->arena, row, err);
    return ok ? DECODED_ROW : DECODED_BAD;
}

static size_t decoder_split(struct decoder *decoder, struct bytes *rest, uint64_t *first,
                            struct raw_row *rows, size_t most)
{
    return raw_rows_sized(rest, first, ((struct file_decoder *)decoder)->codec->codec.shape, rows, most);
}

static void describe(const struct codec *codec, struct buffer *out)
{
    (void)codec;
    buffer_add_string(out, "avro");
}

static void decoder_place(struct decoder *decoder, struct buffer *out)
{
    const struct file_decoder *self = (struct file_decoder *)decoder;
    buffer_format(out, "%s row %" PRIu64, self->codec->name, self->next_row - 1);
}

static void decoder_close(struct decoder *decoder)
{
    struct file_decoder *self = (struct file_decoder *)decoder;
    json_parser_free(self->parser);
    arena_free(&self->arena);
    free(self);
}

static struct decoder *codec_open(const struct codec *codec)
{
    struct file_decoder *self = memory_new(1, sizeof *self);
    self->decoder = (struct decoder){.start = decoder_start,
                                     .next = decoder_next,
                                     .split = decoder_split,
                                     .place = decoder_place,
                                     .close = decoder_close};
    self->codec = (const struct file_codec *)codec;
    self->parser = json_parser_new();
    return &self->decoder;
}

static bool source_next(struct source *source, struct batch *batch, struct error *err)
{
    struct file_source *self = (struct file_source *)source;
    batch->first = self->rows + 1;
    buffer_reserve(&batch->data, 0);
    while (batch->data.size < BATCH_BYTES) {
        struct bytes datum;
        if (!container_next(self->container, &datum, err))
            return false;
        if (!datum.data)
            break;
        buffer_add_sized(&batch->data, datum);
        self->rows++;
    }
    if (batch->data.size || !self->announced)
        batch->codec = &self->codec.codec;
    self->announced = true;
    return true;
}

static void source_close(struct source *source)
{
    struct file_source *self = (struct file_source *)source;
    container_close(self->container);
    schema_free(self->bare);
    free(self->codec.name);
    free(self);
}

bool avro_source_open(struct byte_stream *stream, const char *name, const struct input_options *options,
                      struct source **out, struct error *err)
{
    struct file_source *self = memory_new(1, sizeof *self);
    self->source = (struct source){.next = source_next, .close = source_close};
    bool ok = (!options->schema_file || schema_load(options->schema_file, &self->bare, err)) &&
              container_open(stream, self->bare, &self->container, err);
    const struct schema *schema = ok ? container_schema(self->container) : NULL;
    if (!ok || !(schema_has_rows(schema, err) || error_wrap(err, "%s", name))) {
        source_close(&self->source);
        return false;
    }
    self->codec =
        (struct file_codec){.codec = {.open = codec_open, .describe = describe, .shape = &schema->shape},
                            .schema = schema,
                            .name = memory_string(name)};
    *out = &self->source;
    return true;
}

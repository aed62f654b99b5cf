/* How Kafka records lie in a batch, and the decoder that reads them. A batch never outlives its process. */
#pragma once

#include "codec/avro/schema.h"
#include "codec/input.h"
#include "codec/source.h"

enum batch_record_kind {
    BATCH_RECORD,   /* a whole record value, in any format */
    BATCH_JSON_ROW, /* one row of a record that holds a table */
    BATCH_AVRO_ROW, /* likewise; in place of a value id is the address of its schema */
};

/* Unaligned, and followed by the five runs of bytes whose sizes it gives, in this order. */
struct batch_record {
    struct origin origin;
    uint32_t key_size, value_size;
    uint8_t key_id_size, value_id_size;
    uint8_t kind;
    bool caseless;
    uint32_t masked_size;
};

struct record_codec {
    struct codec codec;
    const char *topic;
    const struct input_options *options;
    const struct schema *bare; /* or NULL */
};

/* The `open` and `describe` of a record_codec. */
struct decoder *record_decoder_open(const struct codec *codec);
void record_codec_describe(const struct codec *codec, struct buffer *out);

/* As next(), but the row is the record value's alone, with its hidden columns. */
enum decoded record_decoder_next_value(struct decoder *decoder, struct row *row, struct error *err);

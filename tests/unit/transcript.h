/* Reads some bytes as a file and writes down all that came of it, for unit tests and fuzzers.
 *
 * A good row is a line of JSON. A bad one is "PLACE: CAUSE (TRUSTED CELLS)". A rejected file is
 * only "rejected: CAUSE; HINT". It aborts if a row's span, decoded alone, gives another row. */
#pragma once

#include <stdlib.h>

#include "source/detect.h"
#include "json/parse.h"
#include "json/write.h"

static inline void transcribe_cells(const struct row *row, size_t count, struct buffer *out)
{
    buffer_add_char(out, '{');
    for (size_t i = 0; i < count; i++) {
        size_t column = row->order ? row->order[i] : i;
        if (i)
            buffer_add_char(out, ',');
        json_write_text(out, row->shape->columns.items[column].name);
        buffer_add_char(out, ':');
        json_write(out, &row->cells[column]);
    }
    buffer_add_char(out, '}');
}

static inline void transcribe_row(const struct row *row, struct buffer *out)
{
    size_t start = out->size;
    transcribe_cells(row, row->order ? row->order_count : row->shape->columns.count, out);
    if (!json_valid_utf8(bytes_from(buffer_bytes(out), start)))
        abort();
    buffer_add_string(out, row->was_short ? " short\n" : "\n");
}

static inline void check_span(const struct codec *codec, struct bytes span, struct bytes want)
{
    struct buffer copy = {0}, got = {0};
    struct decoder *decoder = codec->open(codec);
    struct row row;
    struct error err;
    buffer_set(&copy, span);
    decoder->start(decoder, buffer_bytes(&copy), 1);
    if (decoder->next(decoder, &row, &err) != DECODED_ROW)
        abort();
    transcribe_row(&row, &got);
    if (!bytes_equal(buffer_bytes(&got), want) || decoder->next(decoder, &row, &err) != DECODED_END)
        abort();
    decoder->close(decoder);
    buffer_free(&copy);
    buffer_free(&got);
}

static inline bool transcribe_batch(const struct batch *batch, struct buffer *out, struct error *err)
{
    struct decoder *decoder = batch->codec->open(batch->codec);
    decoder->start(decoder, buffer_bytes(&batch->data), batch->first);
    struct row row;
    enum decoded decoded;
    while ((decoded = decoder->next(decoder, &row, err)) == DECODED_ROW || decoded == DECODED_BAD) {
        size_t start = out->size;
        if (decoded == DECODED_ROW) {
            transcribe_row(&row, out);
            check_span(batch->codec, decoder->span, bytes_from(buffer_bytes(out), start));
            continue;
        }
        decoder->place(decoder, out);
        buffer_format(out, ": %s ", err->message);
        transcribe_cells(&row, row.trusted, out);
        buffer_add_char(out, '\n');
    }
    decoder->close(decoder);
    return decoded == DECODED_END;
}

/* The caller frees the result. */
static inline struct buffer transcribe(struct bytes file, const struct input_options *options,
                                       size_t batch_bytes)
{
    struct byte_stream *stream = byte_stream_of_bytes("in", file);
    struct source *source = NULL;
    struct buffer out = {0};
    struct batch batch = {0};
    struct error err;
    bool ok = detect_source(&stream, options, batch_bytes, &source, &err);
    while (ok) {
        batch = (struct batch){.data = {batch.data.data, 0, batch.data.capacity}, .fd = -1};
        ok = source->next(source, &batch, &err);
        if (!ok || !batch.codec)
            break;
        ok = transcribe_batch(&batch, &out, &err);
    }
    if (!ok) {
        out.size = 0;
        buffer_format(&out, "rejected: %s; %s", err.message, err.hint);
    }
    if (source)
        source->close(source);
    byte_stream_close(stream);
    buffer_free(&batch.data);
    return out;
}

/* As transcribe(), but it also aborts if batches of `small_bytes` give another result. */
static inline struct buffer transcribe_twice(struct bytes file, const struct input_options *options,
                                             size_t small_bytes)
{
    struct buffer whole = transcribe(file, options, BATCH_BYTES);
    struct buffer pieces = transcribe(file, options, small_bytes);
    if (!bytes_equal(buffer_bytes(&whole), buffer_bytes(&pieces)))
        abort();
    buffer_free(&pieces);
    return whole;
}

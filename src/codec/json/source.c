/* JSON Lines are split at line ends, unparsed. Any other layout is scanned, and its rows are copied into
 * batches with a NUL after each. So one decoder serves both, and a bad row never hides its neighbours. */
#include "codec/json/source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "codec/column_names.h"
#include "codec/connect/envelope.h"
#include "codec/json/rows.h"
#include "codec/json/split.h"
#include "codec/lines.h"
#include "codec/raw_rows.h"

enum { SAMPLE_BYTES = 64 * 1024 };

struct json_codec {
    struct codec codec;
    const char *name;
    enum input_format format;
    char row_end;
    const char *comment; /* or NULL */
    const char *unit;    /* what places count */
    struct shape named;  /* --columns, for rows that are arrays */
};

struct json_source {
    struct source source;
    struct json_codec codec;
    struct lines lines;
    struct json_split *split; /* NULL for JSON Lines, and at the end */
    uint64_t rows;            /* that the splitter has given */
};

struct json_decoder {
    struct decoder decoder;
    const struct json_codec *codec;
    struct json_rows *rows;
    struct connect *connect; /* NULL until an envelope is met */
    struct bytes rest;
    uint64_t number; /* of the next line or row */
};

static void decoder_start(struct decoder *decoder, struct bytes data, uint64_t first)
{
    struct json_decoder *self = (struct json_decoder *)decoder;
    self->rest = data;
    self->number = first;
}

/* For text whose `first` character that is not white space opens no object. */
static enum decoded decode_other(struct json_decoder *self, char first, struct bytes text, struct row *row,
                                 struct error *err)
{
    if (first == '[' && self->codec->named.columns.count)
        return json_rows_decode_array(self->rows, &self->codec->named, text, row, err);
    enum decoded decoded = json_rows_decode(self->rows, text, row, err);
    if (first == '[')
        error_put_hint(err, "if each row is an array, name its values with --columns");
    else if (first == '#' || first == '/' || first == '`')
        error_put_hint(
            err, "JSON has no comments; skip such lines with --comment, or last ones with --skip-footer");
    return decoded;
}

/* Some APIs give the names as a first array. */
static bool is_header(const struct json_codec *codec, const struct row *row)
{
    for (size_t i = 0; row->shape == &codec->named && i < codec->named.columns.count; i++)
        if (row->cells[i].kind != VALUE_TEXT ||
            !text_equal_caseless(value_bytes(&row->cells[i]), codec->named.columns.items[i].name))
            return false;
    return row->shape == &codec->named && codec->named.columns.count > 1;
}

static enum decoded decode(struct json_decoder *self, struct bytes text, struct row *row, struct error *err)
{
    enum input_format format = self->codec->format;
    if (format == INPUT_CONNECT || (format == INPUT_AUTO && connect_may_be_envelope(text))) {
        if (!self->connect)
            self->connect = connect_new();
        *row = (struct row){0};
        enum connect_result result = connect_read_row(self->connect, &text, row, err);
        if (result != CONNECT_PLAIN)
            return result == CONNECT_READ ? DECODED_ROW : DECODED_BAD;
    }
    enum decoded decoded = json_rows_decode(self->rows, text, row, err);
    row->is_raw_json = text.size == self->decoder.raw.size;
    return decoded;
}

static enum decoded decoder_next(struct decoder *decoder, struct row *row, struct error *err)
{
    struct json_decoder *self = (struct json_decoder *)decoder;
    while (self->rest.size) {
        struct bytes text = self->rest;
        const char *end = memchr(text.data, self->codec->row_end, text.size);
        text.size = end ? (size_t)(end - text.data) : text.size;
        decoder->span = (struct bytes){text.data, text.size + (end != NULL)};
        self->rest = bytes_from(self->rest, decoder->span.size);
        self->number++;
        text.size -= text.size && text.data[text.size - 1] == '\r';
        decoder->raw = text;
        if (text.size > LIMIT_ROW_BYTES) {
            lines_refuse_long_row(err);
            return DECODED_FAILED;
        }
        if (text.size && text.data[0] == '{')
            return decode(self, text, row, err);
        struct bytes trimmed =
            text_trim(lines_without_comments(text, self->codec->row_end ? self->codec->comment : NULL));
        if (!trimmed.size)
            continue;
        enum decoded decoded = trimmed.data[0] == '{' ? decode(self, text, row, err)
                                                      : decode_other(self, trimmed.data[0], text, row, err);
        if (decoded != DECODED_ROW || !is_header(self->codec, row))
            return decoded;
    }
    return DECODED_END;
}

static size_t decoder_split(struct decoder *decoder, struct bytes *rest, uint64_t *first,
                            struct raw_row *rows, size_t most)
{
    return raw_rows_ended_by(((struct json_decoder *)decoder)->codec->row_end, rest, first, NULL, rows, most);
}

static void describe(const struct codec *codec, struct buffer *out)
{
    const struct json_codec *self = (const struct json_codec *)codec;
    buffer_format(out, "json %d %d", self->format, self->row_end);
}

static void decoder_place(struct decoder *decoder, struct buffer *out)
{
    struct json_decoder *self = (struct json_decoder *)decoder;
    buffer_format(out, "%s %s %" PRIu64, self->codec->name, self->codec->unit, self->number - 1);
}

static void decoder_close(struct decoder *decoder)
{
    struct json_decoder *self = (struct json_decoder *)decoder;
    json_rows_free(self->rows);
    if (self->connect)
        connect_free(self->connect);
    free(self);
}

static struct decoder *decoder_open(const struct codec *codec)
{
    struct json_decoder *self = memory_new(1, sizeof *self);
    self->decoder = (struct decoder){.start = decoder_start,
                                     .next = decoder_next,
                                     .split = decoder_split,
                                     .place = decoder_place,
                                     .close = decoder_close};
    self->codec = (const struct json_codec *)codec;
    self->rows = json_rows_new();
    return &self->decoder;
}

static struct whole_rows find_whole_rows(const struct lines *lines, struct bytes text)
{
    (void)lines;
    const char *last = memrchr(text.data, '\n', text.size);
    if (!last)
        return (struct whole_rows){0};
    struct line_counter counter = {text.data, 0};
    return (struct whole_rows){(size_t)(last + 1 - text.data),
                               line_counter_advance(&counter, last + 1, LINE_ENDS_FEED)};
}

static bool check_tail(struct lines *lines, struct bytes tail, struct error *err)
{
    (void)lines;
    tail = text_trim(tail);
    if (tail.size && (tail.data[0] == '{' || tail.data[0] == '[') && !json_split_measure(tail))
        return lines_refuse_truncated("the last line has an open quote or bracket", err);
    return true;
}

static bool next_lines(struct source *source, struct batch *batch, struct error *err)
{
    struct json_source *self = (struct json_source *)source;
    return lines_next(&self->lines, &self->codec.codec, batch, err);
}

static void add_row(struct buffer *data, struct bytes row)
{
    char *copy = buffer_reserve(data, row.size + 1), *end = copy + row.size;
    memcpy(copy, row.data, row.size);
    /* A NUL is never valid JSON, and no more is the control that replaces it. */
    while ((copy = memchr(copy, '\0', (size_t)(end - copy))))
        *copy = '\x01';
    *end = '\0';
    data->size += row.size + 1;
}

static bool split_piece(struct json_source *self, struct bytes piece, struct buffer *data, struct error *err)
{
    struct bytes rest = piece, row;
    bool ok = piece.size || json_split_finish(self->split, err);
    while (ok && rest.size) {
        ok = json_split_next(self->split, &rest, &row, err);
        if (ok && row.data) {
            add_row(data, row);
            self->rows++;
        }
    }
    struct line_counter counter = {piece.data, self->lines.number};
    self->lines.number = line_counter_advance(&counter, rest.data, LINE_ENDS_FEED);
    return ok || error_wrap(err, "%s line %" PRIu64, self->codec.name, self->lines.number);
}

static bool next_documents(struct source *source, struct batch *batch, struct error *err)
{
    struct json_source *self = (struct json_source *)source;
    batch->first = self->rows + 1;
    while (self->split && !batch->data.size) {
        struct bytes piece;
        if (!byte_stream_peek(self->lines.stream, self->lines.batch_bytes, &piece, err) ||
            !split_piece(self, piece, &batch->data, err))
            return false;
        byte_stream_skip(self->lines.stream, piece.size);
        if (!piece.size) {
            json_split_free(self->split);
            self->split = NULL;
        }
    }
    batch->codec = batch->data.size ? &self->codec.codec : NULL;
    return true;
}

static void source_close(struct source *source)
{
    struct json_source *self = (struct json_source *)source;
    json_split_free(self->split);
    columns_free(&self->codec.named.columns);
    free(source);
}

/* Whether each line is meant as one row, even if the first is broken. */
static bool is_lines(struct bytes sample, const struct input_options *options)
{
    sample = text_trim(lines_without_comments(sample, options->comment));
    /* An array that starts with a plain value is a row, not a list of rows. */
    if (options->columns.count && sample.size && sample.data[0] == '[') {
        struct bytes inside = text_trim(bytes_from(sample, 1));
        return inside.size && !strchr("[{]", inside.data[0]);
    }
    if (!sample.size || sample.data[0] != '{')
        return !sample.size || sample.data[0] != '[';
    const char *line_end = memchr(sample.data, '\n', sample.size);
    size_t line_size = line_end ? (size_t)(line_end - sample.data) : sample.size;
    size_t size = json_split_measure(sample);
    if (size > line_size)
        return false;
    if (size) {
        struct bytes after = text_trim((struct bytes){sample.data + size, line_size - size});
        return !after.size || (after.data[0] != '{' && after.data[0] != '[');
    }
    /* A document that goes on over many lines indents what is inside it. */
    struct bytes later = text_trim(bytes_from(sample, line_size));
    return !later.size || (later.data[0] == '{' && later.data[-1] == '\n');
}

bool json_source_open(struct byte_stream *stream, const struct input_options *options, size_t batch_bytes,
                      struct source **out, struct error *err)
{
    struct bytes sample;
    if (!byte_stream_peek(stream, SAMPLE_BYTES, &sample, err))
        return false;
    bool lines = !options->rows_at && (options->format == INPUT_JSONL || is_lines(sample, options));
    struct bytes uncommented = lines ? sample : lines_without_comments(sample, options->comment);
    uint64_t first_line =
        line_counter_advance(&(struct line_counter){sample.data, 1}, uncommented.data, LINE_ENDS_FEED);
    byte_stream_skip(stream, sample.size - uncommented.size);
    struct json_source *self = memory_new(1, sizeof *self);
    self->source = (struct source){.next = lines ? next_lines : next_documents, .close = source_close};
    self->codec = (struct json_codec){{.open = decoder_open, .describe = describe},
                                      stream->name,
                                      options->format,
                                      lines ? '\n' : '\0',
                                      options->comment,
                                      lines ? "line" : "row",
                                      {.id = shape_new_id()}};
    if (!column_names_take("--columns", &options->columns, TYPE_UNKNOWN, &self->codec.named.columns, err)) {
        source_close(&self->source);
        return false;
    }
    self->lines =
        (struct lines){.stream = stream,
                       .batch_bytes = batch_bytes,
                       .number = first_line,
                       .long_row_hint = "if the rows are in an array inside it, name that with --rows-at",
                       .find_whole_rows = find_whole_rows,
                       .check_tail = check_tail};
    self->split = lines ? NULL : json_split_new(options->rows_at, LONE_OBJECT_IS_ROW);
    *out = &self->source;
    return true;
}

bool json_source_open_rows(struct byte_stream *stream, size_t batch_bytes, struct source **out,
                           struct error *err)
{
    if (!json_source_open(stream, &(struct input_options){.format = INPUT_JSONL}, batch_bytes, out, err))
        return false;
    ((struct json_source *)*out)->codec.unit = "row";
    return true;
}

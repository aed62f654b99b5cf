#include "codec/csv/source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hints.h"
#include "base/memory.h"
#include "codec/csv/header.h"
#include "codec/csv/raw_rows.h"
#include "codec/trailer.h"
#include "json/parse.h"

enum { MOST_SPARE_CELLS = 64 };

struct csv_source {
    struct source source;
    struct codec codec;
    struct lines lines;
    struct csv_header header;
    const struct input_options *options;
    const char *name;
    bool declared;         /* some batch has carried the codec, and so the columns */
    bool may_all_be_short; /* the rows so far, if any, have `short_width` cells, and that is too few */
    size_t short_width;
};

struct csv_decoder {
    struct decoder decoder;
    const struct csv_source *file;
    struct csv_cells cells;
    unsigned slow_path_traits; /* those that take a row off the fast path */
    struct bytes rest;
    struct line_counter counter;
    size_t readings_left; /* for a row with too many cells: how many longer first cells reread() can offer */
    size_t reading_bytes;
};

#define FILE_OF(pointer, member)                                                                             \
    ((const struct csv_source *)((const char *)(pointer)-offsetof(struct csv_source, member)))

static void decoder_start(struct decoder *decoder, struct bytes data, uint64_t first)
{
    struct csv_decoder *self = (struct csv_decoder *)decoder;
    self->rest = data;
    self->counter = (struct line_counter){data.data, first};
}

static bool check_width(const struct csv_decoder *self, struct error *err)
{
    const struct csv_header *header = &self->file->header;
    size_t count = self->cells.line.cells, named = header->shape.columns.count;
    const char *names = self->file->options->columns.count ? "--columns" : "the header";
    if (count > header->width) {
        error_put(err, ERROR_INPUT, "%zu cells, but %s has %zu", count, names, header->width);
        if (csv_seems_escaped(header->syntax, self->decoder.raw, header->syntax.delimiter))
            return error_hint(err, "if a backslash escapes the separator in this file, pass --escape '\\'");
        return error_hint(err, "quote a cell that holds the separator; if the "
                               "separator or header was misread, pass --delimiter or --skip-lines");
    }
    for (size_t i = named; i < count; i++) {
        if (text_trim(value_bytes(&self->cells.values[i])).size) {
            error_put(err, ERROR_INPUT, "cell %zu has a value, but the header names only %zu", i + 1, named);
            return error_hint(err, "name that column in the header");
        }
    }
    return true;
}

/* A header comes again among the rows when files were joined with cat. */
static bool repeats_header(const struct csv_header *header, struct bytes row)
{
    const struct bytes byte_order_mark = BYTES("\xef\xbb\xbf");
    if (row.size > byte_order_mark.size && memcmp(row.data, byte_order_mark.data, byte_order_mark.size) == 0)
        row = bytes_from(row, byte_order_mark.size);
    return bytes_equal(row, buffer_bytes(&header->row));
}

/* Most programs that write tabs quote nothing. Then two stray quotes would make one row of all the lines
 * between them, and the rest would look deleted. */
static bool quotes_span_rows(const struct csv_decoder *self)
{
    const struct csv_header *header = &self->file->header;
    struct bytes rest = self->decoder.raw;
    if (!(self->cells.line.traits & self->slow_path_traits & CSV_QUOTED) ||
        !(memchr(rest.data, '\n', rest.size) || memchr(rest.data, '\r', rest.size)))
        return false;
    struct csv_syntax unquoted = header->syntax;
    unquoted.quote = '\0';
    size_t rows = 0;
    while (rest.size) {
        struct csv_line line = self->cells.scanner->split(unquoted, rest, NULL, 0);
        bool is_row = text_trim((struct bytes){rest.data, line.size}).size && !(line.traits & CSV_COMMENT);
        if (is_row && (line.cells < header->shape.columns.count || line.cells > header->width))
            return false;
        rows += is_row;
        rest = bytes_from(rest, MIN_OF(line.size + 1, rest.size));
    }
    return rows > 1;
}

/* For a row that is not simply ASCII and as wide as the names. */
static bool check_row(struct csv_decoder *self, struct row *row, struct error *err)
{
    struct csv_cells *cells = &self->cells;
    size_t named = row->shape->columns.count;
    for (size_t i = cells->line.cells; i < named; i++)
        cells->values[i] = (struct value){0};
    row->was_short = cells->line.cells < named;
    self->readings_left = 0;
    /* An unclosed quote may have taken in whole rows, so no cell is trusted as the key. */
    if (cells->misquoted)
        return csv_refuse_misquoted(cells->syntax, self->decoder.raw, err);
    if (repeats_header(&self->file->header, self->decoder.raw)) {
        row->trusted = named;
        error_put(err, ERROR_INPUT, "the header is repeated");
        return error_hint(err, "name the files that were joined one by one");
    }

    bool fits = check_width(self, err);
    bool is_utf8 = !(cells->line.traits & CSV_NOT_ASCII) || json_valid_utf8(self->decoder.raw);
    if (fits && is_utf8)
        return true;
    /* A stray separator shifts every cell after it, so only the first cell is trusted. The separator may be
     * inside that cell, so reread() also offers it joined to the cells that follow. */
    size_t spare = fits ? 0 : cells->line.cells - named,
           sure = fits ? named : is_utf8 && !cells->syntax.dialect && spare <= MOST_SPARE_CELLS;
    self->readings_left = sure && self->decoder.raw.data[0] != cells->syntax.quote ? spare : 0;
    self->reading_bytes = cells->ends[0];
    while (row->trusted < sure && json_valid_utf8(value_bytes(&cells->values[row->trusted])))
        row->trusted++;
    return !is_utf8 && csv_refuse_encoding(err);
}

OUT_OF_LINE static enum decoded decode_slow_path(struct csv_decoder *self, struct row *row, struct error *err)
{
    if (!quotes_span_rows(self))
        return check_row(self, row, err) ? DECODED_ROW : DECODED_BAD;
    error_put(err, ERROR_INPUT, "a quoted cell spans lines that would each be a whole row");
    error_put_hint(
        err, "pass --quote none if quotes are only text in this file, or --quote '\"' if they enclose cells");
    return DECODED_FAILED;
}

INLINE_CALLEES static enum decoded decoder_next(struct decoder *decoder, struct row *row, struct error *err)
{
    struct csv_decoder *self = (struct csv_decoder *)decoder;
    struct csv_cells *cells = &self->cells;
    const struct shape *shape = &self->file->header.shape;
    for (bool found = false; !found;) {
        if (!self->rest.size)
            return DECODED_END;
        found = csv_cells_read(cells, self->rest);
        decoder->span = (struct bytes){self->rest.data, cells->size};
        decoder->raw = (struct bytes){self->rest.data, cells->line.size};
        self->rest = bytes_from(self->rest, cells->size);
        if (cells->line.size > LIMIT_ROW_BYTES) {
            lines_refuse_long_row(err);
            return DECODED_FAILED;
        }
    }
    *row = (struct row){.shape = shape, .cells = cells->values};
    if (cells->line.cells == shape->columns.count && !cells->misquoted &&
        !(cells->line.traits & self->slow_path_traits) &&
        !bytes_equal(decoder->raw, buffer_bytes(&self->file->header.row)))
        return DECODED_ROW;
    return decode_slow_path(self, row, err);
}

INLINE_CALLEES static bool decoder_skim(struct decoder *decoder, struct bytes span, size_t wanted,
                                        struct row *row)
{
    struct csv_decoder *self = (struct csv_decoder *)decoder;
    const struct csv_header *header = &self->file->header;
    struct csv_cells *cells = &self->cells;
    if (header->syntax.dialect || !csv_cells_read_first(cells, span, wanted))
        return false;
    const struct bytes raw = {span.data, cells->line.size};
    const unsigned doubtful = CSV_AFTER_QUOTE | CSV_OPEN_QUOTE | (self->slow_path_traits & CSV_QUOTED);
    *row = (struct row){.shape = &header->shape, .cells = cells->values};
    return cells->size == span.size && cells->line.cells == header->shape.columns.count &&
           !(cells->line.traits & doubtful) && !cells->misquoted && !repeats_header(header, raw) &&
           (!(cells->line.traits & CSV_NOT_ASCII) || json_valid_utf8(raw));
}

static bool decoder_reread(struct decoder *decoder, struct row *row)
{
    struct csv_decoder *self = (struct csv_decoder *)decoder;
    (void)row; /* its cells are the decoder's */
    if (!self->readings_left)
        return false;
    self->readings_left--;
    struct bytes rest = bytes_from(decoder->raw, self->reading_bytes + 1);
    const char *end = memchr(rest.data, self->cells.syntax.delimiter, rest.size);
    self->reading_bytes = end ? (size_t)(end - decoder->raw.data) : decoder->raw.size;
    self->cells.values[0] = csv_cell((struct bytes){decoder->raw.data, self->reading_bytes});
    return true;
}

static size_t decoder_split(struct decoder *decoder, struct bytes *rest, uint64_t *first,
                            struct raw_row *rows, size_t most)
{
    const struct csv_header *header = &((struct csv_decoder *)decoder)->file->header;
    return csv_raw_rows(header->syntax, rest, first, &header->shape, rows, most);
}

static void describe(const struct codec *codec, struct buffer *out)
{
    const struct csv_header *header = &FILE_OF(codec, codec)->header;
    const struct csv_syntax *syntax = &header->syntax;
    buffer_format(out, "csv %d %d %d %d %zu ", syntax->delimiter, syntax->spaced, syntax->quote,
                  syntax->dialect ? syntax->dialect->escape : -1, header->width);
    if (syntax->dialect) {
        buffer_add_sized(out, syntax->dialect->delimiter_rest);
        buffer_add_sized(out, syntax->dialect->comment);
    }
    buffer_add_sized(out, buffer_bytes(&header->row));
}

static void decoder_place(struct decoder *decoder, struct buffer *out)
{
    struct csv_decoder *self = (struct csv_decoder *)decoder;
    buffer_format(out, "%s line %" PRIu64, self->file->name,
                  line_counter_advance(&self->counter, decoder->span.data, LINE_ENDS_ANY));
}

static void decoder_close(struct decoder *decoder)
{
    csv_cells_free(&((struct csv_decoder *)decoder)->cells);
    free(decoder);
}

static struct decoder *decoder_open(const struct codec *codec)
{
    struct csv_decoder *self = memory_new(1, sizeof *self);
    self->decoder = (struct decoder){.start = decoder_start,
                                     .next = decoder_next,
                                     .split = decoder_split,
                                     .skim = decoder_skim,
                                     .reread = decoder_reread,
                                     .place = decoder_place,
                                     .close = decoder_close};
    self->file = FILE_OF(codec, codec);
    csv_cells_init(&self->cells, self->file->header.syntax, self->file->header.width, self->file->options);
    bool checks_quoted_lines =
        self->file->header.syntax.delimiter == '\t' && !self->file->options->quote_given;
    self->slow_path_traits = CSV_NOT_ASCII | (checks_quoted_lines ? CSV_QUOTED : 0U);
    return &self->decoder;
}

static struct whole_rows find_whole_rows(const struct lines *lines, struct bytes text)
{
    struct csv_syntax syntax = FILE_OF(lines, lines)->header.syntax;
    return csv_scanner_for(syntax)->find_whole_rows(syntax, text);
}

static bool check_tail(struct lines *lines, struct bytes tail, struct error *err)
{
    const struct csv_source *self = FILE_OF(lines, lines);
    const struct csv_header *header = &self->header;
    struct csv_line line = csv_scanner_for(header->syntax)->split(header->syntax, tail, NULL, 0);
    if (line.traits & CSV_OPEN_QUOTE)
        return csv_refuse_open_quote(header->syntax, tail, err);
    if (line.traits & CSV_OPEN_ESCAPE)
        return lines_refuse_truncated("it ends with an escape", err);
    if ((line.traits & (CSV_ENDED | CSV_COMMENT)) || (line.cells == 1 && !text_trim(tail).size))
        return true;
    if (line.cells < header->last_width && !(self->may_all_be_short && line.cells == self->short_width)) {
        lines_refuse_truncated("the last line has too few cells and no line end", err);
        return error_hint(err,
                          "export or copy it again; if the row is whole, end it with a line break; if it "
                          "is a footer, pass --skip-footer 1");
    }
    if ((tail.data[tail.size - 1] & 0x80) && !json_valid_utf8(tail)) {
        lines_refuse_truncated("it ends inside a UTF-8 character", err);
        return error_hint(err, "export or copy it again; if it is not UTF-8, name its --encoding");
    }
    return true;
}

/* Tracks whether all rows are equally short. In nearly every file the first row shows that they are not. */
static void note_widths(struct csv_source *self, struct bytes rows)
{
    struct csv_cells cells;
    csv_cells_init(&cells, self->header.syntax, 0, NULL);
    for (; rows.size && self->may_all_be_short; rows = bytes_from(rows, cells.size)) {
        if (!csv_cells_read(&cells, rows))
            continue;
        size_t width = cells.line.cells;
        self->may_all_be_short =
            width < self->header.last_width && (!self->short_width || width == self->short_width);
        self->short_width = width;
    }
    csv_cells_free(&cells);
}

static bool ends_with_trailer(const struct csv_header *header, struct bytes rows)
{
    struct csv_cells cells;
    csv_cells_init(&cells, header->syntax, header->width, NULL);
    bool found = false;
    while (!found && rows.size) {
        size_t start = rows.size;
        while (start && rows.data[start - 1] != '\n' && rows.data[start - 1] != '\r')
            start--;
        found = csv_cells_read(&cells, bytes_from(rows, start));
        rows.size = start - (start > 0);
    }
    /* With a stray quote, the line is probably the end of a quoted cell. */
    found = found && !(cells.line.traits & CSV_STRAY_QUOTE) &&
            trailer_is_likely(cells.values, MIN_OF(cells.line.cells, cells.capacity),
                              header->shape.columns.count);
    csv_cells_free(&cells);
    return found;
}

/* It looks ahead, so that the warning comes before any error that the trailer causes as a row. */
static bool warn_of_trailer(struct csv_source *self, struct bytes rows, struct error *err)
{
    bool is_last;
    if (!lines_is_at_end(&self->lines, &is_last, err))
        return false;
    if (is_last && ends_with_trailer(&self->header, rows))
        trailer_warn(self->name);
    return true;
}

static bool source_next(struct source *source, struct batch *batch, struct error *err)
{
    struct csv_source *self = (struct csv_source *)source;
    if (!self->header.width)
        return true;
    if (!lines_next(&self->lines, &self->codec, batch, err))
        return false;
    if (self->may_all_be_short)
        note_widths(self, buffer_bytes(&batch->data));
    if (batch->codec && !self->options->footer_given &&
        !warn_of_trailer(self, buffer_bytes(&batch->data), err))
        return false;
    if (!self->declared) {
        self->declared = true;
        batch->codec = &self->codec;
        buffer_reserve(&batch->data, 0);
    }
    return true;
}

static void source_close(struct source *source)
{
    csv_header_free(&((struct csv_source *)source)->header);
    free(source);
}

bool csv_source_open(struct byte_stream *stream, const struct input_options *options, size_t batch_bytes,
                     struct source **out, struct error *err)
{
    struct csv_source *self = memory_new(1, sizeof *self);
    if (!csv_header_read(stream, options, &self->header, err)) {
        source_close(&self->source);
        return false;
    }
    self->source = (struct source){.next = source_next, .close = source_close};
    self->codec = (struct codec){.open = decoder_open, .describe = describe, .shape = &self->header.shape};
    self->lines = (struct lines){
        .stream = stream,
        .batch_bytes = batch_bytes,
        .number = self->header.lines + 1,
        .long_row_hint = "look for a quote on that line that is never closed, or pass --quote none",
        .find_whole_rows = find_whole_rows,
        .check_tail = check_tail};
    self->may_all_be_short = true;
    self->options = options;
    self->name = stream->name;
    *out = &self->source;
    return true;
}

#include "codec/csv/header.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"
#include "codec/column_names.h"
#include "codec/csv/sniff.h"
#include "json/parse.h"

enum { SAMPLE_ROWS = 60, SAMPLE_BYTES = 64 * 1024, MOST_SAMPLE_BYTES = LIMIT_ROW_BYTES + SAMPLE_BYTES };

bool csv_refuse_encoding(struct error *err)
{
    error_put(err, ERROR_INPUT, "the text is not UTF-8");
    return error_hint(err, "name the file's encoding with --encoding, such as windows-1252 or utf-16");
}

bool csv_seems_escaped(struct csv_syntax syntax, struct bytes row, char c)
{
    return !(syntax.dialect && syntax.dialect->escape) && memmem(row.data, row.size, (char[]){'\\', c}, 2);
}

bool csv_refuse_misquoted(struct csv_syntax syntax, struct bytes row, struct error *err)
{
    if (csv_seems_escaped(syntax, row, syntax.quote)) {
        error_put(err, ERROR_INPUT, "a quote inside a cell seems to be escaped with a backslash");
        return error_hint(err, "pass --escape '\\'; if the backslash is text, pass --quote");
    }
    error_put(err, ERROR_INPUT, "text follows the closing quote of a cell");
    return error_hint(err,
                      "close the quote where the cell ends, and double any quote inside it; if quotes are "
                      "only text in this file, pass --quote none");
}

bool csv_refuse_open_quote(struct csv_syntax syntax, struct bytes row, struct error *err)
{
    lines_refuse_truncated("a quote is never closed", err);
    return error_hint(err, "export or copy it again; %s",
                      csv_seems_escaped(syntax, row, syntax.quote)
                          ? "if a backslash escapes a quote in this file, pass --escape '\\'"
                          : "if quotes are only text in this file, pass --quote none");
}

static void skip_text(struct byte_stream *stream, struct bytes text, size_t size, struct csv_header *header)
{
    struct line_counter counter = {text.data, header->lines};
    header->lines = line_counter_advance(&counter, text.data + size, LINE_ENDS_ANY);
    byte_stream_skip(stream, size);
}

/* Excel's first line `sep=;`, which may have been quoted or padded on its way through a spreadsheet. */
static bool read_sep_line(struct byte_stream *stream, struct csv_header *header, struct error *err)
{
    struct bytes text;
    if (!byte_stream_peek(stream, SAMPLE_BYTES, &text, err))
        return false;
    size_t size = lines_first_size(text), at = text.size && text.data[0] == '"';
    if (size < at + sizeof "sep=;" || strncasecmp(text.data + at, "sep=", 4) != 0)
        return true;
    char delimiter = text.data[at + 4];
    if (delimiter == '"' || delimiter == '\r' || (unsigned char)delimiter > 0x7F)
        return true;
    for (at += 5; at < size; at++)
        if (text.data[at] != delimiter && !strchr("\" \r\n", text.data[at]))
            return true;
    header->syntax.delimiter = delimiter;
    skip_text(stream, text, size, header);
    return true;
}

/* Leaves the stream at the header, and the sample showing it and what follows. */
static bool find_header(struct byte_stream *stream, struct csv_sample *sample, struct csv_cells *cells,
                        struct csv_header *header, struct error *err)
{
    struct csv_sniff sniffed;
    for (size_t size = SAMPLE_BYTES;; size = MIN_OF(size * 4, MOST_SAMPLE_BYTES)) {
        if (!byte_stream_peek(stream, size, &sample->text, err))
            return false;
        sample->complete = sample->text.size < size;
        if (sample->complete)
            sample->text = lines_without_end_mark(sample->text);
        sniffed = csv_sniff(sample, cells);
        if (!sniffed.wants_more || size == MOST_SAMPLE_BYTES)
            break;
    }
    header->syntax = cells->syntax = sniffed.syntax;
    header->shape.point_may_group = sniffed.syntax.delimiter == ';' || sniffed.decimal_commas;
    skip_text(stream, sample->text, sniffed.header_at, header);
    sample->text = bytes_from(sample->text, sniffed.header_at);
    return true;
}

static bool take_given_names(const struct strings *names, struct csv_header *header, struct error *err)
{
    header->width = header->last_width = names->count;
    return column_names_take("--columns", names, TYPE_TEXT, &header->shape.columns, err);
}

static bool check_header_row(const struct csv_cells *cells, struct bytes row, struct error *err)
{
    if (row.size > LIMIT_ROW_BYTES)
        return lines_refuse_long_row(err);
    if (!json_valid_utf8(row) || memchr(row.data, '\0', row.size))
        return csv_refuse_encoding(err);
    if (cells->line.traits & CSV_OPEN_QUOTE)
        return csv_refuse_open_quote(cells->syntax, row, err);
    if (cells->line.cells > LIMIT_COLUMNS)
        return error_set(err, ERROR_INPUT, "the header is over the limit of 16,384 columns");
    return !cells->misquoted || csv_refuse_misquoted(cells->syntax, row, err);
}

static bool take_names(const struct csv_cells *cells, struct csv_header *header, struct error *err)
{
    size_t named = header->width = cells->line.cells;
    while (named > 1 && !text_trim(value_bytes(&cells->values[named - 1])).size)
        named--;
    for (size_t i = 0; i < named; i++)
        column_names_add(&header->shape.columns, value_bytes(&cells->values[i]), TYPE_TEXT);
    header->last_width = named;
    return column_names_check_header(&header->shape.columns, err);
}

static bool read_names(struct byte_stream *stream, struct csv_sample *sample, struct csv_cells *cells,
                       struct csv_header *header, struct error *err)
{
    if (!sample->text.size && sample->complete)
        return true;
    bool found = csv_cells_read(cells, sample->text);
    if (!found || (cells->size == sample->text.size && !sample->complete))
        return error_set(err, ERROR_INPUT, "%s has no header within the limit of 10,000 lines or 16 MiB",
                         stream->name);
    if (!check_header_row(cells, (struct bytes){sample->text.data, cells->line.size}, err) ||
        !take_names(cells, header, err))
        return error_wrap(err, "%s line %" PRIu64, stream->name, header->lines + 1);
    struct bytes rows = bytes_from(sample->text, cells->size);
    if (header->shape.columns.count > 1)
        buffer_set(&header->row, (struct bytes){sample->text.data, cells->line.size});
    skip_text(stream, sample->text, cells->size, header);
    sample->text = rows;
    return true;
}

static bool has_cell(const struct csv_cells *cells, struct bytes text)
{
    for (size_t i = 0; i < MIN_OF(cells->line.cells, cells->capacity); i++)
        if (bytes_equal(value_bytes(&cells->values[i]), text))
            return true;
    return false;
}

/* What the first rows tell: whether they end with a separator, and whether they seem to have escapes. */
static void read_first_rows(const char *name, const struct input_options *options,
                            const struct csv_sample *sample, struct csv_cells *cells,
                            struct csv_header *header)
{
    size_t rows = 0, with_spare_cell = 0;
    bool has_escaped_null = false;
    for (struct bytes rest = sample->text; rest.size && rows < SAMPLE_ROWS;
         rest = bytes_from(rest, cells->size)) {
        if (!csv_cells_read(cells, rest))
            continue;
        size_t count = cells->line.cells;
        if (!rows && count == header->width && !sample->named_width)
            header->last_width = count;
        /* A row with no line end may be cut. */
        if (!(cells->line.traits & CSV_ENDED) && (rows || !sample->complete))
            break;
        rows++;
        with_spare_cell +=
            count > header->width && count <= cells->capacity && !cells->values[count - 1].size;
        has_escaped_null |= has_cell(cells, BYTES("\\N"));
    }
    /* Allow an extra cell only if every row has one. In a single row it may be a stray separator. */
    if (rows && with_spare_cell == rows)
        header->last_width = ++header->width;
    if (has_escaped_null && !options->escape && !options->nulls.count)
        log_warning(
            "%s has cells of \\N, which are read as text; if it is written with backslash escapes, as "
            "by MySQL or PostgreSQL, pass --escape '\\'",
            name);
}

/* The delimiter stays as a `sep=` line has set it, unless an option gives one. */
static void take_syntax(const struct input_options *options, struct csv_header *header)
{
    const char *delimiter = options->delimiter             ? options->delimiter
                            : options->format == INPUT_TSV ? "\t"
                                                           : NULL;
    struct csv_dialect *dialect = &header->dialect;
    *dialect = (struct csv_dialect){bytes_of(delimiter ? delimiter + 1 : NULL), bytes_of(options->comment),
                                    options->escape};
    if (delimiter)
        header->syntax.delimiter = *delimiter;
    header->syntax.quote = (char)(options->quote_given ? options->quote : '"');
    if (dialect->delimiter_rest.size || dialect->comment.size || dialect->escape)
        header->syntax.dialect = dialect;
}

bool csv_header_read(struct byte_stream *stream, const struct input_options *options,
                     struct csv_header *header, struct error *err)
{
    *header = (struct csv_header){.shape = {.id = shape_new_id(), .caseless = true, .padded = true}};
    if (!read_sep_line(stream, header, err) || !lines_skip(stream, options->skip_lines, &header->lines, err))
        return false;
    take_syntax(options, header);
    struct csv_sample sample = {.syntax = header->syntax,
                                .allow_titles = options->skip_lines < 0,
                                .named_width = options->columns.count};
    struct csv_cells cells;
    csv_cells_init(&cells, header->syntax, LIMIT_COLUMNS, NULL);
    /* With no header, a first row of empty quotes may be data. */
    cells.quoted_empty_is_text = sample.named_width && options->quoted_empty_is_text;
    bool ok = find_header(stream, &sample, &cells, header, err) &&
              (sample.named_width ? take_given_names(&options->columns, header, err)
                                  : read_names(stream, &sample, &cells, header, err));
    if (ok)
        read_first_rows(stream->name, options, &sample, &cells, header);
    csv_cells_free(&cells);
    return ok;
}

void csv_header_free(struct csv_header *header)
{
    columns_free(&header->shape.columns);
    buffer_free(&header->row);
}

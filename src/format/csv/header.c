#include "format/csv/header.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "format/csv/survey.h"
#include "json/parse.h"

enum { SAMPLE_BYTES = 64 * 1024, MOST_SAMPLE_BYTES = LIMIT_ROW_BYTES + SAMPLE_BYTES };

bool csv_refuse_encoding(struct error *err)
{
    error_put(err, ERROR_INPUT, "the text is not UTF-8");
    return error_hint(err, "name the file's encoding with --encoding, such as windows-1252 or utf-16");
}

bool csv_refuse_misquoted(struct error *err)
{
    error_put(err, ERROR_INPUT, "text follows the closing quote of a cell");
    return error_hint(err, "close the quote where the cell ends, and double any quote inside it");
}

bool csv_refuse_open_quote(struct error *err)
{
    lines_refuse_cut("a quote is never closed", err);
    return error_hint(err, "export or copy it again; a cell that starts with a quote must end with one");
}

static void pass(struct stream *stream, struct bytes text, size_t size, struct csv_header *header)
{
    struct line_counter counter = {text.data, header->lines};
    header->lines = line_counter_advance(&counter, text.data + size, LINE_ENDS_ANY);
    stream_skip(stream, size);
}

/* The size of the first line with its end, whatever its quotes; 0 if it does not end. */
static size_t line_size(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\r' && i + 1 < text.size && text.data[i + 1] == '\n')
            return i + 2;
        if (text.data[i] == '\n' || text.data[i] == '\r')
            return i + 1;
    }
    return 0;
}

/* Excel's first line `sep=;`, which may have been quoted or padded on its way through a spreadsheet. */
static bool read_sep_line(struct stream *stream, struct csv_header *header, struct error *err)
{
    struct bytes text;
    if (!stream_peek(stream, SAMPLE_BYTES, &text, err))
        return false;
    size_t size = line_size(text), at = text.size && text.data[0] == '"';
    if (size < at + sizeof "sep=;" || strncasecmp(text.data + at, "sep=", 4) != 0)
        return true;
    char delimiter = text.data[at + 4];
    if (delimiter == '"' || delimiter == '\r' || (unsigned char)delimiter > 0x7F)
        return true;
    for (at += 5; at < size; at++)
        if (text.data[at] != delimiter && !strchr("\" \r\n", text.data[at]))
            return true;
    header->syntax.delimiter = delimiter;
    pass(stream, text, size, header);
    return true;
}

static bool skip_lines(struct stream *stream, int64_t count, struct csv_header *header, struct error *err)
{
    while ((int64_t)header->lines < count) {
        struct bytes text;
        if (!stream_peek(stream, 4096, &text, err))
            return false;
        if (!text.size && !header->lines)
            return true;
        if (!text.size) {
            error_put(err, ERROR_INPUT, "%s has fewer lines than --skip-lines %" PRId64, stream->name, count);
            return error_hint(err, "export it again, or lower --skip-lines");
        }
        size_t size = line_size(text);
        /* Unless more of the line can be seen, leave the last byte, which may be half a line end. */
        if ((!size || size == text.size) && text.size == 4096)
            stream_skip(stream, text.size - 1);
        else
            pass(stream, text, size ? size : text.size, header);
    }
    return true;
}

/* Leaves the stream at the header, and the sample showing it and what follows. */
static bool find_header(struct stream *stream, struct csv_sample *sample, struct csv_cells *cells,
                        struct csv_header *header, struct error *err)
{
    struct csv_survey survey;
    for (size_t size = SAMPLE_BYTES;; size = MIN_OF(size * 4, MOST_SAMPLE_BYTES)) {
        if (!stream_peek(stream, size, &sample->text, err))
            return false;
        sample->complete = sample->text.size < size;
        survey = csv_survey(sample, cells);
        if (!survey.wants_more || size == MOST_SAMPLE_BYTES)
            break;
    }
    header->syntax = cells->syntax = survey.syntax;
    header->shape.point_may_group = survey.syntax.delimiter == ';' || survey.decimal_commas;
    pass(stream, sample->text, survey.header_at, header);
    sample->text = bytes_from(sample->text, survey.header_at);
    return true;
}

static int compare_names(const void *a, const void *b, void *lowered)
{
    const struct bytes *names = lowered;
    size_t i = *(const size_t *)a, k = *(const size_t *)b;
    int order = bytes_compare(names[i], names[k]);
    return order ? order : (i > k) - (i < k);
}

/* A name that an earlier column has too, in any case; or NULL. */
static const char *repeated_name(const struct columns *columns)
{
    struct bytes *lowered = memory_new(columns->count, sizeof *lowered);
    size_t *order = memory_new(columns->count, sizeof *order);
    struct arena arena = {0};
    struct buffer name = {0};
    for (size_t i = 0; i < columns->count; i++) {
        name.size = 0;
        text_add_lower(&name, columns->items[i].name);
        lowered[i] = arena_copy(&arena, buffer_bytes(&name));
        order[i] = i;
    }
    qsort_r(order, columns->count, sizeof *order, compare_names, lowered);
    const char *repeated = NULL;
    for (size_t i = 1; i < columns->count && !repeated; i++)
        if (bytes_equal(lowered[order[i - 1]], lowered[order[i]]))
            repeated = columns->items[order[i]].name.data;
    buffer_free(&name);
    arena_free(&arena);
    free(order);
    free(lowered);
    return repeated;
}

static void add_column(struct columns *columns, struct bytes name)
{
    char *made_up = name.size ? NULL : memory_format("column_%zu", columns->count + 1);
    columns_add(columns, &(struct column){made_up ? bytes_of(made_up) : name, {.kind = TYPE_TEXT}, true});
    free(made_up);
}

static bool take_given_names(const struct strings *names, struct csv_header *header, struct error *err)
{
    if (names->count > LIMIT_COLUMNS)
        return error_set(err, ERROR_USAGE, "--columns is over the limit of 16,384 columns");
    for (size_t i = 0; i < names->count; i++) {
        if (!json_valid_utf8(bytes_of(names->items[i])))
            return error_set(err, ERROR_USAGE, "--columns: name %zu is not UTF-8", i + 1);
        add_column(&header->shape.columns, text_trim(bytes_of(names->items[i])));
    }
    header->width = header->last_width = names->count;
    const char *repeated = repeated_name(&header->shape.columns);
    return !repeated || error_set(err, ERROR_USAGE, "--columns: the name \"%s\" is repeated", repeated);
}

static bool check_header_row(const struct csv_cells *cells, struct bytes row, struct error *err)
{
    if (row.size > LIMIT_ROW_BYTES)
        return lines_refuse_long_row(err);
    if (!json_valid_utf8(row) || memchr(row.data, '\0', row.size))
        return csv_refuse_encoding(err);
    if (cells->line.traits & CSV_OPEN_QUOTE)
        return csv_refuse_open_quote(err);
    if (cells->line.cells > LIMIT_COLUMNS)
        return error_set(err, ERROR_INPUT, "the header is over the limit of 16,384 columns");
    return !cells->misquoted || csv_refuse_misquoted(err);
}

static bool take_names(const struct csv_cells *cells, struct csv_header *header, struct error *err)
{
    size_t named = header->width = cells->line.cells;
    while (named > 1 && !text_trim(value_bytes(&cells->values[named - 1])).size)
        named--;
    for (size_t i = 0; i < named; i++)
        add_column(&header->shape.columns, text_trim(value_bytes(&cells->values[i])));
    header->last_width = named;
    const char *repeated = repeated_name(&header->shape.columns);
    if (!repeated)
        return true;
    error_put(err, ERROR_INPUT, "the header has the name \"%s\" twice", repeated);
    return error_hint(err, "rename one, or name the columns yourself with --columns and --skip-lines 1");
}

static bool read_names(struct stream *stream, const struct csv_sample *sample, struct csv_cells *cells,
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
    pass(stream, sample->text, cells->size, header);
    /* If rows end with a separator, as the header does, then a last line without one is cut. */
    if (csv_cells_read(cells, rows) && cells->line.cells == header->width)
        header->last_width = header->width;
    return true;
}

bool csv_header_read(struct stream *stream, const struct input_options *options, struct csv_header *header,
                     struct error *err)
{
    *header = (struct csv_header){.shape = {.id = shape_new_id(), .caseless = true, .padded = true}};
    if (!read_sep_line(stream, header, err) || !skip_lines(stream, options->skip_lines, header, err))
        return false;
    struct csv_sample sample = {.delimiter = header->syntax.delimiter,
                                .allow_titles = options->skip_lines < 0,
                                .named_width = options->columns.count};
    if (options->delimiter || options->format == INPUT_TSV)
        sample.delimiter = (char)(options->delimiter ? options->delimiter : '\t');
    struct csv_cells cells;
    csv_cells_init(&cells, header->syntax, LIMIT_COLUMNS, NULL);
    /* With no header, a first row of empty quotes may be data. */
    cells.quoted_empty_is_text = sample.named_width && options->quoted_empty_is_text;
    bool ok = find_header(stream, &sample, &cells, header, err) &&
              (sample.named_width ? take_given_names(&options->columns, header, err)
                                  : read_names(stream, &sample, &cells, header, err));
    csv_cells_free(&cells);
    return ok;
}

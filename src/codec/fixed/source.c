#include "codec/fixed/source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "codec/column_names.h"
#include "codec/csv/header.h"
#include "codec/trailer.h"
#include "row/name.h"
#include "json/parse.h"

/* Lines end as CSV's do, so its scanner finds them. */
static const struct csv_syntax line_syntax = {.delimiter = ','};

struct field {
    size_t width;
    bool is_named; /* otherwise it is filler */
};

struct fixed_layout {
    struct field *fields;
    size_t count;
    size_t width;      /* of them all */
    size_t last_start; /* of the last named field */
    struct shape shape;
};

struct fixed_source {
    struct lines lines; /* first, so that its callbacks can cast it */
    struct source source;
    struct codec codec;
    struct fixed_layout layout;
    const struct input_options *options;
    const char *name;
    size_t shortest; /* of the lines so far, in characters; SIZE_MAX before the first */
    bool announced;
};

struct fixed_decoder {
    struct decoder decoder;
    const struct fixed_source *file;
    struct value *cells;
    struct bytes rest;
    struct line_counter counter;
};

#define FILE_OF(pointer, member)                                                                             \
    ((struct fixed_source *)((char *)(pointer)-offsetof(struct fixed_source, member)))

static bool add_field(struct fixed_layout *layout, const char *item, struct strings *names, struct error *err)
{
    const char *colon = strrchr(item, ':');
    int64_t width;
    if (!colon || !text_to_int64(text_trim(bytes_of(colon + 1)), &width) || width < 1 ||
        width > LIMIT_ROW_BYTES)
        return error_set(err, ERROR_USAGE, "--widths takes NAME:N, where N is 1 or more, not '%s'", item);
    struct bytes name = text_trim((struct bytes){item, (size_t)(colon - item)});
    if (name.size) {
        struct arena arena = {0};
        strings_add(names, name_parse(name, &arena).whole);
        arena_free(&arena);
        layout->last_start = layout->width;
    }
    layout->fields[layout->count++] = (struct field){(size_t)width, name.size > 0};
    layout->width += (size_t)width;
    return true;
}

/* The caller frees *layout, even on failure. */
static bool layout_parse(const struct strings *widths, struct fixed_layout *layout, struct error *err)
{
    *layout = (struct fixed_layout){.fields = memory_new(widths->count, sizeof *layout->fields),
                                    .shape = {.id = shape_new_id(), .caseless = true, .padded = true}};
    struct strings names = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < widths->count; i++)
        ok = add_field(layout, widths->items[i], &names, err);
    ok = ok && (names.count || error_set(err, ERROR_USAGE, "--widths names no column")) &&
         column_names_take("--widths", &names, TYPE_TEXT, &layout->shape.columns, err);
    strings_free(&names);
    return ok;
}

static void layout_free(struct fixed_layout *layout)
{
    free(layout->fields);
    columns_free(&layout->shape.columns);
}

bool fixed_check_options(const struct input_options *options, struct error *err)
{
    if (!options->widths.count)
        return true;
    if (options->format != INPUT_AUTO || options->columns.count || options->delimiter || options->rows_at)
        return error_set(err, ERROR_USAGE,
                         "--widths cannot go with --input-format, --columns, --delimiter or --rows-at");
    struct fixed_layout layout;
    bool ok = layout_parse(&options->widths, &layout, err);
    layout_free(&layout);
    return ok;
}

static bool continues_character(char c)
{
    return (c & 0xC0) == 0x80;
}

static size_t count_characters(struct bytes text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += !continues_character(text.data[i]);
    return count;
}

static struct bytes take_characters(struct bytes *rest, size_t count, bool is_ascii)
{
    size_t size = is_ascii ? MIN_OF(count, rest->size) : 0;
    for (; !is_ascii && size < rest->size && (count || continues_character(rest->data[size])); size++)
        count -= !continues_character(rest->data[size]);
    struct bytes taken = {rest->data, size};
    *rest = bytes_from(*rest, size);
    return taken;
}

/* Moves *rest past a line and its end. */
static struct bytes take_line(struct bytes *rest, bool *is_ascii)
{
    struct csv_line found = csv_scanner(0)->split(line_syntax, *rest, NULL, 0);
    struct bytes line = {rest->data, found.size};
    *rest = bytes_from(*rest, line.size);
    *rest = bytes_from(*rest, text_starts_with(*rest, BYTES("\r\n")) ? 2 : rest->size > 0);
    *is_ascii = !(found.traits & CSV_NOT_ASCII);
    return line;
}

static bool is_ignored(const struct fixed_source *file, struct bytes line)
{
    const char *comment = file->options->comment;
    return !text_trim(line).size || (comment && text_starts_with(line, bytes_of(comment)));
}

/* Returns what is left of the line. */
static struct bytes slice(const struct fixed_layout *layout, struct bytes line, bool is_ascii,
                          struct value *cells)
{
    for (const struct field *field = layout->fields; field < layout->fields + layout->count; field++) {
        struct bytes cell = take_characters(&line, field->width, is_ascii);
        if (field->is_named)
            *cells++ = csv_cell(text_trim(cell));
    }
    return line;
}

/* Reports print the names, often again on each page, and a rule of dashes below them. */
static bool is_heading(const struct columns *columns, const struct value *cells, struct bytes line)
{
    bool has_names = true;
    for (size_t i = 0; has_names && i < columns->count; i++)
        has_names = cells[i].size && text_equal_caseless(value_bytes(&cells[i]), columns->items[i].name);
    size_t rule = 0;
    while (rule < line.size && line.data[rule] && strchr("-=+ ", line.data[rule]))
        rule++;
    return has_names ||
           (rule == line.size && (memmem(line.data, rule, "--", 2) || memmem(line.data, rule, "==", 2)));
}

static void decoder_start(struct decoder *decoder, struct bytes data, uint64_t first)
{
    struct fixed_decoder *self = (struct fixed_decoder *)decoder;
    self->rest = data;
    self->counter = (struct line_counter){data.data, first};
}

/* No cell of a bad row is trusted: it may have been shifted, or be two rows that lost their line end. */
static enum decoded decoder_next(struct decoder *decoder, struct row *row, struct error *err)
{
    struct fixed_decoder *self = (struct fixed_decoder *)decoder;
    const struct fixed_layout *layout = &self->file->layout;
    *row = (struct row){.shape = &layout->shape, .cells = self->cells};
    while (self->rest.size) {
        bool is_ascii;
        struct bytes line = decoder->raw = take_line(&self->rest, &is_ascii);
        decoder->span = (struct bytes){line.data, (size_t)(self->rest.data - line.data)};
        if (is_ignored(self->file, line))
            continue;
        if (!is_ascii && !json_valid_utf8(line)) {
            csv_refuse_encoding(err);
            return DECODED_BAD;
        }
        struct bytes beyond = slice(layout, line, is_ascii, self->cells);
        if (is_heading(&layout->shape.columns, self->cells, line))
            continue;
        if (text_trim(beyond).size) {
            error_put(err, ERROR_INPUT, "%zu characters, but --widths adds up to %zu", count_characters(line),
                      layout->width);
            error_put_hint(err, "check the widths; to leave out the rest of each line, end them with :N");
            return DECODED_BAD;
        }
        for (size_t i = 0; i < layout->shape.columns.count; i++)
            if (input_spells_null(self->file->options, value_bytes(&self->cells[i])))
                self->cells[i] = csv_cell((struct bytes){line.data, 0});
        return DECODED_ROW;
    }
    return DECODED_END;
}

static void decoder_place(struct decoder *decoder, struct buffer *out)
{
    struct fixed_decoder *self = (struct fixed_decoder *)decoder;
    buffer_format(out, "%s line %" PRIu64, self->file->name,
                  line_counter_advance(&self->counter, decoder->span.data, LINE_ENDS_ANY));
}

static void decoder_close(struct decoder *decoder)
{
    free(((struct fixed_decoder *)decoder)->cells);
    free(decoder);
}

static struct decoder *decoder_open(const struct codec *codec)
{
    struct fixed_decoder *self = memory_new(1, sizeof *self);
    self->decoder = (struct decoder){
        .start = decoder_start, .next = decoder_next, .place = decoder_place, .close = decoder_close};
    self->file = FILE_OF(codec, codec);
    self->cells = memory_new(self->file->layout.shape.columns.count, sizeof *self->cells);
    return &self->decoder;
}

static struct whole_rows find_whole_rows(const struct lines *lines, struct bytes text)
{
    (void)lines;
    return csv_scanner(0)->find_whole_rows(line_syntax, text);
}

/* Some files pad every line to its full width, and in others the trailing spaces are trimmed. So a last line
 * with no line end is taken as cut only if it stops short in a way that no other line does. */
static bool check_tail(struct lines *lines, struct bytes tail, struct error *err)
{
    const struct fixed_source *self = (struct fixed_source *)lines;
    const struct fixed_layout *layout = &self->layout;
    size_t length = count_characters(tail);
    if (tail.data[tail.size - 1] == '\r' || is_ignored(self, tail))
        return true;
    if ((tail.data[tail.size - 1] & 0x80) && !json_valid_utf8(tail))
        return lines_refuse_truncated("it ends inside a UTF-8 character", err);
    bool is_padded = self->shortest != SIZE_MAX && self->shortest >= layout->width;
    if (is_padded ? length >= layout->width
                  : length > layout->last_start || self->shortest <= layout->last_start)
        return true;
    lines_refuse_truncated("the last line is too short and has no line end", err);
    return error_hint(err, "export or copy it again; if the row is whole, end it with a line break; if it is "
                           "a footer, pass --skip-footer 1");
}

/* Returns the last line that is not ignored. */
static struct bytes note_lengths(struct fixed_source *self, struct bytes rest)
{
    struct bytes last = {0};
    while (rest.size) {
        bool is_ascii;
        struct bytes line = take_line(&rest, &is_ascii);
        if (is_ignored(self, line))
            continue;
        size_t length = is_ascii ? line.size : count_characters(line);
        self->shortest = MIN_OF(self->shortest, length);
        last = line;
    }
    return last;
}

static bool source_next(struct source *source, struct batch *batch, struct error *err)
{
    struct fixed_source *self = FILE_OF(source, source);
    bool is_last;
    if (!lines_next(&self->lines, &self->codec, batch, err) || !lines_is_at_end(&self->lines, &is_last, err))
        return false;
    struct value last = csv_cell(note_lengths(self, buffer_bytes(&batch->data)));
    if (is_last && !self->options->footer_given && trailer_is_likely(&last, 1, 1))
        trailer_warn(self->name);
    if (!self->announced) {
        self->announced = true;
        batch->codec = &self->codec;
    }
    return true;
}

static void source_close(struct source *source)
{
    struct fixed_source *self = FILE_OF(source, source);
    layout_free(&self->layout);
    free(self);
}

bool fixed_source_open(struct byte_stream *stream, const struct input_options *options, size_t batch_bytes,
                       struct source **out, struct error *err)
{
    struct fixed_source *self = memory_new(1, sizeof *self);
    uint64_t skipped = 0;
    self->source = (struct source){.next = source_next, .close = source_close};
    if (!layout_parse(&options->widths, &self->layout, err) ||
        !lines_skip(stream, options->skip_lines, &skipped, err)) {
        source_close(&self->source);
        return false;
    }
    self->codec = (struct codec){.open = decoder_open, .shape = &self->layout.shape};
    self->lines =
        (struct lines){.stream = stream,
                       .batch_bytes = batch_bytes,
                       .number = skipped + 1,
                       .long_row_hint = "if its records have no line ends, add them with `fold -w N`",
                       .find_whole_rows = find_whole_rows,
                       .check_tail = check_tail};
    self->options = options;
    self->name = stream->name;
    self->shortest = SIZE_MAX;
    *out = &self->source;
    return true;
}

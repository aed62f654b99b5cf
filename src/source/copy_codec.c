#include "source/copy_codec.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hints.h"
#include "base/memory.h"
#include "codec/raw_rows.h"
#include "database/postgres_values.h"

struct copy_codec {
    struct codec codec;
    struct shape shape;
    struct postgres_type *types;
    char *place;
};

struct copy_decoder {
    struct decoder decoder;
    const struct copy_codec *codec;
    struct json_parser *parser;
    struct arena arena;
    struct bytes rest;
    bool is_utf8; /* all of the batch */
    uint64_t number;
    struct value cells[];
};

static struct bytes unescape(struct bytes cell, struct arena *arena)
{
    static const char letters[] = "bfnrtv", controls[] = "\b\f\n\r\t\v";
    char *text = arena_alloc(arena, cell.size);
    size_t size = 0;
    for (size_t i = 0; i < cell.size; i++) {
        const char *letter = NULL;
        if (cell.data[i] == '\\' && i + 1 < cell.size)
            letter = memchr(letters, cell.data[++i], sizeof letters - 1);
        text[size++] = *(letter ? &controls[letter - letters] : &cell.data[i]);
    }
    return (struct bytes){text, size};
}

static const char *find(const char *from, const char *end, char c)
{
    const char *found = memchr(from, c, (size_t)(end - from));
    return found ? found : end;
}

/* Sets *count to the cells that were read. */
static bool read_cells(struct copy_decoder *self, struct bytes line, size_t *count, struct error *err)
{
    const struct postgres_type *types = self->codec->types;
    const size_t width = self->codec->shape.columns.count;
    const char *at = line.data, *end = at + line.size, *backslash = find(at, end, '\\');
    size_t i = 0;
    for (; i < width && at <= end; i++) {
        const char *tab = find(at, end, '\t');
        struct bytes cell = {at, (size_t)(tab - at)};
        at = tab + 1;
        *count = i;
        if (RARELY(!self->is_utf8) && !json_valid_utf8(cell))
            return error_set(err, ERROR_INPUT, "the text is not valid UTF-8");
        if (backslash < tab) {
            backslash = find(tab, end, '\\');
            if (bytes_equal(cell, BYTES("\\N"))) {
                self->cells[i] = (struct value){0};
                continue;
            }
            if (bytes_equal(cell, BYTES(POSTGRES_CUT_CELL)))
                return error_set(err, ERROR_INPUT, "the row is past the limit of 16 MiB");
            cell = unescape(cell, &self->arena);
        }
        if (types[i].kind == TYPE_TEXT && !types[i].delimiter)
            self->cells[i] = value_of(VALUE_TEXT, cell);
        else
            postgres_read_value(types[i], cell, self->parser, &self->arena, &self->cells[i]);
    }
    *count = 0;
    return (i == width && at > end) ||
           error_set(err, ERROR_INPUT, "the row does not have the query's %zu columns", width);
}

static void decoder_start(struct decoder *decoder, struct bytes data, uint64_t first)
{
    struct copy_decoder *self = (struct copy_decoder *)decoder;
    self->rest = data;
    self->is_utf8 = json_valid_utf8(data);
    self->number = first - 1;
}

static enum decoded decoder_next(struct decoder *decoder, struct row *row, struct error *err)
{
    struct copy_decoder *self = (struct copy_decoder *)decoder;
    if (!self->rest.size)
        return DECODED_END;
    const char *start = self->rest.data, *newline = find(start, start + self->rest.size - 1, '\n');
    decoder->raw = (struct bytes){start, (size_t)(newline - start)};
    bytes_take(&self->rest, decoder->raw.size + 1, &decoder->span);
    self->number++;
    if (self->arena.used)
        arena_reset(&self->arena);
    *row = (struct row){.shape = &self->codec->shape, .cells = self->cells};
    return read_cells(self, decoder->raw, &row->trusted, err) ? DECODED_ROW : DECODED_BAD;
}

static size_t decoder_split(struct decoder *decoder, struct bytes *rest, uint64_t *first,
                            struct raw_row *rows, size_t most)
{
    return raw_rows_ended_by('\n', rest, first, &((struct copy_decoder *)decoder)->codec->shape, rows, most);
}

static void describe(const struct codec *codec, struct buffer *out)
{
    const struct copy_codec *self = (const struct copy_codec *)codec;
    buffer_add_string(out, "copy");
    for (size_t i = 0; i < self->shape.columns.count; i++)
        buffer_format(out, " %d %d", self->types[i].kind, self->types[i].delimiter);
}

static void decoder_place(struct decoder *decoder, struct buffer *out)
{
    const struct copy_decoder *self = (struct copy_decoder *)decoder;
    buffer_format(out, "%s %" PRIu64, self->codec->place, self->number);
}

static void decoder_close(struct decoder *decoder)
{
    struct copy_decoder *self = (struct copy_decoder *)decoder;
    json_parser_free(self->parser);
    arena_free(&self->arena);
    free(self);
}

static struct decoder *codec_open(const struct codec *codec)
{
    struct copy_decoder *self =
        memory_new(1, sizeof *self + codec->shape->columns.count * sizeof *self->cells);
    self->decoder = (struct decoder){.start = decoder_start,
                                     .next = decoder_next,
                                     .split = decoder_split,
                                     .place = decoder_place,
                                     .close = decoder_close};
    self->codec = (const struct copy_codec *)codec;
    self->parser = json_parser_new();
    return &self->decoder;
}

struct codec *copy_codec_new(const struct db_layout *layout, const char *place)
{
    struct copy_codec *self = memory_new(1, sizeof *self);
    self->codec = (struct codec){.open = codec_open, .describe = describe, .shape = &self->shape};
    self->shape = (struct shape){.id = shape_new_id(), .padded = true};
    columns_copy(&self->shape.columns, &layout->columns);
    self->types = (void *)memory_copy(layout->copy_types, layout->columns.count * sizeof *self->types);
    self->place = memory_string(place);
    return &self->codec;
}

void copy_codec_free(struct codec *codec)
{
    struct copy_codec *self = (struct copy_codec *)codec;
    columns_free(&self->shape.columns);
    free(self->types);
    free(self->place);
    free(self);
}

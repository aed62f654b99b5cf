#include "codec/packed/codec.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "codec/avro/logical.h"
#include "codec/packed/layout.h"
#include "json/write.h"

struct packed_codec {
    struct codec codec;
    struct shape shape;
    char *place;
};

struct packed_decoder {
    struct decoder decoder;
    const struct packed_codec *codec;
    struct json_parser *parser;
    struct arena arena;
    struct bytes rows;   /* what is left of the batch */
    struct bytes values; /* and of the row */
    uint64_t number;
    const struct value *cells; /* of the last row */
    size_t good_cells;
};

static bool take_value(struct packed_decoder *self, int depth, struct value *out, struct error *err);

/* Only a fault in a reader, or damage to the spool, leads here. */
static bool malformed(struct error *err)
{
    return error_set(err, ERROR_INPUT, "the packed row is malformed");
}

static bool take_fixed(struct packed_decoder *self, void *to, size_t size, struct error *err)
{
    struct bytes data;
    if (!bytes_take(&self->values, size, &data))
        return malformed(err);
    memcpy(to, data.data, size);
    return true;
}

static int compare_members(const void *a, const void *b)
{
    return bytes_compare(((const struct member *)a)->name, ((const struct member *)b)->name);
}

static bool check_names(const struct value *object, struct arena *arena, struct error *err)
{
    size_t size = object->size * sizeof *object->members;
    struct member *sorted = memcpy(arena_alloc(arena, size), object->members, size);
    qsort(sorted, object->size, sizeof *sorted, compare_members);
    for (uint32_t i = 1; i < object->size; i++)
        if (bytes_equal(sorted[i - 1].name, sorted[i].name))
            return error_set(err, ERROR_INPUT, "the name '%.*s' is repeated in an object",
                             BYTES_ARGS(text_clip(sorted[i].name, 100)));
    return true;
}

static bool take_object(struct packed_decoder *self, uint32_t count, int depth, struct value *out,
                        struct error *err)
{
    struct member *members = arena_alloc(&self->arena, count * sizeof *members);
    for (uint32_t i = 0; i < count; i++) {
        struct value name;
        if (!take_value(self, depth, &name, err) || !take_value(self, depth, &members[i].value, err))
            return false;
        if (name.kind != VALUE_TEXT)
            return malformed(err);
        members[i].name = value_bytes(&name);
    }
    *out = (struct value){.members = members, .size = count, .kind = VALUE_OBJECT};
    return check_names(out, &self->arena, err);
}

static bool take_nested(struct packed_decoder *self, enum packed_tag tag, int depth, struct value *out,
                        struct error *err)
{
    uint64_t count;
    if (!bytes_take_varint(&self->values, &count) || count > LIMIT_ROW_BYTES)
        return malformed(err);
    if (depth > LIMIT_NESTING)
        return error_set(err, ERROR_INPUT, "the row is past the nesting limit of %d", LIMIT_NESTING);
    if (tag == PACKED_OBJECT)
        return take_object(self, (uint32_t)count, depth, out, err);
    struct value *items = arena_alloc(&self->arena, count * sizeof *items);
    for (size_t i = 0; i < count; i++)
        if (!take_value(self, depth, &items[i], err))
            return false;
    *out = (struct value){.items = items, .size = (uint32_t)count, .kind = VALUE_ARRAY};
    return true;
}

static bool is_utf8(struct bytes text)
{
    char seen = 0;
    for (size_t i = 0; i < text.size && i < 32; i++)
        seen |= text.data[i];
    return (text.size <= 32 && !(seen & 0x80)) || json_valid_utf8(text);
}

static bool take_sized(struct packed_decoder *self, enum packed_tag tag, int depth, struct value *out,
                       struct error *err)
{
    static const struct schema_node bytes = {.type.kind = TYPE_BYTES}, uuid = {.type.kind = TYPE_UUID},
                                    json = {.type.kind = TYPE_JSON};
    struct bytes data;
    int32_t scale = 0;
    if (!bytes_take_sized(&self->values, &data))
        return malformed(err);
    if (tag == PACKED_REFUSAL)
        return error_set(err, ERROR_INPUT, "%.*s", BYTES_ARGS(data));
    if (tag == PACKED_BYTES || tag == PACKED_UUID)
        return logical_from_bytes(tag == PACKED_UUID ? &uuid : &bytes, data, &self->arena, out, err);
    if (tag == PACKED_DECIMAL)
        return take_fixed(self, &scale, sizeof scale, err) &&
               logical_decimal(data, scale, &self->arena, out, err);
    if (tag == PACKED_NUMBER && number_from_json(data, &self->arena, out))
        return true;
    if (!is_utf8(data))
        return error_set(err, ERROR_INPUT, "the text is not valid UTF-8");
    *out = value_of(VALUE_TEXT, data);
    if (tag == PACKED_JSON)
        logical_from_text(&json, depth, self->parser, &self->arena, out);
    return true;
}

/* `depth` counts the levels that the value stands in, of which the row is the first. */
static bool take_value(struct packed_decoder *self, int depth, struct value *out, struct error *err)
{
    unsigned char tag = 0, type[2] = {0};
    int64_t integer = 0;
    float single = 0;
    double real = 0;
    if (!take_fixed(self, &tag, 1, err))
        return false;
    bool ok = true;
    switch (tag) {
    case PACKED_NULL:
        *out = (struct value){0};
        break;
    case PACKED_FALSE:
    case PACKED_TRUE:
        *out = (struct value){.kind = tag == PACKED_TRUE ? VALUE_TRUE : VALUE_FALSE};
        break;
    case PACKED_INT64:
        ok = take_fixed(self, &integer, sizeof integer, err);
        *out = number_from_int64(integer, &self->arena);
        break;
    case PACKED_FLOAT:
        ok = take_fixed(self, &single, sizeof single, err);
        *out = number_from_float(single, &self->arena);
        break;
    case PACKED_DOUBLE:
        ok = take_fixed(self, &real, sizeof real, err);
        *out = number_from_double(real, &self->arena);
        break;
    case PACKED_CALENDAR:
        ok = take_fixed(self, &integer, sizeof integer, err) && take_fixed(self, type, sizeof type, err);
        *out = calendar_text((struct type){.kind = type[0], .scale = type[1]}, integer, &self->arena);
        break;
    case PACKED_ARRAY:
    case PACKED_OBJECT:
        return take_nested(self, tag, depth + 1, out, err);
    default:
        return take_sized(self, tag, depth, out, err);
    }
    return ok;
}

static void decoder_start(struct decoder *decoder, struct bytes data, uint64_t first)
{
    struct packed_decoder *self = (struct packed_decoder *)decoder;
    self->rows = data;
    self->number = first - 1;
}

static bool take_row(struct bytes *rows, struct bytes *values, uint64_t *skipped)
{
    struct bytes head;
    uint32_t size;
    if (!bytes_take(rows, sizeof size, &head))
        return false;
    memcpy(&size, head.data, sizeof size);
    return bytes_take(rows, size, values) && bytes_take_varint(values, skipped);
}

static enum decoded decoder_next(struct decoder *decoder, struct row *row, struct error *err)
{
    struct packed_decoder *self = (struct packed_decoder *)decoder;
    const struct columns *columns = &self->codec->shape.columns;
    const char *start = self->rows.data;
    uint64_t skipped;
    if (!self->rows.size)
        return DECODED_END;
    if (!take_row(&self->rows, &self->values, &skipped)) {
        malformed(err);
        return DECODED_FAILED;
    }
    self->number += skipped + 1;
    decoder->span = (struct bytes){start, (size_t)(self->rows.data - start)};
    decoder->raw = self->values;

    arena_reset(&self->arena);
    struct value *cells = arena_alloc(&self->arena, columns->count * sizeof *cells);
    memset(cells, 0, columns->count * sizeof *cells);
    *row = (struct row){.shape = &self->codec->shape, .cells = cells};
    self->cells = cells;
    self->good_cells = columns->count;
    for (size_t i = 0; self->values.size; i++) {
        struct value cell;
        if (!take_value(self, 1, &cell, err) || (i >= columns->count && !malformed(err))) {
            row->trusted = self->good_cells = i;
            if (i < columns->count)
                error_put_place(err, "column %s", columns->items[i].name.data);
            return DECODED_BAD;
        }
        cells[i] = cell;
    }
    return DECODED_ROW;
}

static size_t decoder_split(struct decoder *decoder, struct bytes *rest, uint64_t *first,
                            struct raw_row *rows, size_t most)
{
    const struct shape *shape = &((struct packed_decoder *)decoder)->codec->shape;
    size_t count = 0;
    uint64_t skipped;
    for (struct bytes left = *rest, values; count < most && take_row(&left, &values, &skipped);
         *rest = left) {
        rows[count++] = (struct raw_row){{rest->data, rest->size - left.size}, values, *first, shape};
        *first += skipped + 1;
    }
    return count;
}

static void describe(const struct codec *codec, struct buffer *out)
{
    (void)codec;
    buffer_add_string(out, "packed");
}

static void decoder_place(struct decoder *decoder, struct buffer *out)
{
    const struct packed_decoder *self = (struct packed_decoder *)decoder;
    buffer_format(out, "%s %" PRIu64, self->codec->place, self->number);
}

/* As JSON, up to the cell that could not be read. */
static void decoder_show(struct decoder *decoder, struct buffer *out)
{
    const struct packed_decoder *self = (struct packed_decoder *)decoder;
    buffer_add_char(out, '{');
    for (size_t i = 0; i < self->good_cells; i++) {
        buffer_add_string(out, i ? "," : "");
        json_write_text(out, self->codec->shape.columns.items[i].name);
        buffer_add_char(out, ':');
        json_write(out, &self->cells[i]);
    }
    buffer_add_char(out, '}');
}

static void decoder_close(struct decoder *decoder)
{
    struct packed_decoder *self = (struct packed_decoder *)decoder;
    json_parser_free(self->parser);
    arena_free(&self->arena);
    free(self);
}

static struct decoder *codec_open(const struct codec *codec)
{
    struct packed_decoder *self = memory_new(1, sizeof *self);
    self->decoder = (struct decoder){.start = decoder_start,
                                     .next = decoder_next,
                                     .split = decoder_split,
                                     .place = decoder_place,
                                     .show = decoder_show,
                                     .close = decoder_close};
    self->codec = (const struct packed_codec *)codec;
    self->parser = json_parser_new();
    return &self->decoder;
}

struct codec *packed_codec_new(const struct columns *columns, const char *place)
{
    struct packed_codec *self = memory_new(1, sizeof *self);
    self->codec = (struct codec){.open = codec_open, .describe = describe, .shape = &self->shape};
    self->shape = (struct shape){.id = shape_new_id(), .padded = true};
    columns_copy(&self->shape.columns, columns);
    self->place = memory_string(place);
    return &self->codec;
}

struct shape *packed_codec_shape(struct codec *codec)
{
    return &((struct packed_codec *)codec)->shape;
}

void packed_codec_free(struct codec *codec)
{
    struct packed_codec *self = (struct packed_codec *)codec;
    if (!self)
        return;
    columns_free(&self->shape.columns);
    free(self->place);
    free(self);
}

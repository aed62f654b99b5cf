#include "codec/arrow/rows.h"

#include <math.h>
#include <stdlib.h>

#include "base/hints.h"
#include "base/memory.h"
#include "codec/avro/logical.h"

enum { DAY_MS = 86400 * 1000, VIEW_BYTES = 16, VIEW_INLINE_BYTES = 12, DECIMAL_MAX_BYTES = 32 };

/* Buffer 0 is the bitmap of values that are not null. */
enum { VALUES = 1, SECOND = 2 };

static void pack_other(const struct arrow_field *field, const struct ArrowArray *array, int64_t at,
                       struct packed_writer *writer);

INLINE bool bit_at(const void *bits, int64_t at)
{
    return ((const uint8_t *)bits)[at >> 3] >> (at & 7) & 1;
}

INLINE int64_t signed_at(const void *numbers, uint32_t width, int64_t at)
{
    return width == 8   ? ((const int64_t *)numbers)[at]
           : width == 4 ? ((const int32_t *)numbers)[at]
           : width == 2 ? ((const int16_t *)numbers)[at]
                        : ((const int8_t *)numbers)[at];
}

static uint64_t unsigned_at(const void *numbers, uint32_t width, int64_t at)
{
    return (uint64_t)signed_at(numbers, width, at) & UINT64_MAX >> (64 - 8 * width);
}

static const char *fixed_at(const struct ArrowArray *array, uint32_t width, int64_t at)
{
    return (const char *)array->buffers[VALUES] + at * width;
}

INLINE void pack_bytes(enum type_kind kind, struct bytes data, struct packed_writer *writer)
{
    if (kind == TYPE_TEXT)
        packed_add_text(writer, data);
    else if (kind == TYPE_JSON)
        packed_add_json(writer, data);
    else if (kind == TYPE_UUID)
        packed_add_uuid(writer, data.data);
    else
        packed_add_bytes(writer, data);
}

static void pack(const struct arrow_field *field, const struct ArrowArray *array, int64_t index,
                 struct packed_writer *writer)
{
    int64_t at = array->offset + index;
    if (field->layout == ARROW_NULL ||
        (array->null_count && array->buffers[0] && !bit_at(array->buffers[0], at))) {
        packed_add_null(writer);
    } else if (field->layout == ARROW_SIZED) {
        int64_t start = signed_at(array->buffers[VALUES], field->width, at);
        size_t size = (size_t)(signed_at(array->buffers[VALUES], field->width, at + 1) - start);
        pack_bytes(field->type.kind,
                   (struct bytes){size ? (const char *)array->buffers[SECOND] + start : "", size}, writer);
    } else if (field->layout != ARROW_SIGNED) {
        pack_other(field, array, at, writer);
    } else if (field->type.kind <= TYPE_INT64) {
        packed_add_int64(writer, signed_at(array->buffers[VALUES], field->width, at));
    } else {
        packed_add_calendar(writer, field->type, signed_at(array->buffers[VALUES], field->width, at));
    }
}

static float float_of_half(uint16_t bits)
{
    int exponent = bits >> 10 & 0x1F, fraction = bits & 0x3FF;
    float size = exponent == 0x1F ? (fraction ? NAN : INFINITY)
                 : exponent       ? ldexpf((float)(0x400 + fraction), exponent - 25)
                                  : ldexpf((float)fraction, -24);
    return bits >> 15 ? -size : size;
}

static void pack_real(uint32_t width, const void *numbers, int64_t at, struct packed_writer *writer)
{
    if (width == sizeof(double))
        packed_add_double(writer, ((const double *)numbers)[at]);
    else if (width == sizeof(float))
        packed_add_float(writer, ((const float *)numbers)[at]);
    else
        packed_add_float(writer, float_of_half(((const uint16_t *)numbers)[at]));
}

static void pack_decimal(const struct arrow_field *field, const char *data, struct packed_writer *writer)
{
    char unscaled[DECIMAL_MAX_BYTES];
    size_t size = field->width;
    while (size > 1 && data[size - 1] == (data[size - 2] & 0x80 ? '\xFF' : 0))
        size--;
    for (size_t i = 0; i < size; i++)
        unscaled[i] = data[size - 1 - i];
    packed_add_decimal(writer, (struct bytes){unscaled, size}, field->type.scale);
}

static struct bytes view_at(const struct ArrowArray *array, int64_t at)
{
    const char *view = fixed_at(array, VIEW_BYTES, at);
    struct {
        uint32_t size, prefix, buffer, offset;
    } far;
    memcpy(&far, view, sizeof far);
    if (far.size <= VIEW_INLINE_BYTES)
        return (struct bytes){view + sizeof far.size, far.size};
    return (struct bytes){(const char *)array->buffers[SECOND + far.buffer] + far.offset, far.size};
}

static void pack_list(const struct arrow_field *field, const struct ArrowArray *array, int64_t at,
                      struct packed_writer *writer)
{
    int64_t start = at * field->width, count = field->width;
    if (field->layout != ARROW_FIXED_LIST) {
        start = signed_at(array->buffers[VALUES], field->width, at);
        count = field->layout == ARROW_LIST_VIEW
                    ? signed_at(array->buffers[SECOND], field->width, at)
                    : signed_at(array->buffers[VALUES], field->width, at + 1) - start;
    }
    const struct ArrowArray *items = array->children[0];
    bool is_map = field->layout == ARROW_TEXT_MAP;
    (is_map ? packed_begin_object : packed_begin_array)(writer, (size_t)count);
    for (int64_t i = start; i < start + count && !writer->is_refused; i++) {
        for (size_t part = 0; is_map && part < 2; part++)
            pack(&field->children[0].children[part], items->children[part], items->offset + i, writer);
        if (!is_map)
            pack(&field->children[0], items, i, writer);
    }
}

static void pack_struct(const struct arrow_field *field, const struct ArrowArray *array, int64_t at,
                        struct packed_writer *writer)
{
    packed_begin_object(writer, field->child_count);
    for (uint32_t i = 0; i < field->child_count; i++) {
        packed_add_text(writer, field->children[i].name);
        pack(&field->children[i], array->children[i], at, writer);
    }
}

static void pack_entry(const struct arrow_field *field, const struct ArrowArray *array, int64_t at,
                       struct packed_writer *writer)
{
    uint64_t index = unsigned_at(array->buffers[VALUES], field->children[0].width, at);
    if (index < (uint64_t)array->dictionary->length)
        pack(&field->children[1], array->dictionary, (int64_t)index, writer);
    else
        packed_refuse(writer, "an index is outside its dictionary");
}

static void pack_other(const struct arrow_field *field, const struct ArrowArray *array, int64_t at,
                       struct packed_writer *writer)
{
    char text[DURATION_TEXT_BYTES];
    const void *values = array->n_buffers > VALUES ? array->buffers[VALUES] : NULL;
    switch (field->layout) {
    case ARROW_BITS:
        packed_add_boolean(writer, bit_at(values, at));
        break;
    case ARROW_UNSIGNED:
        packed_add_uint64(writer, unsigned_at(values, field->width, at));
        break;
    case ARROW_REAL:
        pack_real(field->width, values, at, writer);
        break;
    case ARROW_DECIMAL:
        pack_decimal(field, fixed_at(array, field->width, at), writer);
        break;
    case ARROW_DATE_MILLIS:
        packed_add_calendar(writer, field->type, signed_at(values, field->width, at) / DAY_MS);
        break;
    case ARROW_DURATION:
        packed_add_text(writer,
                        duration_text(duration_of_units(signed_at(values, 8, at), field->width), text));
        break;
    case ARROW_INTERVAL:
        packed_add_text(writer, duration_text(logical_duration(fixed_at(array, field->width, at)), text));
        break;
    case ARROW_FIXED:
        pack_bytes(field->type.kind, (struct bytes){fixed_at(array, field->width, at), field->width}, writer);
        break;
    case ARROW_VIEW:
        pack_bytes(field->type.kind, view_at(array, at), writer);
        break;
    case ARROW_STRUCT:
        pack_struct(field, array, at, writer);
        break;
    case ARROW_DICTIONARY:
        pack_entry(field, array, at, writer);
        break;
    default:
        pack_list(field, array, at, writer);
    }
}

/* A column's buffers, found once for many rows, where its layout is one of the commonest. */
struct flat_column {
    enum { FLAT_NONE, FLAT_TEXT, FLAT_INTEGER, FLAT_DOUBLE } kind;
    uint32_t width;
    int64_t offset;
    const void *validity, *values;
    const char *text;
    int64_t last_padded; /* the last offset in `text` from which a short text's whole room can be read */
};

static struct flat_column flat_column_of(const struct arrow_field *field, const struct ArrowArray *array)
{
    struct flat_column column = {.width = field->width, .offset = array->offset};
    if (field->layout == ARROW_SIZED && field->type.kind == TYPE_TEXT)
        column.kind = FLAT_TEXT;
    else if (field->layout == ARROW_SIGNED && field->type.kind <= TYPE_INT64)
        column.kind = FLAT_INTEGER;
    else if (field->layout == ARROW_REAL && field->width == sizeof(double))
        column.kind = FLAT_DOUBLE;
    else
        return column;
    column.validity = array->null_count ? array->buffers[0] : NULL;
    column.values = array->buffers[VALUES];
    if (column.kind == FLAT_TEXT) {
        column.text = array->buffers[SECOND];
        column.last_padded =
            signed_at(column.values, column.width, array->offset + array->length) - PACKED_SHORT_TEXT_BYTES;
    }
    return column;
}

/* NULL if the cell needs pack(). */
INLINE char *put_flat(const struct flat_column *column, int64_t index, char *to)
{
    int64_t at = column->offset + index;
    if (column->validity && !bit_at(column->validity, at))
        return packed_put_null(to);
    if (column->kind == FLAT_TEXT) {
        int64_t start = signed_at(column->values, column->width, at);
        size_t size = (size_t)(signed_at(column->values, column->width, at + 1) - start);
        return size <= PACKED_SHORT_TEXT_BYTES && start <= column->last_padded
                   ? packed_put_short_text(to, (struct bytes){column->text + start, size})
                   : NULL;
    }
    if (column->kind == FLAT_INTEGER)
        return packed_put_int64(to, signed_at(column->values, column->width, at));
    return column->kind == FLAT_DOUBLE ? packed_put_double(to, ((const double *)column->values)[at]) : NULL;
}

/* Packs cells from column `first` on, and returns the first column that it cannot. */
static uint32_t pack_flat_run(const struct flat_column *columns, uint32_t first, uint32_t count,
                              int64_t index, struct packed_writer *writer)
{
    struct buffer *out = writer->out;
    if (writer->is_refused || out->size - writer->row_start > LIMIT_ROW_BYTES / 2)
        return first;
    char *to = buffer_reserve(out, (size_t)(count - first) * PACKED_PUT_BYTES);
    for (char *end; first < count && (end = put_flat(&columns[first], index, to)); first++)
        to = end;
    out->size = (size_t)(to - out->data);
    return first;
}

int64_t arrow_pack_rows(const struct arrow_field *table, const struct ArrowArray *array, int64_t row,
                        size_t enough_bytes, struct packed_writer *writer, struct buffer *out)
{
    uint32_t count = table->child_count;
    struct flat_column *columns = memory_new(count, sizeof *columns);
    for (uint32_t i = 0; i < count; i++)
        columns[i] = flat_column_of(&table->children[i], array->children[i]);
    for (; row < array->length && out->size < enough_bytes; row++) {
        int64_t index = array->offset + row;
        packed_begin_row(writer, out, writer->last_number + 1);
        for (uint32_t i = 0; (i = pack_flat_run(columns, i, count, index, writer)) < count; i++)
            pack(&table->children[i], array->children[i], index, writer);
        packed_end_row(writer);
    }
    free(columns);
    return row;
}

#include "codec/packed/writer.h"

#include <inttypes.h>
#include <stdio.h>

void packed_begin_row(struct packed_writer *writer, struct buffer *out, uint64_t number)
{
    uint64_t skipped = number - writer->last_number - 1;
    *writer = (struct packed_writer){.out = out, .row_start = out->size, .last_number = number};
    buffer_add(out, &(uint32_t){0}, sizeof(uint32_t));
    buffer_add_varint(out, skipped);
}

void packed_end_row(struct packed_writer *writer)
{
    uint32_t size = (uint32_t)(writer->out->size - writer->row_start - sizeof size);
    memcpy(writer->out->data + writer->row_start, &size, sizeof size);
}

void packed_refuse(struct packed_writer *writer, const char *cause)
{
    if (writer->is_refused)
        return;
    writer->is_refused = true;
    buffer_add_char(writer->out, PACKED_REFUSAL);
    buffer_add_sized(writer->out, bytes_of(cause));
}

void packed_refuse_size(struct packed_writer *writer)
{
    packed_refuse(writer, "the row is past the limit of 16 MiB");
}

/* False if the value, of about that size, is not to be written. */
static bool begin_value(struct packed_writer *writer, enum packed_tag tag, size_t size)
{
    if (writer->out->size - writer->row_start + size > LIMIT_ROW_BYTES)
        packed_refuse_size(writer);
    if (!writer->is_refused)
        buffer_add_char(writer->out, (char)tag);
    return !writer->is_refused;
}

static void add_fixed(struct packed_writer *writer, enum packed_tag tag, const void *data, size_t size)
{
    if (begin_value(writer, tag, size))
        buffer_add(writer->out, data, size);
}

static void add_sized(struct packed_writer *writer, enum packed_tag tag, struct bytes data)
{
    if (begin_value(writer, tag, data.size))
        buffer_add_sized(writer->out, data);
}

void packed_add_null(struct packed_writer *writer)
{
    begin_value(writer, PACKED_NULL, 0);
}

void packed_add_boolean(struct packed_writer *writer, bool truth)
{
    begin_value(writer, truth ? PACKED_TRUE : PACKED_FALSE, 0);
}

void packed_add_int64(struct packed_writer *writer, int64_t number)
{
    add_fixed(writer, PACKED_INT64, &number, sizeof number);
}

void packed_add_uint64(struct packed_writer *writer, uint64_t number)
{
    char digits[24];
    if (number <= INT64_MAX)
        packed_add_int64(writer, (int64_t)number);
    else
        packed_add_number(
            writer, (struct bytes){digits, (size_t)snprintf(digits, sizeof digits, "%" PRIu64, number)});
}

void packed_add_float(struct packed_writer *writer, float number)
{
    add_fixed(writer, PACKED_FLOAT, &number, sizeof number);
}

void packed_add_double(struct packed_writer *writer, double number)
{
    add_fixed(writer, PACKED_DOUBLE, &number, sizeof number);
}

void packed_add_number(struct packed_writer *writer, struct bytes digits)
{
    add_sized(writer, PACKED_NUMBER, digits);
}

void packed_add_decimal(struct packed_writer *writer, struct bytes unscaled, int32_t scale)
{
    add_sized(writer, PACKED_DECIMAL, unscaled);
    if (!writer->is_refused)
        buffer_add(writer->out, &scale, sizeof scale);
}

void packed_add_calendar(struct packed_writer *writer, struct type type, int64_t number)
{
    char data[sizeof number + 2] = {[sizeof number] = (char)type.kind, (char)type.scale};
    memcpy(data, &number, sizeof number);
    add_fixed(writer, PACKED_CALENDAR, data, sizeof data);
}

void packed_add_text(struct packed_writer *writer, struct bytes text)
{
    add_sized(writer, PACKED_TEXT, text);
}

void packed_add_json(struct packed_writer *writer, struct bytes text)
{
    add_sized(writer, PACKED_JSON, text);
}

void packed_add_bytes(struct packed_writer *writer, struct bytes data)
{
    add_sized(writer, PACKED_BYTES, data);
}

void packed_add_uuid(struct packed_writer *writer, const char data[16])
{
    add_sized(writer, PACKED_UUID, (struct bytes){data, 16});
}

void packed_begin_array(struct packed_writer *writer, size_t count)
{
    if (begin_value(writer, PACKED_ARRAY, count))
        buffer_add_varint(writer->out, count);
}

void packed_begin_object(struct packed_writer *writer, size_t count)
{
    if (begin_value(writer, PACKED_OBJECT, count))
        buffer_add_varint(writer->out, count);
}

void packed_add_value(struct packed_writer *writer, const struct value *value)
{
    switch (value->kind) {
    case VALUE_NULL:
        packed_add_null(writer);
        break;
    case VALUE_FALSE:
    case VALUE_TRUE:
        packed_add_boolean(writer, value->kind == VALUE_TRUE);
        break;
    case VALUE_NUMBER:
        packed_add_number(writer, value_bytes(value));
        break;
    case VALUE_TEXT:
        packed_add_text(writer, value_bytes(value));
        break;
    case VALUE_ARRAY:
        packed_begin_array(writer, value->size);
        for (uint32_t i = 0; i < value->size; i++)
            packed_add_value(writer, &value->items[i]);
        break;
    case VALUE_OBJECT:
        packed_begin_object(writer, value->size);
        for (uint32_t i = 0; i < value->size; i++) {
            packed_add_text(writer, value->members[i].name);
            packed_add_value(writer, &value->members[i].value);
        }
        break;
    }
}

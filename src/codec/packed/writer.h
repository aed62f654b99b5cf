/* Packed rows: what a reader writes when its own format has no run of bytes for each row, as with
 * a columnar file, a sheet or a database cursor. codec.h reads them back.
 *
 *     packed_begin_row(&writer, &batch->data, number);
 *     packed_add_int64(&writer, 7);           one value for each column, in order
 *     packed_begin_array(&writer, 2);         and then its two items
 *     ...
 *     packed_end_row(&writer);
 *
 * Values are stored as they come, and are spelled and checked when decoded, on every core. They are
 * spelled as Avro's are. Packed rows last only as long as the process, so the layout has no version. */
#pragma once

#include "base/buffer.h"
#include "codec/packed/layout.h"
#include "row/columns.h"
#include "json/value.h"

/* A zeroed struct is ready. Use one for all the batches of a codec. */
struct packed_writer {
    struct buffer *out;
    size_t row_start;
    uint64_t last_number; /* of the last row; a batch's `first` is one more than this was at its start */
    bool is_refused;
};

/* `number` is the row's place for messages: counted from 1, and rising, perhaps with gaps. */
void packed_begin_row(struct packed_writer *writer, struct buffer *out, uint64_t number);

/* Columns that were given no value are null. A row past LIMIT_ROW_BYTES is cut there, and is a bad row. */
void packed_end_row(struct packed_writer *writer);

/* In place of a value: makes this a bad row, whose earlier cells are trusted. Later values are ignored. */
void packed_refuse(struct packed_writer *writer, const char *cause);

/* The same, for a value that is too large even to fetch. */
void packed_refuse_size(struct packed_writer *writer);

void packed_add_null(struct packed_writer *writer);
void packed_add_boolean(struct packed_writer *writer, bool truth);
void packed_add_int64(struct packed_writer *writer, int64_t number);
void packed_add_uint64(struct packed_writer *writer, uint64_t number);
void packed_add_float(struct packed_writer *writer, float number);
void packed_add_double(struct packed_writer *writer, double number);

/* In JSON's grammar. Other text, such as NaN, stays text. */
void packed_add_number(struct packed_writer *writer, struct bytes digits);

/* A big-endian two's complement integer times 10^-scale. */
void packed_add_decimal(struct packed_writer *writer, struct bytes unscaled, int32_t scale);

/* A date, time or timestamp, as calendar_text() takes it. */
void packed_add_calendar(struct packed_writer *writer, struct type type, int64_t number);

/* Anything but UTF-8 makes a bad row. */
void packed_add_text(struct packed_writer *writer, struct bytes text);

/* Text to parse. If it is not JSON it stays text. */
void packed_add_json(struct packed_writer *writer, struct bytes text);

void packed_add_bytes(struct packed_writer *writer, struct bytes data);
void packed_add_uuid(struct packed_writer *writer, const char data[16]);

/* That many values must follow. Nesting past LIMIT_NESTING makes a bad row. */
void packed_begin_array(struct packed_writer *writer, size_t count);

/* That many pairs must follow: a name, by packed_add_text(), and a value. A repeated name makes a bad row. */
void packed_begin_object(struct packed_writer *writer, size_t count);

/* A whole value of any kind. */
void packed_add_value(struct packed_writer *writer, const struct value *value);

/* For a reader's hot loop: the commonest values, written as the calls above write them, but with no check.
 * The row is not refused and is far from its limit. Each needs PACKED_PUT_BYTES at `to`, the end of the
 * writer's buffer, and returns the new end. */
enum { PACKED_SHORT_TEXT_BYTES = 32, PACKED_PUT_BYTES = 2 + PACKED_SHORT_TEXT_BYTES };

static inline char *packed_put_null(char *to)
{
    *to = PACKED_NULL;
    return to + 1;
}

static inline char *packed_put_int64(char *to, int64_t number)
{
    *to = PACKED_INT64;
    memcpy(to + 1, &number, sizeof number);
    return to + 1 + sizeof number;
}

static inline char *packed_put_double(char *to, double number)
{
    *to = PACKED_DOUBLE;
    memcpy(to + 1, &number, sizeof number);
    return to + 1 + sizeof number;
}

/* The text has at most PACKED_SHORT_TEXT_BYTES, and that many can be read. */
static inline char *packed_put_short_text(char *to, struct bytes text)
{
    to[0] = PACKED_TEXT;
    to[1] = (char)text.size;
    memcpy(to + 2, text.data, PACKED_SHORT_TEXT_BYTES);
    return to + 2 + text.size;
}

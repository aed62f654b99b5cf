/* Values in the text that SQL gives them, which MySQL and ODBC share. */
#include "database/driver.h"

#include <ctype.h>

static bool is_digit_at(const struct buffer *text, size_t at)
{
    return at < text->size && isdigit((unsigned char)text->data[at]);
}

/* Drivers write 007.5 for a column with ZEROFILL, or .5, and JSON allows neither. */
static void add_number(struct packed_writer *row, struct buffer *text)
{
    size_t start = text->size && text->data[0] == '-', zeros = 0;
    buffer_reserve(text, 1);
    while (is_digit_at(text, start + zeros + 1) && text->data[start + zeros] == '0')
        zeros++;
    bool lacks_zero = start < text->size && text->data[start] == '.';
    if (zeros || lacks_zero) {
        memmove(text->data + start + lacks_zero, text->data + start + zeros, text->size - start - zeros);
        text->size = text->size + lacks_zero - zeros;
    }
    if (lacks_zero)
        text->data[start] = '0';
    packed_add_number(row, buffer_bytes(text));
}

/* From 2026-03-01 12:00:00.250 or its time alone. It is not parsed, so that MySQL's zero dates stay apart. */
static void respell_time(enum type_kind kind, struct buffer *text)
{
    char *space = memchr(text->data, ' ', text->size);
    if (!is_digit_at(text, text->size - 1))
        return;
    if (space)
        *space = 'T';
    if (memchr(text->data, '.', text->size)) {
        while (text->data[text->size - 1] == '0')
            text->size--;
        text->size -= text->data[text->size - 1] == '.';
    }
    if (kind == TYPE_TIMESTAMP)
        buffer_add_char(text, 'Z');
}

void db_add_sql_text(struct packed_writer *row, enum type_kind kind, struct buffer *text)
{
    if (kind >= TYPE_TIME && kind <= TYPE_LOCAL_TIMESTAMP)
        respell_time(kind, text);
    for (size_t i = 0; kind == TYPE_UUID && i < text->size; i++)
        text->data[i] = (char)tolower((unsigned char)text->data[i]);

    if (kind >= TYPE_INT32 && kind <= TYPE_NUMBER)
        add_number(row, text);
    else if (kind == TYPE_BOOLEAN && text->size == 1 && (text->data[0] == '0' || text->data[0] == '1'))
        packed_add_boolean(row, text->data[0] == '1');
    else if (kind == TYPE_BYTES)
        packed_add_bytes(row, buffer_bytes(text));
    else if (kind == TYPE_JSON)
        packed_add_json(row, buffer_bytes(text));
    else
        packed_add_text(row, buffer_bytes(text));
}

#include "codec/raw_rows.h"

size_t raw_rows_ended_by(char end, struct bytes *rest, uint64_t *first, const struct shape *shape,
                         struct raw_row *rows, size_t most)
{
    struct bytes left = *rest;
    size_t count = 0;
    for (; count < most && left.size; count++) {
        const char *found = memchr(left.data, end, left.size);
        struct bytes span = {left.data, found ? (size_t)(found + 1 - left.data) : left.size};
        rows[count] = (struct raw_row){span, span, *first + count, shape};
        left = bytes_from(left, span.size);
    }
    *rest = left;
    *first += count;
    return count;
}

size_t raw_rows_sized(struct bytes *rest, uint64_t *first, const struct shape *shape, struct raw_row *rows,
                      size_t most)
{
    size_t count = 0;
    struct bytes content;
    for (const char *start = rest->data; count < most && bytes_take_sized(rest, &content); start = rest->data)
        rows[count++] = (struct raw_row){{start, (size_t)(rest->data - start)}, content, (*first)++, shape};
    return count;
}

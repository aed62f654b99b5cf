#include "codec/csv/raw_rows.h"

#include "base/memory.h"
#include "codec/raw_rows.h"

enum { FIRST_LOOK_BYTES = 512 };

/* Whether each line of the text is a row. */
static bool has_plain_lines(struct csv_syntax syntax, const char *text, size_t size)
{
    return !syntax.dialect && !memchr(text, '\r', size) &&
           !(syntax.quote && memchr(text, syntax.quote, size));
}

size_t csv_raw_rows(struct csv_syntax syntax, struct bytes *rest, uint64_t *first, const struct shape *shape,
                    struct raw_row *rows, size_t most)
{
    /* Looking for line feeds alone, and checking afterwards, is faster than the scanner. */
    if (rest->size && has_plain_lines(syntax, rest->data, MIN_OF(rest->size, FIRST_LOOK_BYTES))) {
        struct bytes after = *rest;
        uint64_t next = *first;
        size_t lines = raw_rows_ended_by('\n', &after, &next, shape, rows, most);
        if (has_plain_lines(syntax, rest->data, rest->size - after.size)) {
            *rest = after;
            *first = next;
            return lines;
        }
    }
    const struct csv_scanner *scanner = csv_scanner_for(syntax);
    size_t count = 0;
    for (; count < most && rest->size; count++) {
        struct whole_rows row = scanner->first_row(syntax, *rest);
        struct bytes span = {rest->data, row.size};
        rows[count] = (struct raw_row){span, span, *first, shape};
        *first += row.lines;
        *rest = bytes_from(*rest, row.size);
    }
    return count;
}

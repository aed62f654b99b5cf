#include "codec/csv/raw_rows.h"

#include "base/memory.h"
#include "codec/raw_rows.h"

enum { FIRST_LOOK_BYTES = 512 };

static bool has_quote(struct csv_syntax syntax, const char *text, size_t size)
{
    return syntax.quote && memchr(text, syntax.quote, size);
}

/* Whether a carriage return ends a row within one of these lines, which lie end to end in `text`. */
static bool has_lone_return(struct bytes text, const struct raw_row *lines, size_t count)
{
    if (!memchr(text.data, '\r', text.size))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct bytes line = lines[i].span;
        size_t end_bytes = line.data[line.size - 1] == '\n' ? MIN_OF(line.size, 2) : 0;
        if (memchr(line.data, '\r', line.size - end_bytes))
            return true;
    }
    return false;
}

size_t csv_raw_rows(struct csv_syntax syntax, struct bytes *rest, uint64_t *first, const struct shape *shape,
                    struct raw_row *rows, size_t most)
{
    /* Looking for line feeds alone, and checking afterwards, is faster than the scanner. */
    const size_t look_bytes = MIN_OF(rest->size, FIRST_LOOK_BYTES);
    if (look_bytes && !syntax.dialect && !has_quote(syntax, rest->data, look_bytes) &&
        (!memchr(rest->data, '\r', look_bytes) || memchr(rest->data, '\n', look_bytes))) {
        struct bytes after = *rest;
        uint64_t next = *first;
        size_t lines = raw_rows_ended_by('\n', &after, &next, shape, rows, most);
        struct bytes text = {rest->data, rest->size - after.size};
        if (!has_quote(syntax, text.data, text.size) && !has_lone_return(text, rows, lines)) {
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

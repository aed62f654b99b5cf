#include "codec/csv/raw_rows.h"

size_t csv_raw_rows(struct csv_syntax syntax, struct bytes *rest, uint64_t *first, const struct shape *shape,
                    struct raw_row *rows, size_t most)
{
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

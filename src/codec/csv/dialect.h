/* CSV with escapes, comments or a separator of several bytes, which is scanned a byte at a time. */
#pragma once

#include "base/arena.h"
#include "codec/csv/scan.h"

static inline size_t csv_separator_size(struct csv_syntax syntax)
{
    return 1 + (syntax.dialect ? syntax.dialect->delimiter_rest.size : 0);
}

/* Whether a separator stands at that place, which is within the text. */
static inline bool csv_separator_at(struct csv_syntax syntax, struct bytes text, size_t at)
{
    if (text.data[at] != syntax.delimiter)
        return false;
    size_t rest = csv_separator_size(syntax) - 1;
    return !rest || (rest < text.size - at &&
                     memcmp(text.data + at + 1, syntax.dialect->delimiter_rest.data, rest) == 0);
}

/* The fastest scanner that can read the syntax. With a dialect, its slice() leaves the rest of the
 * separator at the start of each cell but the first. */
const struct csv_scanner *csv_scanner_for(struct csv_syntax syntax);

/* The text of a cell, once its quotes are gone. It borrows from the cell or the arena. */
struct bytes csv_unescape(struct csv_syntax syntax, struct bytes cell, struct arena *arena);

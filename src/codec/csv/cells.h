/* One CSV row's text as values: quotes removed, and nulls recognised. */
#pragma once

#include "base/arena.h"
#include "codec/csv/dialect.h"
#include "codec/input.h"

struct csv_cells {
    struct csv_syntax syntax;
    struct value *values; /* text or null, not yet checked as UTF-8, and padded as a shape means it */
    size_t capacity;      /* any more cells are only counted */

    /* Of the last row. */
    struct csv_line line;
    size_t size;    /* with its line end */
    bool misquoted; /* a quote seems to have been left open, and to have run on into a later cell */

    struct strings nulls; /* borrowed */
    bool quoted_empty_is_text;
    bool rejects_escaped_quote; /* no option says how quotes are written, so \" may be meant as an escape */
    const struct csv_scanner *scanner;
    uint32_t *ends;
    struct arena arena;
};

/* With NULL options, only an empty cell is null. */
void csv_cells_init(struct csv_cells *cells, struct csv_syntax syntax, size_t capacity,
                    const struct input_options *options);
void csv_cells_free(struct csv_cells *cells);

/* Reads the first row of `text`, and up to `wanted` of its cells, which is within the capacity. False if it
 * is a comment, or blank: nothing but separators, spaces and empty quotes. */
bool csv_cells_read_first(struct csv_cells *cells, struct bytes text, size_t wanted);

static inline bool csv_cells_read(struct csv_cells *cells, struct bytes text)
{
    return csv_cells_read_first(cells, text, cells->capacity);
}

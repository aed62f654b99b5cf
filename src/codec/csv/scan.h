/* Finds the ends of CSV cells and rows, 64 bytes at a time.
 *
 * A quote opens only at the start of a cell; anywhere else in an unquoted cell it is text.
 * Every text given here starts a row, and is followed by BUFFER_SLACK_BYTES. */
#pragma once

#include "codec/lines.h"

/* What only the scanner of dialect.h reads. */
struct csv_dialect {
    struct bytes delimiter_rest; /* what follows a separator's first byte */
    struct bytes comment;        /* empty for none */
    char escape;                 /* 0 for none */
};

struct csv_syntax {
    char delimiter;
    bool spaced;                       /* a space after a separator is part of the separator */
    char quote;                        /* 0 for none */
    const struct csv_dialect *dialect; /* NULL for nearly every file */
};

enum csv_trait {
    CSV_ENDED = 1,        /* by a line end rather than by the end of the text */
    CSV_OPEN_QUOTE = 2,   /* the text ended inside quotes */
    CSV_QUOTED = 4,       /* some cell is */
    CSV_AFTER_QUOTE = 8,  /* a cell goes on after a closing quote, if only with a doubled one */
    CSV_STRAY_QUOTE = 16, /* a quote was taken as text */
    CSV_NOT_ASCII = 32,
    CSV_COMMENT = 64,
    CSV_OPEN_ESCAPE = 128, /* the text ended with an escape */
};

struct csv_line {
    size_t size; /* without the line end */
    size_t cells;
    unsigned traits;
};

enum { CSV_SPARE_ENDS = 76, CSV_SPARE_CELLS = 3 };

static inline struct value csv_cell(struct bytes text)
{
    return value_of(text.size ? VALUE_TEXT : VALUE_NULL, text);
}

struct csv_scanner {
    /* Reads the first row, and notes where each of its first `wanted` cells ends.
     * `ends` has room for CSV_SPARE_ENDS more. */
    struct csv_line (*split)(struct csv_syntax syntax, struct bytes text, uint32_t *ends, size_t wanted);

    /* Makes cells of a row's bytes as they stand. `cells` has room for CSV_SPARE_CELLS more. */
    void (*slice)(const char *row, const uint32_t *ends, size_t count, struct value *cells);

    /* Measures the first row, with its line end. */
    struct whole_rows (*first_row)(struct csv_syntax syntax, struct bytes text);

    /* More text may follow, so a carriage return at the very end does not yet end a row. */
    struct whole_rows (*find_whole_rows)(struct csv_syntax syntax, struct bytes text);
};

/* For first_row(), from the row's size without its line end. `spans_lines` if it may have more within. */
static inline struct whole_rows csv_whole_row(struct bytes text, size_t size, bool spans_lines)
{
    if (size < text.size)
        size += 1U + (text.data[size] == '\r' && size + 1 < text.size && text.data[size + 1] == '\n');
    struct line_counter counter = {text.data, 0};
    return (struct whole_rows){
        size, spans_lines ? line_counter_advance(&counter, text.data + size, LINE_ENDS_ANY) : 1};
}

/* The scanners that this processor can run for a syntax with no dialect: the fastest at 0, a plain one last,
 * and then NULL. */
const struct csv_scanner *csv_scanner(size_t rank);

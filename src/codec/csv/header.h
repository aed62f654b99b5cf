/* The top of a CSV file: its separator, whatever stands above the header, and the names. */
#pragma once

#include "codec/csv/cells.h"

struct csv_header {
    struct csv_syntax syntax;
    struct csv_dialect dialect; /* that `syntax` may point to, so the header must not move */
    struct buffer row;          /* as it stands in the file, if it has several names */
    struct shape shape;         /* with no columns if the file has no header at all */
    size_t width;               /* the most cells in a row: the columns, and any unnamed ones after them */
    size_t last_width;          /* the fewest cells that show a last line with no line end to be whole */
    uint64_t lines;             /* before the first row */
};

/* Reads up to the first row. The caller frees *header, even on failure. */
bool csv_header_read(struct byte_stream *stream, const struct input_options *options,
                     struct csv_header *header, struct error *err);
void csv_header_free(struct csv_header *header);

/* Why a row cannot be read. Each sets an ERROR_INPUT with no place, and returns false. */
bool csv_refuse_encoding(struct error *err);
bool csv_refuse_misquoted(struct csv_syntax syntax, struct bytes row, struct error *err);
bool csv_refuse_open_quote(struct csv_syntax syntax, struct bytes row, struct error *err);

/* Whether the row has a backslash before that character, and is read with no --escape. */
bool csv_seems_escaped(struct csv_syntax syntax, struct bytes row, char c);

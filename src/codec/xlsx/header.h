/* Finds a sheet's header among its first rows, by the rules of CSV. */
#pragma once

#include "codec/input.h"
#include "codec/xlsx/sheet.h"
#include "row/columns.h"

/* A row that has been read ahead. */
struct queued_row {
    struct sheet_row row;
    struct queued_row *next;
};

struct sheet_header {
    struct columns columns;
    uint32_t first_column; /* of the sheet: a table may have an empty margin on its left */
    uint64_t row_number;   /* the data starts below it; 0 with --columns */
};

/* `sample` is the sheet's first rows, or NULL if it has none. The caller frees the columns, even on failure,
 * and adds the place. */
bool sheet_header_find(const struct queued_row *sample, const struct input_options *options,
                       struct sheet_header *out, struct error *err);

/* Whether the row has just the header's names, as where tables were pasted one below another. */
bool sheet_header_repeats(const struct sheet_header *header, const struct sheet_row *row);

#define UNCOMPUTED_CAUSE                                                                                     \
    "the formula has no stored value; open and save the workbook in a spreadsheet program"

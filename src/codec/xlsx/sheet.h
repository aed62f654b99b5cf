/* The rows of one sheet, as its cells' values. */
#pragma once

#include "codec/xlsx/workbook.h"
#include "row/columns.h"

/* Only the cells that have something, from left to right. A zeroed struct is ready. */
struct sheet_row {
    uint64_t number;       /* as the sheet shows it; 0 after the last row */
    struct value *values;  /* a null is a formula that has no stored value */
    uint32_t *columns;     /* from 0 */
    enum type_kind *times; /* of a cell that holds a date or time; otherwise TYPE_UNKNOWN */
    size_t count, capacity;
    size_t filled; /* the cells that are more than white space */
    size_t size_bytes;
    bool has_sum; /* a cell's formula is SUM or SUBTOTAL */
    struct arena arena;
};

struct sheet_reader;

/* Borrows the workbook. The caller closes *out, even on failure. */
bool sheet_open(struct workbook *workbook, const char *path, struct sheet_reader **out, struct error *err);
void sheet_close(struct sheet_reader *reader); /* accepts NULL */

/* Replaces the content of *row with the next row that has a filled cell. */
bool sheet_next(struct sheet_reader *reader, struct sheet_row *row, struct error *err);
void sheet_row_free(struct sheet_row *row);

/* Such as "AB". */
struct column_letters {
    char text[4];
};
struct column_letters sheet_column_letters(uint32_t column);

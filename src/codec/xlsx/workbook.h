/* What all the sheets of a workbook share: their list, the strings, the styles and the date system. */
#pragma once

#include "codec/xlsx/numbers.h"
#include "codec/xlsx/strings.h"

struct workbook_sheet {
    const char *name;
    const char *relationship;
};

struct workbook {
    struct xlsx_package package;
    struct workbook_sheet *sheets; /* in the order of their tabs */
    size_t sheet_count, sheet_capacity;
    struct shared_strings strings;
    struct buffer styles; /* as xlsx_styles_read() gives them */
    enum date_system date_system;

    struct relationship *relationships;
    size_t relationship_count, relationship_capacity;
    struct arena arena;
    size_t arena_bytes;
};

/* Borrows the package. The caller frees *out, even on failure. */
bool workbook_read(struct xlsx_package package, struct workbook *out, struct error *err);
void workbook_free(struct workbook *workbook); /* leaves it zeroed */

/* The path of a sheet's part. NULL, with no failure, for a sheet that is only a chart or a macro. */
bool workbook_sheet_path(const struct workbook *workbook, const struct workbook_sheet *sheet,
                         const char **path, struct error *err);

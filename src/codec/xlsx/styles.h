/* Which cell styles show a number as a date or a time. A workbook has no other sign of one. */
#pragma once

#include "codec/xlsx/part.h"

enum number_style { STYLE_NUMBER, STYLE_DATE, STYLE_TIME, STYLE_DATE_TIME, STYLE_ELAPSED };

/* Appends an enum number_style, as one byte, for each cell style. */
bool xlsx_styles_read(const struct xlsx_package *package, const char *path, struct buffer *out,
                      struct error *err);

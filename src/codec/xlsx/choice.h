/* Chooses the sheet to read. */
#pragma once

#include "codec/xlsx/workbook.h"

/* The one that `wanted` names, in any letter case. If that is NULL, the only one that has data; *out is NULL
 * if none has. Otherwise it is ERROR_INPUT, and the hint lists the sheets. */
bool xlsx_choose_sheet(struct workbook *workbook, const char *wanted, const struct workbook_sheet **out,
                       struct error *err);

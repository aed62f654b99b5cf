/* The values of number and date cells. */
#pragma once

#include "base/arena.h"
#include "codec/xlsx/styles.h"
#include "row/columns.h"
#include "json/value.h"

enum date_system { DATES_FROM_1900, DATES_FROM_1904 };

/* Each takes terminated text, and *out lives in the arena. False if the text is no number, or no date. */
bool xlsx_number(struct bytes text, enum number_style style, enum date_system system, struct arena *arena,
                 struct value *out);

/* For a date that is stored as ISO 8601 text. It is spelled as the same date stored as a number is. */
bool xlsx_iso_date(struct bytes text, enum number_style style, struct arena *arena, struct value *out);

/* Of a value that one of those gave. TYPE_UNKNOWN for a number or a length of time. */
enum type_kind xlsx_time_kind(const struct value *value, enum number_style style);

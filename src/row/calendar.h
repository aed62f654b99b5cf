/* Dates and times as canonical ISO 8601 text, in the proleptic Gregorian calendar.
 *
 * 2026-03-01, 12:00:00.25, 2026-03-01T12:00:00.25Z, and the last without Z for a local
 * timestamp. A fraction has no trailing zeros. Row hashes depend on these spellings. */
#pragma once

#include "base/arena.h"
#include "row/columns.h"
#include "json/value.h"

/* `number` counts days since 1970 for TYPE_DATE, and otherwise units of 10^-scale seconds
 * since midnight or 1970. Every number has a spelling of its own. */
struct value calendar_text(struct type type, int64_t number, struct arena *arena);

/* The reverse. False if the text is not canonical, is finer than the scale, or overflows. */
bool calendar_number(struct type type, struct bytes text, int64_t *number);

/* Days since 1970. False if there is no such day. */
bool calendar_days(int64_t year, int month, int day, int64_t *days);

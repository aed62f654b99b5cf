/* The fields of a date or timestamp, read from terminated text. docs/types.md lists the spellings. */
#pragma once

#include "base/bytes.h"

enum { DAY_SECONDS = 86400, FRACTION_DIGITS = 9 };

struct moment {
    int year, month, day; /* not yet checked */
    int64_t seconds;      /* since that day began, on the writer's clock */
    bool has_zone;
    int64_t zone_seconds;
    bool finer_than_nanosecond;
    int nanoseconds;
};

enum reading { READ_WELL, READ_NOTHING, READ_AMBIGUOUS, READ_SHORT_YEAR, READ_NO_AM_OR_PM };

/* What a format says of dates that do not fit it. */
enum day_order { ORDER_UNKNOWN, ORDER_DAY_FIRST, ORDER_MONTH_FIRST, ORDER_YEAR_DAY_MONTH };

/* The common spellings. */
enum reading time_text_read(const char *text, enum day_order order, struct moment *moment);

/* The pieces of that, for what a format leaves unsaid. Each moves *at past what it reads. */

size_t time_text_digits(const char *at);
int time_text_take_number(const char **at, size_t digits);

/* `word` is in lower case, and matches any. */
bool time_text_take_word(const char **at, const char *word);
void time_text_skip_spaces(const char **at);

/* The digits of a fraction of a second; and the same after a point or comma, if there is one. */
void time_text_take_fraction_digits(const char **at, struct moment *moment);
void time_text_take_fraction(const char **at, struct moment *moment);

enum half_day { HALF_DAY_NONE, HALF_DAY_AM, HALF_DAY_PM };
enum half_day time_text_take_half_day(const char **at);

/* Z, UTC, GMT or an offset, if there is one. False if it is malformed, or differs from an earlier one. */
bool time_text_take_zone(const char **at, struct moment *moment);

/* All that may follow a date: a time of day and a zone. False if anything is left. */
bool time_text_read_time(const char *at, struct moment *moment);

/* Dates and timestamps in a format that the user gave, with strptime(3)'s directives, %f and %Q. */
#pragma once

#include "row/time_text.h"

/* READ_NOTHING unless the format accounts for all of the text. A time of day, AM or PM, and a zone may
 * follow a format that has none. */
enum reading time_format_read(const char *text, const char *format, struct moment *moment);

enum day_order time_format_day_order(const char *format);

/* Whether it has a directive, and none that is unknown. */
bool time_format_is_valid(const char *format);

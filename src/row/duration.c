#include "row/duration.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SECOND_NANOSECONDS = 1000000000 };

struct duration duration_of_units(int64_t number, unsigned scale)
{
    int64_t unit = 1;
    while (scale--)
        unit *= 10;
    return (struct duration){.seconds = number / unit,
                             .nanoseconds = number % unit * (SECOND_NANOSECONDS / unit)};
}

struct bytes duration_text(struct duration duration, char text[DURATION_TEXT_BYTES])
{
    const char *sign = !duration.seconds && duration.nanoseconds < 0 ? "-" : "";
    size_t size = (size_t)snprintf(text, DURATION_TEXT_BYTES, "P%" PRId64 "M%" PRId64 "DT%s%" PRId64 ".%09d",
                                   duration.months, duration.days, sign, duration.seconds,
                                   abs((int)duration.nanoseconds));
    while (text[size - 1] == '0')
        size--;
    size -= text[size - 1] == '.';
    text[size++] = 'S';
    return (struct bytes){text, size};
}

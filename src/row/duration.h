/* Lengths of time as ISO 8601 text, in the one spelling that row hashes depend on: P1M2DT1.5S. */
#pragma once

#include "base/bytes.h"

enum { DURATION_TEXT_BYTES = 80 };

struct duration {
    int64_t months, days;
    int64_t seconds, nanoseconds; /* not of opposite signs, and the second within a second */
};

/* `number` counts units of 10^-scale seconds. */
struct duration duration_of_units(int64_t number, unsigned scale);

struct bytes duration_text(struct duration duration, char text[DURATION_TEXT_BYTES]);

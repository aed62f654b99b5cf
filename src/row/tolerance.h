/* --tolerance: numbers that are near enough to count as equal. The arithmetic is exact. */
#pragma once

#include "base/error.h"
#include "row/name.h"

struct tolerance {
    struct bytes column;
    struct bytes amount; /* a canonical number */
    bool is_percent;     /* of the old value */
};

/* Reads COL=N or COL=N%, or is ERROR_USAGE. *out lives in the arena. */
bool tolerance_parse(const char *text, struct arena *arena, struct tolerance *out, struct error *err);

/* Whether two values are equal but for near numbers, at any depth. Text that spells a number is one. */
bool tolerance_allows(const struct tolerance *tolerance, const struct value *from, const struct value *to,
                      struct arena *arena);

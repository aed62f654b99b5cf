/* The date in a file's name, as people write it. docs/history.md lists the spellings. */
#pragma once

#include "row/time_text.h"

enum name_date_kind {
    NAME_DATE_NONE,
    NAME_DATE_FOUND,
    NAME_DATE_SEVERAL,
    NAME_DATE_AMBIGUOUS, /* its day and month could be swapped */
};

struct name_date {
    enum name_date_kind kind;
    int64_t ms;           /* a name with no zone is in UTC */
    enum day_order order; /* if the name can be read only with the day first, or only with the month first */
};

/* `order` decides only what would otherwise be ambiguous. */
struct name_date name_date_read(const char *name, enum day_order order);

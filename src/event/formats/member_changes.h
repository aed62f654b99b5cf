/* Which members of a nested column differ. An event's diff has only the column's whole old and new values. */
#pragma once

#include "base/arena.h"
#include "event/writer.h"
#include "json/value.h"

enum { MEMBER_CHANGES_KEPT = 8 };

struct member_changes {
    struct member_change {
        struct bytes path;             /* inside the column, with dots */
        const struct value *from, *to; /* NULL if it is missing */
    } items[MEMBER_CHANGES_KEPT];      /* the first ones */
    size_t count;                      /* of all */
};

/* Leaves out what --compare and --ignore do, and finds none unless both values are objects. The result
 * borrows from them and from the arena. */
void member_changes_find(const struct output_options *options, struct bytes column, const struct value *from,
                         const struct value *to, struct arena *arena, struct member_changes *out);

/* What a table remembers of its stream: the key, and the column that holds each field. It is
 * stored beside the rows, so that a field keeps its column whatever names come later. */
#pragma once

#include "base/arena.h"
#include "row/columns.h"

struct binding {
    struct bytes field;
    const char *column;
    bool owned;          /* apply made the column, and may widen it */
    enum type_kind type; /* of an owned column; TYPE_UNKNOWN while it has had only nulls */
};

/* A zeroed struct is that of a table which has had no event. */
struct bindings {
    bool history;
    bool ends_checked; /* of history: its current versions were found to have no end */

    /* Of the first rows that it was given. Deletes up to then may have the stream's earlier key. */
    int64_t first_seq, first_ts_ms;
    size_t key_count;
    struct binding *items; /* the key's come first */
    size_t count, capacity;
    struct arena arena;
};

/* Copies the names. The result lasts until the next call. */
struct binding *bindings_add(struct bindings *bindings, struct bytes field, const char *column);

/* Empty text gives no bindings. Anything unreadable is ERROR_STATE. */
bool bindings_read(const char *text, struct bindings *out, struct error *err);
void bindings_write(const struct bindings *bindings, struct buffer *out);
void bindings_free(struct bindings *bindings);

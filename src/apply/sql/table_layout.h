/* What a table remembers of its stream: the key, and the column that holds each field. It is
 * stored as JSON in snapcdc_tables, so that a field keeps its column whatever names come later. */
#pragma once

#include "apply/field.h"
#include "base/arena.h"

struct binding {
    struct bytes field;
    const char *column;
    bool owned;              /* apply made the column, and may widen it */
    struct column_type type; /* of an owned column */

    /* Not stored: the column is to be altered from `old_type` to `type`. */
    bool widens;
    struct column_type old_type;
};

/* A zeroed struct is that of a table which has had no event. */
struct table_layout {
    bool history;
    bool ends_checked;          /* of history: its current versions were found to have an open end */
    int64_t checked_options;    /* a digest of the history options at that check */
    int64_t open_end_ms;        /* --open-end at that check, or 0 */
    const char *deleted_column; /* that has marked its deleted rows, or NULL */

    /* Of the first rows that it was given. Deletes up to then may have the stream's earlier key. */
    int64_t first_seq, first_ts_ms;
    size_t key_count;
    struct binding *items; /* the key's come first */
    size_t count, capacity;
    struct table_layout *plan; /* from table_layout_with_plan(), or NULL */
    struct arena arena;
};

/* Copies the names. The result lasts until the next call. */
struct binding *table_layout_add(struct table_layout *layout, struct bytes field, const char *column);

/* Empty text gives an empty layout. Anything unreadable is ERROR_STATE. The caller frees *out even then. */
bool table_layout_read(const char *text, struct table_layout *out, struct error *err);
void table_layout_free(struct table_layout *layout);

/* The text to store, without any plan. The caller frees it. */
char *table_layout_write(const struct table_layout *layout);

/* The same from such a text and the layout that DDL is about to give the table. */
char *table_layout_with_plan(const char *text, const struct table_layout *plan);

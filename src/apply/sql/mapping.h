/* Which column of a table takes each field of a batch, and which columns the table still lacks. */
#pragma once

#include "apply/sql/catalog.h"
#include "apply/sql/destination.h"
#include "apply/sql/table_layout.h"

#define MAPPING_NOWHERE SIZE_MAX

/* Set the first five, which it borrows but for the catalog, and zero the rest. */
struct mapping {
    const struct sql_destination *destination;
    struct table_name table;
    const struct edits *edits;
    struct table_layout *layout;
    struct catalog catalog;

    /* Set by mapping_bind(). */
    bool no_rows;       /* the edits only delete keys that the table cannot have, so there is no more to do */
    bool binds;         /* the layout is to be stored */
    size_t *binding_of; /* an index of the layout for each field of the edits */
    struct strings added; /* the SQL definitions of the columns to add */

    /* Set by mapping_place(). What an upsert writes: the key, the stream's other columns, then the extras up
     * to valid_from. Only a key column can be a generated one. */
    struct table_column *columns;
    size_t key_count, stream_count, count;
    size_t *of_field;             /* an index of `columns` for each field of the edits, or MAPPING_NOWHERE */
    size_t of_extra[EXTRA_COUNT]; /* likewise */
    const char *valid_from, *valid_to; /* NULL without history */
    char *open_end,
        *open_from; /* as SQL: a current version's end, and the earliest that counts as one; or NULL */
    const struct table_column *deleted; /* among `columns`; NULL without --deleted-column */
    bool *is_untracked;                 /* by column */
    bool unique;                        /* inserting a key that is present, with no null part, fails */
};

/* Gives each field a column and a type in the layout. It does not change the table; alter.h does. */
bool mapping_bind(struct mapping *mapping, struct error *err);

/* Once the table and the catalog have all the columns. */
bool mapping_place(struct mapping *mapping, struct error *err);
void mapping_free(struct mapping *mapping);

/* Whether an option's name for a column is the binding's field or column. */
bool mapping_is_named(const struct binding *binding, const char *name);

/* The SQL type of the layout's column at this index, if it had this type. The caller frees it. */
char *mapping_sql_type(const struct mapping *mapping, const struct table_layout *layout, size_t index,
                       struct column_type type);

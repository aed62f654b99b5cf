/* Makes a table fit a batch of edits, and says where their values go. */
#pragma once

#include "apply/bindings.h"
#include "apply/catalog.h"
#include "apply/edits.h"

/* The columns that apply adds to the stream's. */
enum extra { EXTRA_HASH, EXTRA_TIME, EXTRA_VALID_FROM, EXTRA_VALID_TO, EXTRA_COUNT };

#define MAPPING_NOWHERE SIZE_MAX

struct mapping {
    struct table_name table;

    /* What an upsert writes: the key, the stream's other columns, then the extras up to valid_from.
     * Only a key column can be a generated one. */
    struct table_column *columns;
    size_t key_count, stream_count, count;

    size_t *of_field;             /* an index of `columns` for each field of the edits, or MAPPING_NOWHERE */
    size_t of_extra[EXTRA_COUNT]; /* likewise */
    const char *valid_from, *valid_to; /* NULL without history */
    bool unique;                       /* inserting a key that is present, with no null part, fails */
    bool no_rows; /* the edits are deletes of keys that the table cannot have; nothing else is set */
    struct catalog catalog;
};

/* Within a transaction: creates the table, or adds and widens columns, and notes that in *bindings.
 * `extras` are names, NULL where not wanted. The caller frees *out, even on failure. */
bool mapping_fit(struct database *db, struct table_name table, const char *const extras[EXTRA_COUNT],
                 const struct edits *edits, struct bindings *bindings, struct mapping *out,
                 struct error *err);
void mapping_free(struct mapping *mapping);

/* The narrowest type of column that holds both what one of type `now` has and the field's values. */
enum type_kind mapping_widen(enum type_kind now, const struct field *field);

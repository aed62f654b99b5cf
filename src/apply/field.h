/* A column as events name it, what a batch says about its values, and the type of column that holds them. */
#pragma once

#include "row/columns.h"
#include "json/value.h"

/* What a column must hold, in no one database's terms. */
struct column_type {
    enum type_kind kind; /* TYPE_UNKNOWN while there have been only nulls */
    enum type_kind item; /* for TYPE_JSON: the items' kind if it is an SQL array, or else TYPE_UNKNOWN */

    /* For numbers: the most digits before and after the point. A TYPE_DECIMAL has exactly this size. */
    int32_t whole_digits, fraction_digits;
    bool is_distant; /* an instant may lie outside the 32-bit range of seconds since 1970 */
    int32_t limit;   /* the precision of a TYPE_INT32 or TYPE_TEXT that a database has declared, or 0 */
};

/* The digits of a 64-bit integer, and a count for numbers that no decimal column holds. */
enum { INT64_DIGITS = 19, UNBOUNDED_DIGITS = 1000 };

/* A zeroed struct with a name has had no value. */
struct field {
    struct bytes name;
    struct column_type type; /* `kind` is from a schema, or TYPE_UNKNOWN; the sizes also cover the values */
    unsigned kinds;          /* of the values, as 1 << enum value_kind */
};

void field_declare(struct field *field, struct type type);
void field_observe(struct field *field, const struct value *value);

/* The narrowest type that holds both the values of a column of type `now` and the field's. */
struct column_type field_widen(struct column_type now, const struct field *field);

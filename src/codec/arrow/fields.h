/* An Arrow schema, compiled to what reading its arrays needs, and described as columns. */
#pragma once

#include "base/arena.h"
#include "codec/arrow/parquet.h"
#include "row/columns.h"

/* How values lie in an array's buffers. */
enum arrow_layout {
    ARROW_NULL,
    ARROW_BITS,
    ARROW_SIGNED,      /* `width` bytes: an integer, or a count of the units of `type` */
    ARROW_UNSIGNED,    /* `width` bytes */
    ARROW_REAL,        /* `width` bytes */
    ARROW_DECIMAL,     /* `width` bytes, little-endian */
    ARROW_DATE_MILLIS, /* a date, as milliseconds */
    ARROW_DURATION,    /* a count of 10^-`width` seconds */
    ARROW_FIXED,       /* `width` bytes */
    ARROW_INTERVAL,    /* Parquet's, which is Avro's duration */
    ARROW_SIZED,       /* bytes between offsets of `width` bytes */
    ARROW_VIEW,        /* bytes, in place or in one of several buffers */
    ARROW_LIST,        /* items between offsets of `width` bytes */
    ARROW_LIST_VIEW,   /* an offset and a count, of `width` bytes */
    ARROW_FIXED_LIST,  /* `width` items */
    ARROW_TEXT_MAP,    /* a list of pairs whose keys are text; other maps are read as lists */
    ARROW_STRUCT,
    ARROW_DICTIONARY, /* its two children are the indexes and the values */
};

struct arrow_field {
    struct bytes name;
    enum arrow_layout layout;
    uint32_t width;
    struct type type; /* without `avro` */
    struct arrow_field *children;
    uint32_t child_count;
};

/* Compiles the table's struct into the arena, and appends its columns. A type that cannot be read, a name
 * that is repeated or is not UTF-8, and a table past the limits of a row are ERROR_INPUT. */
bool arrow_fields_compile(const struct parquet_footer *footer, struct arena *arena, struct arrow_field *table,
                          struct columns *columns, struct error *err);

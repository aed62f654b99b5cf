/* A decoded row. Everything in it is borrowed from its decoder, until the next row. */
#pragma once

#include "row/columns.h"
#include "json/value.h"

/* The columns that a run of rows shares, so that work on names is done once. */
struct shape {
    uint64_t id;                /* from shape_new_id(); a shape that changes takes a new one */
    struct columns columns;     /* distinct, valid UTF-8. A shape met in rows appends names in row order. */
    bool caseless;              /* a CSV header: names match options and earlier snapshots in any case */
    bool point_may_group;       /* a semicolon CSV: 1.234 may be a thousand */
    bool padded;                /* 32 bytes can be read from the start of each text or number cell */
    struct bytes schema_digest; /* of the schema that it is from, if any */
    struct bytes masked; /* the rows' snapcdc.masked header, if `send` masked them; see mask_header.h */
};

/* Unique in the process, and never 0. */
uint64_t shape_new_id(void);

/* Where a row stands in a topic. Zeroed for files. */
struct origin {
    int64_t timestamp_ms;
    int64_t offset;
    int32_t partition;
    uint32_t index; /* of the row within its record */
};

struct row {
    const struct shape *shape;
    const struct value *cells; /* one for each column; null where the row has none */

    /* Rows with no schema may share the union of their names as one shape. `order` then
     * lists the cells that this row really has, in its own order. NULL means all. */
    const uint32_t *order;
    size_t order_count;

    /* Of a bad row: how many leading cells are sure to be right. The shape may be NULL if it is 0. */
    size_t trusted;
    bool was_short;   /* a CSV row that was padded with nulls */
    bool is_raw_json; /* the cells are the members of the object that is the decoder's `raw` */
};

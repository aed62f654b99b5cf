/* The bytes of a packed row, which only its writer and its codec know.
 *
 * A row is its size in 4 bytes, a varint of the places skipped before it, and its values. A value is a
 * tag and what the tag's comment says. Fixed numbers are in the machine's byte order. */
#pragma once

enum packed_tag {
    PACKED_NULL,
    PACKED_FALSE,
    PACKED_TRUE,
    PACKED_INT64,    /* 8 bytes */
    PACKED_FLOAT,    /* 4 bytes */
    PACKED_DOUBLE,   /* 8 bytes */
    PACKED_CALENDAR, /* 8 bytes, then a byte each for the type's kind and scale */
    PACKED_ARRAY,    /* a varint count, then the items */
    PACKED_OBJECT,   /* a varint count, then each name and value */

    /* Each of these has a varint size, then that many bytes. */
    PACKED_TEXT,
    PACKED_NUMBER,
    PACKED_JSON,
    PACKED_BYTES,
    PACKED_UUID,
    PACKED_DECIMAL, /* followed by 4 bytes of scale */
    PACKED_REFUSAL, /* the cause; it ends the row */
};

/* The record headers that mark out a counted snapshot. Their values are text.
 *
 * A row has a value. A marker has none (null, not empty), and has MARK_ROWS. */
#pragma once

/* On rows and markers. */
#define MARK_SNAPSHOT "snapcdc.snapshot"
#define MARK_ATTEMPT "snapcdc.attempt" /* optional */

/* On rows whose names came from a CSV header. Its value is ignored. */
#define MARK_CASELESS "snapcdc.csv"

/* On a record whose value is a pack: the number of its rows. See codec/record/pack.h. */
#define MARK_PACKED "snapcdc.packed"

/* On rows and markers, if `send` masked some columns. See row/mask_header.h. */
#define MARK_MASKED "snapcdc.masked"

/* On markers, and all optional but the first. Numbers are decimal. */
#define MARK_ROWS "snapcdc.rows"
#define MARK_PARTITION_ROWS "snapcdc.partition.rows"
#define MARK_COLUMNS "snapcdc.columns" /* columns_to_json(), with MARK_CASELESS beside it if that applies */
#define MARK_OLDER "snapcdc.older"     /* apply or skip */

/* On markers, and optional. In milliseconds since 1970. On a row too, either tells the snapshot's time while
 * it is still arriving. */
#define MARK_AS_OF "snapcdc.as-of"
#define MARK_READ_AT "snapcdc.read-at" /* when the reading began; not used beside MARK_AS_OF */
#define MARK_AS_OF_DATE                                                                                      \
    "snapcdc.as-of.date" /* beside MARK_AS_OF, if that is only a date; its value is ignored */

/* On markers, and optional. With MARK_COVERS on a partition's first row too, rows need not be read twice. */
#define MARK_COVERS "snapcdc.covers" /* a JSON object of the columns of --scope */
#define MARK_SINCE "snapcdc.since"   /* as --since takes it */

/* What an input record is: a row, a marker or neither, and of which snapshot. */
#pragma once

#include "boundary/boundary.h"
#include "shard/topic_log.h"
#include "source/records.h"

/* Borrows from the log's item, and from the reader until its next peek. */
struct record_info {
    bool ignored; /* it has no value, and this boundary has no markers */
    struct observation observation;
    struct record record;
    struct bytes columns, older; /* of a marker */
    struct bytes as_of, read_at;
    struct bytes attempt;
    struct bytes packed; /* the header's value, if `record` is a pack */
    struct bytes unread; /* the rows of a pack that are left for classify_next_row() */
};

/* `fields` holds the boundary's id field and then its rows field, where it has them. If so, the rows of a
 * pack may belong to different snapshots, and *out is of the first alone. */
bool classify_record(const struct boundary_options *options, const struct strings *fields,
                     struct records *records, const struct topic_item *item, struct record_info *out,
                     struct error *err);

/* Moves *info on to the next row of its pack. Call it while `unread` is not empty. */
bool classify_next_row(const struct boundary_options *options, const struct strings *fields,
                       struct records *records, struct record_info *info, struct error *err);

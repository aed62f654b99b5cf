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
};

/* `fields` holds the boundary's id field and then its rows field, where it has them. */
bool classify_record(const struct boundary_options *options, const struct strings *fields,
                     struct records *records, const struct topic_item *item, struct record_info *out,
                     struct error *err);

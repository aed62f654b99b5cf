/* Kafka records as rows: JSON, Connect JSON, Avro and Protobuf, told apart record by record. No Kafka here.
 */
#pragma once

#include "codec/input.h"
#include "codec/source.h"

struct record {
    struct origin origin; /* its index counts from 1 in a pack, and is 0 for a plain record */
    struct bytes key, value;
    struct bytes key_schema_id, value_schema_id; /* the headers __key_schema_id and __value_schema_id */
    struct bytes masked;                         /* the header snapcdc.masked */
    bool caseless;                               /* its names came from a CSV header */
};

/* One topic's reader. Its codec may be used on any thread; the calls below on one at a time. */
struct records;

/* `options` outlives it. */
bool records_open(const char *topic, const struct input_options *options, struct records **out,
                  struct error *err);
void records_close(struct records *records); /* accepts NULL */

/* Copies a record that holds one row to the end of the batch, and sets the batch's codec. It is
 * little more than a memcpy: whatever is wrong with the record shows when it is decoded. */
void records_add(struct records *records, const struct record *record, struct batch *batch);

/* The same for each row of a pack. One that is damaged, or of a later format, is ERROR_INPUT. */
bool records_add_pack(struct records *records, const struct record *record, uint64_t rows,
                      struct batch *batch, struct error *err);

/* The same for a record that holds a whole table: an array, at --rows-at or at the top, or an
 * Avro container. Anything else is ERROR_INPUT, and adds nothing. Framed Avro may be ERROR_RETRY. */
bool records_add_table(struct records *records, const struct record *record, struct batch *batch,
                       struct error *err);

/* Decodes a record to read hidden columns: values[i] is names[i], or null, until the next call.
 * ERROR_INPUT if the record is bad; ERROR_RETRY if the registry is down. */
bool records_peek(struct records *records, const struct record *record, const struct strings *names,
                  struct value *values, struct error *err);

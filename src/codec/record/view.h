/* A Kafka record's row as the pipeline should see it: with the columns of
 * the record key, without hidden columns, and caseless or masked if the record says so. */
#pragma once

#include "codec/avro/schema.h"
#include "codec/input.h"
#include "codec/source.h"

/* For one thread at a time. The work on names is done once for each shape. */
struct record_views;

struct record_key {
    struct value object;         /* null unless --key-from record */
    const struct schema *schema; /* or NULL */
};

/* `options` outlives it. */
struct record_views *record_views_new(const struct input_options *options);
void record_views_free(struct record_views *views);

/* Replaces a row that was decoded as DECODED_ROW or DECODED_BAD. It lasts until the next call. */
void record_views_apply(struct record_views *views, const struct record_key *key, bool caseless,
                        struct bytes masked, enum decoded decoded, struct row *row);

static inline bool record_name_matches(struct bytes a, struct bytes b, bool caseless)
{
    return bytes_equal(a, b) || (caseless && text_equal_caseless(a, b));
}

/* The codec of batches that hold packed rows; writer.h writes them. */
#pragma once

#include "codec/source.h"

/* Copies its arguments. The columns have distinct names in UTF-8. `place` stands before a row's number
 * in messages, as "staff.parquet row" does. A reader that meets a new column makes another codec for the
 * rows from there on, and keeps the old one until it closes. */
struct codec *packed_codec_new(const struct columns *columns, const char *place);
void packed_codec_free(struct codec *codec); /* accepts NULL */

/* The codec's shape, for a reader to set `caseless` before the first batch. */
struct shape *packed_codec_shape(struct codec *codec);

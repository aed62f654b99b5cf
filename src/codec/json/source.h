/* One JSON file's rows: JSON Lines, arrays, or documents with an array inside. */
#pragma once

#include "codec/input.h"
#include "codec/source.h"
#include "io/byte_stream.h"

/* The stream is UTF-8 with no byte-order mark, and is borrowed until next() has given the end;
 * `options` for as long as the source lives. */
bool json_source_open(struct byte_stream *stream, const struct input_options *options, size_t batch_bytes,
                      struct source **out, struct error *err);

/* The same for JSON Lines that were transcoded from another format, whose places count rows. */
bool json_source_open_rows(struct byte_stream *stream, size_t batch_bytes, struct source **out,
                           struct error *err);

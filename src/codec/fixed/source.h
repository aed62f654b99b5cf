/* One fixed-width file's rows, in the columns of --widths. */
#pragma once

#include "codec/input.h"
#include "codec/source.h"
#include "io/byte_stream.h"

/* ERROR_USAGE if --widths is malformed, or other options contradict it. */
bool fixed_check_options(const struct input_options *options, struct error *err);

/* The stream is UTF-8 with no byte-order mark, and is borrowed until next() has given the end; `options` for
 * as long as the source lives. */
bool fixed_source_open(struct byte_stream *stream, const struct input_options *options, size_t batch_bytes,
                       struct source **out, struct error *err);

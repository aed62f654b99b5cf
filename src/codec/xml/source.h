/* One XML file's rows: the elements that --rows-at names. */
#pragma once

#include "codec/input.h"
#include "codec/source.h"
#include "io/byte_stream.h"

/* Replaces *stream, which is UTF-8, with one that owns it. That is borrowed until next() has given the end,
 * as is `options`. With no --rows-at it is ERROR_INPUT, and the hint suggests a path. */
bool xml_source_open(struct byte_stream **stream, const struct input_options *options, size_t batch_bytes,
                     struct source **out, struct error *err);

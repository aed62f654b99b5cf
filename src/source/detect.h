/* Tells what one input holds, and opens the source that reads it. */
#pragma once

#include "codec/input.h"
#include "codec/source.h"
#include "io/byte_stream.h"

/* May wrap *stream, which the caller closes on failure, or once the source has given its end. */
bool detect_source(struct byte_stream **stream, const struct input_options *options, size_t batch_bytes,
                   struct source **out, struct error *err);

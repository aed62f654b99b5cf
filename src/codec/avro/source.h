/* An Avro file as a source of rows: a container, or bare datums with --input-schema. */
#pragma once

#include "codec/input.h"
#include "codec/source.h"
#include "io/byte_stream.h"

/* Reads the header. It borrows the stream until next() gives the end, and copies `name`. */
bool avro_source_open(struct byte_stream *stream, const char *name, const struct input_options *options,
                      struct source **out, struct error *err);

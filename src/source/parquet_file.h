/* A Parquet file as a source of rows. */
#pragma once

#include "codec/source.h"
#include "io/byte_stream.h"

/* Whether an input with this name and these first bytes is meant to be Parquet. */
bool parquet_file_detect(const char *name, struct bytes start);

/* Reads the footer. Parquet is read from its end, so a stream that is no plain file is first copied to a
 * temporary one. The stream is not used after this call. `threads` decode the columns; 0 means one a core. */
bool parquet_file_open(struct byte_stream *stream, size_t threads, struct source **out, struct error *err);

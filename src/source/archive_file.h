/* A zip or tar archive as a source: each data file in it is a part, in a format of its own. */
#pragma once

#include "codec/input.h"
#include "codec/source.h"
#include "io/archive.h"

/* A zip archive that is a workbook is read as one. The stream is borrowed until next() has given the end;
 * `options` for as long as the source lives. */
bool archive_file_open(struct byte_stream *stream, enum archive_kind kind,
                       const struct input_options *options, size_t batch_bytes, struct source **out,
                       struct error *err);

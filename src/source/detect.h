/* Tells what one input holds, and opens the source that reads it. A new format is a row in detect.c's table.
 */
#pragma once

#include "codec/input.h"
#include "codec/source.h"
#include "io/byte_stream.h"

/* In the order in which they are tried. Those from FILE_FIXED on are text. */
enum file_format {
    FILE_ZIP,
    FILE_TAR,
    FILE_XLSX,
    FILE_PARQUET,
    FILE_AVRO,
    FILE_FIXED,
    FILE_XML,
    FILE_JSON,
    FILE_CSV,
};

/* May wrap *stream, which the caller closes on failure, or once the source has given its end. */
bool detect_source(struct byte_stream **stream, const struct input_options *options, size_t batch_bytes,
                   struct source **out, struct error *err);

/* Warns of each given option that means nothing to that format. */
void detect_warn_of_unused(const struct input_options *options, const struct byte_stream *stream,
                           enum file_format format);

/* Whether a name matches one of these wildcard patterns, which end in NULL, in any letter case. */
bool detect_name_matches(const char *name, const char *const *patterns);

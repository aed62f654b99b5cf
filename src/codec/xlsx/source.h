/* The rows of one sheet of an xlsx workbook. */
#pragma once

#include "codec/input.h"
#include "codec/source.h"
#include "codec/xlsx/part.h"

/* Reads up to the header. It takes the package's archive, even on failure. The package's stream and `options`
 * are borrowed until next() has given the end. */
bool xlsx_source_open(struct xlsx_package package, const struct input_options *options, size_t batch_bytes,
                      struct source **out, struct error *err);

/* --skip-footer and --footer-count, for any text. */
#pragma once

#include "codec/source.h"
#include "io/byte_stream.h"

/* Replaces *stream with one that owns it, and ends that many lines earlier. Blank lines at the very end do
 * not count. An input with too few lines, or a footer past the limit of 64 KiB, is ERROR_INPUT. */
void footer_skip(struct byte_stream **stream, int64_t lines);

/* Replaces *source, which reads such a stream, with one that owns it. At the end it is ERROR_INPUT unless
 * the footer's last whole number is the count of rows, good and bad. It decodes each row an extra time. */
void footer_check_count(struct source **source, const struct byte_stream *stream);

/* The same check, for a reader that has found its own footer and counted its rows. */
bool footer_check(const char *name, struct bytes footer, uint64_t rows, struct error *err);

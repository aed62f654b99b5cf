/* Names the formats that people do pass and that cannot be read, which would otherwise be reported as CSV in
 * a strange encoding. Each function fails with an ERROR_INPUT that names the input. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* By an input's first bytes, before any change of encoding. */
bool unsupported_check_start(const char *name, struct bytes start, struct error *err);

/* The same for what is about to be read as UTF-8 because nothing says otherwise. */
bool unsupported_check_text(const char *name, struct bytes start, struct error *err);

/* By the start of some XML. `rows_at` may be NULL; if it names the root element, the document is read. */
bool unsupported_check_markup(const char *name, struct bytes start, const char *rows_at, struct error *err);

/* By the path of one member of a zip archive. */
bool unsupported_check_member(const char *name, const char *path, struct error *err);

/* --watermark: numbers and times, each in a spelling that can be ordered. */
#pragma once

#include "base/buffer.h"
#include "row/convert.h"

/* Makes *value a number, or the text of a UTC time without its Z. Anything else is ERROR_INPUT. */
bool watermark_read(struct value *value, const struct convert_options *options, struct arena *arena,
                    struct error *err);

/* Both are of one kind. */
int watermark_compare(const struct value *a, const struct value *b);

/* From the JSON text that the stream's metadata holds, which it borrows. Null for NULL. */
struct value watermark_from_json(const char *json);

/* Numbers as people and spreadsheets write them. docs/types.md lists the spellings. */
#pragma once

#include "row/convert.h"

/* `text` is trimmed and not empty. */
bool convert_number(struct bytes text, const struct convert_options *options, struct arena *arena,
                    struct value *out, struct error *err);

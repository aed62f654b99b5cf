/* Dates and timestamps as people and programs write them. docs/types.md lists the spellings. */
#pragma once

#include "row/convert.h"

/* `text` is trimmed and not empty. `kind` is TYPE_DATE or TYPE_TIMESTAMP. The result is as calendar.h
 * spells it, or "infinity" or "-infinity". */
bool convert_time(struct bytes text, enum type_kind kind, const struct convert_options *options,
                  struct arena *arena, struct value *out, struct error *err);

/* Dates and timestamps as people and programs write them. docs/input.md lists the spellings. */
#pragma once

#include "base/arena.h"
#include "row/columns.h"
#include "json/value.h"

/* `text` is trimmed and not empty. `kind` is TYPE_DATE or TYPE_TIMESTAMP; `format` may be NULL. */
bool convert_time(struct bytes text, enum type_kind kind, const char *format, struct arena *arena,
                  struct value *out, struct error *err);

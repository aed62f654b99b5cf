/* Numbers as people and spreadsheets write them. docs/input.md lists the spellings. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "json/value.h"

/* `text` is trimmed and not empty. `decimal_mark` is 0 if the user named none. */
bool convert_number(struct bytes text, char decimal_mark, struct arena *arena, struct value *out,
                    struct error *err);

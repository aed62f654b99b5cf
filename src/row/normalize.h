/* --normalize: what is compared in place of a value. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "json/value.h"

enum normalize_kind { NORMALIZE_TRIM, NORMALIZE_LOWER, NORMALIZE_NFC, NORMALIZE_SORT, NORMALIZE_ROUND };

struct normalizer {
    enum normalize_kind kind;
    unsigned places;
};

/* Reads trim, lower, nfc, sort or round:N. */
bool normalize_parse(struct bytes text, struct normalizer *out);

/* Leaves values that it does not apply to. All but sort reach into arrays and objects. Text that is a
 * number, as in CSV, is rounded too, and stays text. *value then borrows from the old one or the arena. */
void normalize_value(struct normalizer how, struct value *value, struct arena *arena, struct buffer *scratch);

/* --normalize: what is compared in place of a value. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "json/value.h"

enum normalize_kind { NORMALIZE_TRIM, NORMALIZE_LOWER, NORMALIZE_NFC, NORMALIZE_ROUND };

struct normalizer {
    enum normalize_kind kind;
    unsigned places;
};

/* Reads trim, lower, nfc or round:N. */
bool normalize_parse(struct bytes text, struct normalizer *out);

/* Reaches into arrays and objects, and leaves values that it does not apply to. Text that is a
 * number, as in CSV, is rounded too, and stays text. *value then borrows from the old one or the arena. */
void normalize_value(struct normalizer how, struct value *value, struct arena *arena, struct buffer *scratch);

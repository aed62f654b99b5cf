/* The order of values for --duplicates max and min: numbers, then times, then other text by its bytes.
 * Text that reads as a number or a time counts as one. */
#pragma once

#include "base/buffer.h"
#include "row/convert.h"

/* The first byte of a rank, which states record. "infinity" is text, which is above every time. */
enum rank_class { RANK_MINUS_INFINITY, RANK_NUMBER, RANK_TIME, RANK_TEXT };

/* Appends a copy of the value, in the form that rank_compare() takes. Null appends nothing. */
void rank_write(const struct value *value, const struct convert_options *options, struct arena *arena,
                struct buffer *out);

/* Neither is null. */
int rank_compare(struct bytes a, struct bytes b);

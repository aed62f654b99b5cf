/* The order of values for --duplicates max and min: numbers, then times, then other text by its bytes.
 * Text that reads as a number or a time counts as one. */
#pragma once

#include "base/buffer.h"
#include "row/convert.h"

/* Appends a copy of the value, in the form that rank_compare() takes. Null appends nothing. */
void rank_write(const struct value *value, const struct convert_options *options, struct arena *arena,
                struct buffer *out);

/* Neither is null. */
int rank_compare(struct bytes a, struct bytes b);

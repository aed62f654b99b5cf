/* Arrow arrays to packed rows. */
#pragma once

#include "codec/arrow/fields.h"
#include "codec/packed/writer.h"

/* Appends a table's rows from `row` on, under the numbers after the writer's last, until they end or `out`
 * has `enough_bytes`. Returns the first row that is left. */
int64_t arrow_pack_rows(const struct arrow_field *table, const struct ArrowArray *array, int64_t row,
                        size_t enough_bytes, struct packed_writer *writer, struct buffer *out);

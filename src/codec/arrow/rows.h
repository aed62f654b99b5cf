/* Arrow arrays to packed rows. */
#pragma once

#include "codec/arrow/fields.h"
#include "codec/packed/writer.h"

/* Appends one row of a table, under the number after the writer's last. */
void arrow_pack_row(const struct arrow_field *table, const struct ArrowArray *array, int64_t row,
                    struct packed_writer *writer, struct buffer *out);

/* The common ways for a decoder's split() to find rows. Each takes rows from the front of *rest, and *first
 * is the number of the next one. */
#pragma once

#include "codec/source.h"

/* Rows that each end with this byte, but for the last. */
size_t raw_rows_ended_by(char end, struct bytes *rest, uint64_t *first, const struct shape *shape,
                         struct raw_row *rows, size_t most);

/* Rows as buffer_add_sized() writes them. */
size_t raw_rows_sized(struct bytes *rest, uint64_t *first, const struct shape *shape, struct raw_row *rows,
                      size_t most);

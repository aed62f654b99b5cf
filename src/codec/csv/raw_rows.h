/* Finds CSV rows without reading their cells. */
#pragma once

#include "codec/csv/dialect.h"

/* As a decoder's split(). */
size_t csv_raw_rows(struct csv_syntax syntax, struct bytes *rest, uint64_t *first, const struct shape *shape,
                    struct raw_row *rows, size_t most);

/* Notices a last row that is a total or a trailer, which would otherwise be taken as data in silence. */
#pragma once

#include "json/value.h"

/* `columns` is the number that the table has. The cells may leave out the empty ones. */
bool trailer_is_likely(const struct value *cells, size_t count, size_t columns);

/* `name` is the input's. */
void trailer_warn(const char *name);

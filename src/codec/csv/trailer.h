/* Tells a total or a trailer from a row of the table. */
#pragma once

#include "codec/csv/header.h"

/* Judges the last line of `rows` that is not blank. It is only a guess, fit for a warning. */
bool csv_ends_with_trailer(const struct csv_header *header, struct bytes rows);

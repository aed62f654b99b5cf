/* A table's refused events, as snapcdc_failed holds them. */
#pragma once

#include "apply/destination.h"
#include "apply/sql/meta_tables.h"

/* Removes the refused events that these edits replace, and adds the edits that were refused. */
bool meta_write_failed(const struct meta_tables *meta, const struct edits *edits, struct error *err);

/* These serve the calls of the same names in destination.h. */
bool meta_count_failed(const struct meta_tables *meta, int64_t *count, struct error *err);
bool meta_read_failed(const struct meta_tables *meta, const char *after_id, struct failed_page *out,
                      struct error *err);

/* A table's position in topics and in files, as the meta tables hold it. */
#pragma once

#include "apply/destination.h"
#include "apply/sql/meta_tables.h"

bool meta_read_offsets(const struct meta_tables *meta, const char *topic, struct offsets *out,
                       struct error *err);

/* Never moves an offset back. */
bool meta_write_offsets(const struct meta_tables *meta, const char *topic, const struct offsets *offsets,
                        struct error *err);

/* In how many topics the table has a position. */
bool meta_count_topics(const struct meta_tables *meta, int64_t *count, struct error *err);
bool meta_forget_offsets(const struct meta_tables *meta, struct error *err);

/* These serve the calls of the same names in destination.h. */
bool meta_read_segment(const struct meta_tables *meta, struct segment *segment, struct error *err);
bool meta_is_overtaken(const struct meta_tables *meta, const struct segment *segment, bool *overtaken,
                       struct error *err);

bool meta_write_segment(const struct meta_tables *meta, const struct segment *segment, struct error *err);

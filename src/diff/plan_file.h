/* Writing a plan's items, for the files of this folder. */
#pragma once

#include "diff/plan.h"

/* The plan owns *summary, which starts zeroed and is the caller's to fill. */
struct plan *plan_new(const char *dir, const char *draft_path, struct plan_summary **summary);

const char *plan_directory(const struct plan *plan);

/* An absence mark carries its delete event, though `has_event` is false. */
void plan_pack(struct buffer *chunk, const struct plan_item *item);

/* Takes the packed items of one phase and range, and empties the buffer. From any thread; one
 * range's chunks come in order. */
bool plan_add_chunk(struct plan *plan, enum phase phase, size_t range, struct buffer *chunk,
                    struct error *err);

/* After the last chunk. */
void plan_seal(struct plan *plan);

/* The events that a target has refused. */
#pragma once

#include "apply/options.h"
#include "base/error.h"

struct edits;
struct target;

struct retry_counts {
    uint64_t written, deleted;
    int64_t left;
};

/* Commits them again. `edits` is empty, before and after. */
bool failed_retry(struct target *target, struct edits *edits, struct retry_counts *counts, struct error *err);

/* Writes those of all the pattern's targets to standard output, as json events with `error` and, but for
 * an endpoint, `table`. */
bool failed_print(const struct apply_options *options, struct error *err);

/* --covers: the one scope that a snapshot declares, and the columns that it adds to rows which lack them. */
#pragma once

#include "row/compiled_rules.h"

/* Turns the COL=VALUE items of --covers into the JSON object that a marker carries, and appends the columns
 * to *names. The caller frees *out, which is NULL for no items. A failure is ERROR_USAGE. */
bool covers_from_pairs(const struct strings *pairs, char **out, struct strings *names, struct error *err);

/* Sets `covered_values` from such an object. ERROR_INPUT unless its members are the columns of --scope. */
bool covers_compile(struct compiled_rules *compiled, const char *covers, struct error *err);

/* Such an object with its values as text, for a report; or NULL if it is not one. The caller owns it. */
json_t *covers_to_json(const char *covers);

/* Puts the covered values into rows. For one thread. What it returns lasts until its next use. */
struct filler;

/* The rules outlive it. */
struct filler *filler_new(const struct compiled_rules *compiled);
void filler_free(struct filler *self); /* accepts NULL */

/* The columns that a shape lacks come first in the new one. */
const struct shape *filler_shape(struct filler *self, const struct shape *shape);

/* For a good row, or a bad one with some trusted cells. */
const struct row *filler_apply(struct filler *self, const struct row *row, size_t cell_count);

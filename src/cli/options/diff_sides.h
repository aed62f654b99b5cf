/* The two sides of `diff`: each a file or a database, with the options that --old or --new gives it. */
#pragma once

#include "cli/options/settings.h"
#include "compare/comparison.h"
#include "source/source_tables.h"

struct diff_side {
    struct options *options;
    struct strings path; /* the operand; borrowed */
    const char *url;     /* the same, if it names a database; or NULL */
    struct source_tables table;
    struct pipeline pipeline;
    struct source *source;
    bool has_pushdown; /* both sides have, or neither */
};

/* Fills zeroed sides, and gives both one key and one stream name: the user's, or else a table's. The
 * caller frees them, even on failure. */
bool diff_sides_open(const struct invocation *invocation, const struct options *options,
                     enum destination destination, struct diff_side sides[SIDE_COUNT], struct error *err);
void diff_sides_free(struct diff_side sides[SIDE_COUNT]);

/* Reads the start of each, if both are files, and tells whether they have one header. It may replace their
 * sources. */
bool diff_sides_peek_same_header(struct diff_side sides[SIDE_COUNT]);

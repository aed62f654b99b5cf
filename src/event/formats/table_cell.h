/* One cell of a table, as a person should see it. */
#pragma once

#include "base/arena.h"
#include "event/writer.h"
#include "json/value.h"

#define COLOUR_RED "\x1b[31m"
#define COLOUR_GREEN "\x1b[32m"
#define COLOUR_YELLOW "\x1b[33m"
#define COLOUR_BOLD "\x1b[1m"
#define COLOUR_DIM "\x1b[2m"
#define COLOUR_OFF "\x1b[0m"

/* A zeroed struct is blank. */
struct table_cell {
    struct bytes text;    /* with any colours */
    size_t width;         /* on a terminal */
    bool is_left_aligned; /* not blank and not a number, so better aligned left */
    bool changed;
};

/* Where cells are made. A zeroed struct with `options` is ready. */
struct cell_maker {
    const struct output_options *options;
    struct arena arena; /* holds the cells' text */
    struct buffer text, printable, sides[2];
};

void cell_maker_free(struct cell_maker *maker);

/* `colour` may be NULL. Long values are clipped. */
struct table_cell table_cell_of(struct cell_maker *maker, const struct value *value, const char *colour);

/* "old -> new", clipped so that the first difference shows. NULL is null. Of two objects it shows
 * each compared member that differs, as "a.b: old -> new". */
struct table_cell table_cell_change(struct cell_maker *maker, struct bytes column, const struct value *from,
                                    const struct value *to);

/* --where: an SQL expression over one row, which SQLite evaluates.
 *
 * Each use of a column becomes a parameter of `SELECT 1 WHERE expression`. CSV has no types, so a column has
 * two: one is a number whenever the value reads as one, and the other is always text. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"
#include "json/value.h"

/* Shared by threads. */
struct filter_program {
    char *sql;
    struct strings columns; /* that it reads, spelled as name_parse() takes them */
    bool *uses_parameter;   /* two for each column: as a number, and as text */
};

/* An expression that is wrong, or could give two answers for one row, is ERROR_USAGE. The caller frees *out,
 * even on failure. */
bool filter_compile(const char *expression, struct filter_program *out, struct error *err);
void filter_program_free(struct filter_program *program);

/* For one thread. */
struct filter;

/* The program outlives it. */
bool filter_open(const struct filter_program *program, struct filter **out, struct error *err);
void filter_close(struct filter *filter); /* accepts NULL */

/* Bind every column, by its index in the program, before each run. The value must last until the run ends. */
void filter_bind(struct filter *filter, size_t column, const struct value *value, struct arena *arena);

/* A value that the expression cannot work on is ERROR_INPUT, and too long a run is ERROR_USAGE. */
bool filter_run(struct filter *filter, bool *keeps, struct error *err);

/* --where: an SQL expression over one row, which SQLite evaluates.
 *
 * CSV has no types, so each use of a column in the expression is rewritten to read it either as a number or
 * as text. sql_tokens.h decides which, and filter_table.h gives SQLite the values. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"
#include "json/value.h"

/* Shared by threads. */
struct filter_program {
    char *sql;
    struct strings columns; /* that it reads, spelled as name_parse() takes them */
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

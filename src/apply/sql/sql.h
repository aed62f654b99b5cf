/* Builds SQL in which users' names and text stay names and text.
 *
 * In a format, %s is trusted text, %N a name, %L a string literal, %T a `const struct table_name *` and %d an
 * int64_t. A semicolon in the format itself ends a statement. */
#pragma once

#include "apply/sql/connection.h"
#include "base/arena.h"

/* Set `connection`, which is connected, and zero the rest. */
struct sql {
    struct connection *connection;
    struct buffer text; /* with a NUL between statements */
};

void sql_add(struct sql *sql, const char *format, ...);

/* Appends the quoted names, with commas between. */
void sql_add_columns(struct sql *sql, const struct table_column *columns, size_t count);

/* Appends a string literal. It may have a NUL only on MySQL. */
void sql_add_string(struct sql *sql, struct bytes text);

/* Ends the list of columns of a CREATE TABLE. */
void sql_end_table(struct sql *sql);

/* Runs the statements in turn, and stops at the first that fails. `out` may be NULL. */
bool sql_execute(struct sql *sql, struct db_result *out, struct error *err);

/* The same, and then frees the text. */
bool sql_finish(struct sql *sql, struct db_result *out, struct error *err);

/* sql_add() and sql_finish() in one. */
bool sql_run(struct connection *connection, struct db_result *out, struct error *err, const char *format,
             ...);

/* Appends the bytes that a value of FORM_BINARY stands for. False, with nothing added, unless it is base64.
 */
bool sql_decode_binary(struct buffer *out, const struct value *value);

/* A time as the column takes it: milliseconds, or text that sorts by time. */
struct value sql_time_value(const struct dialect *dialect, const struct table_column *column, int64_t ts_ms,
                            struct arena *arena);

/* A connection to PostgreSQL, MySQL, SQLite or an ODBC driver. Calls block, and come from one thread at
 * a time; only db_interrupt() may come from another.
 *
 * A failure is ERROR_RETRY if the server cannot be reached or the connection is lost, and otherwise
 * ERROR_SYSTEM. No message quotes the URL or its password. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct db;

/* DB_CREATE also makes a missing SQLite file. */
enum db_access { DB_READ_ONLY, DB_READ_WRITE, DB_CREATE };

/* Whether the text is meant as a database's URL rather than a path, even if the engine is unknown. */
bool db_is_url(const char *text);

/* Checks the URL, and does not connect: ERROR_USAGE. The caller closes *out. */
bool db_open(const char *url, enum db_access access, struct db **out, struct error *err);
bool db_connect(struct db *db, struct error *err);

/* Makes the call under way fail, and every later one, and asks the server to abandon the statement.
 * It may itself wait for a server that does not answer. */
void db_interrupt(struct db *db);

/* Commits nothing. Accepts NULL. */
void db_close(struct db *db);

/* A small result as text, row after row. A null is empty text. A zeroed struct is empty. */
struct db_result {
    struct strings cells;
    size_t width;
};

/* Runs one statement. If `out` is not NULL, appends its rows there. */
bool db_query(struct db *db, const char *sql, struct db_result *out, struct error *err);

static inline size_t db_result_rows(const struct db_result *result)
{
    return result->width ? result->cells.count / result->width : 0;
}

static inline const char *db_result_text(const struct db_result *result, size_t row, size_t column)
{
    return result->cells.items[row * result->width + column];
}

void db_result_free(struct db_result *result);

/* The SQLSTATE of the last failure, or empty text, for a caller that tells failures apart. */
const char *db_sqlstate(const struct db *db);

/* These append SQL for a connected database. `schema` may be empty. */
void db_add_name(const struct db *db, struct buffer *sql, const char *name);
void db_add_table(const struct db *db, struct buffer *sql, const char *schema, const char *name);

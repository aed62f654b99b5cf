/* What the files of the PostgreSQL driver share, and what ODBC borrows for the same server. */
#pragma once

#include <libpq-fe.h>

#include "database/driver.h"

struct postgres {
    struct db db;
    char *url;
    PGconn *connection;
    PGcancel *cancel;
    int socket;       /* a duplicate, which libpq cannot close under db_interrupt() */
    char routine[64]; /* the server's function that raised the last error, or empty */
};

/* Fails with the result's error, unless it has the status that is wanted. */
bool postgres_check(struct postgres *pg, const PGresult *result, ExecStatusType wanted, struct error *err);

/* Runs a COPY ... TO STDOUT, and frees the buffer. */
bool postgres_start_copy(struct postgres *pg, struct buffer *sql, struct error *err);

/* Once PQgetCopyData() has given this status in place of a row. */
bool postgres_end_copy(struct postgres *pg, int status, struct error *err);

/* Starts the transaction of a scan. */
enum postgres_isolation { POSTGRES_SNAPSHOT_PER_STATEMENT, POSTGRES_ONE_SNAPSHOT };
bool postgres_begin_reading(struct db *db, const struct db_scan *scan, enum postgres_isolation isolation,
                            struct error *err);

/* These, up to the last two, serve a connection to PostgreSQL by any driver. */

/* The statements that set a transaction up for a scan. */
const char *postgres_scan_settings(const struct db_scan *scan);

/* Appends a statement that locks all that `select` reads, has its columns, and returns no row. */
void postgres_add_locking_query(struct buffer *sql, const char *select);

/* A column of a result, as the server describes it. The last two are 0 unless it is a table's. */
struct postgres_field {
    const char *name;
    Oid type;
    int modifier;
    Oid table;
    int number;
};

/* Fills the layout's columns and types, and appends the query to run in place of `select`. Its columns are
 * named c0, c1 and so on. */
bool postgres_lay_out(struct db *db, const char *select, const struct postgres_field *fields, size_t count,
                      struct db_layout *out, struct buffer *sql, struct error *err);

/* After the last row: fails if a table that was read has been rewritten since postgres_lay_out(). */
bool postgres_check_rewrites(struct db *db, struct error *err);

/* For a query that row-level security made fail. */
void postgres_hint_hidden_rows(struct error *err);

bool postgres_scan_begin(struct db *db, const struct db_scan *scan, const char *select, struct db_layout *out,
                         struct error *err);
enum db_fetched postgres_scan_row(struct db *db, struct buffer *rows, struct error *err);

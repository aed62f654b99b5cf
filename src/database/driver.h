/* What each engine implements, and what the engines share. Outside this folder, only the dialects of
 * apply/sql look into a driver. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/module.h"
#include "codec/packed/writer.h"
#include "database/catalog.h"
#include "database/scan.h"

enum { DB_CONNECT_TIMEOUT_S = 10 };

enum db_fetched { DB_FETCHED_ROW, DB_FETCHED_END, DB_FETCH_FAILED };

struct pushdown_dialect;
extern const struct pushdown_dialect postgres_pushdown, mysql_pushdown, client_pushdown;

struct db_driver {
    const char *name;
    size_t size; /* of its own struct, which starts with a `struct db` and is zeroed */

    bool (*parse_url)(struct db *db, const char *url, struct error *err);
    bool (*connect)(struct db *db, struct error *err);

    /* On another thread, under `lock`, and only once connected. May be NULL. */
    void (*interrupt)(struct db *db);

    /* Frees what the struct holds, at any stage. */
    void (*close)(struct db *db);

    bool (*query)(struct db *db, const char *sql, struct db_result *out, struct error *err);
    bool (*list_tables)(struct db *db, struct db_tables *out, struct error *err);
    bool (*primary_key)(struct db *db, const struct db_table *table, struct strings *out, struct error *err);

    /* `select` is the user's query, or one for the table. */
    bool (*scan_begin)(struct db *db, const struct db_scan *scan, const char *select, struct db_layout *out,
                       struct error *err);
    enum db_fetched (*scan_row)(struct db *db, struct buffer *rows, struct error *err);

    const struct pushdown_dialect *pushdown;

    /* For client_pushdown: appends what tells this database and its schema from another. */
    bool (*identify)(struct db *db, struct buffer *out, struct error *err);
};

extern const struct db_driver postgres_driver, mysql_driver, sqlite_driver, odbc_driver;

struct db {
    const struct db_driver *driver;
    enum db_access access;
    char quote;             /* around names */
    struct strings secrets; /* from the URL, to take out of what a failed connection says */
    char sqlstate[6];
    struct packed_writer packed;
    bool is_reading; /* a scan has started a transaction */

    pthread_mutex_t lock; /* over `is_connected`, and whatever else `interrupt` reads */
    bool is_connected;
    atomic_bool is_interrupted;
};

/* Sets the error, with the first line of what the engine said. `sqlstate` may be NULL. */
bool db_fail(struct db *db, enum error_kind kind, const char *sqlstate, const char *message,
             struct error *err);

/* Fails once db_interrupt() has been called. */
bool db_check_interrupt(struct db *db, struct error *err);

/* Runs the statement, and frees the buffer. */
bool db_query_buffer(struct db *db, struct buffer *sql, struct db_result *out, struct error *err);

/* Runs a query of one column, appends its cells, and frees the buffer. */
bool db_query_column(struct db *db, struct buffer *sql, struct strings *out, struct error *err);

/* Runs a query whose columns are the members of a `struct db_table`, with 1 for true. */
bool db_query_tables(struct db *db, const char *sql, struct db_tables *out, struct error *err);

/* Copies the names. */
void db_tables_add(struct db_tables *tables, struct db_table table);

/* Appends what a scan reads, as it can stand after FROM. */
void db_scan_add_relation(const struct db *db, const struct db_scan *scan, struct buffer *sql);

/* Ends the transaction of the scans so far. */
bool db_scan_roll_back(struct db *db, struct error *err);

/* Of a scan whose table was rewritten after its snapshot: SQL's serialization failure. */
#define DB_SQLSTATE_REWRITTEN "40001"

/* Starts the next packed row of the scan. */
struct packed_writer *db_begin_row(struct db *db, struct buffer *rows);

/* Adds a value of that kind, from the text that SQL gives it; bytes come as they are. It edits the text. */
void db_add_sql_text(struct packed_writer *row, enum type_kind kind, struct buffer *text);

/* The type of a SQLite column's values. A declared type is any text, and binds none of them. Where it does
 * not say, this is TYPE_UNKNOWN, and the values will tell. */
struct type sqlite_declared_type(const char *declared);
void sqlite_add_integer(struct packed_writer *row, enum type_kind kind, int64_t number);

/* Whether an @ stands where the user and password of SCHEME://... cannot end. It is then likely part of
 * a password, the rest of which would be taken for the host or the database, and quoted in messages. */
bool db_url_has_stray_at(const char *url);

/* ERROR_USAGE for a statement that has no columns. */
bool db_refuse_statement(struct error *err);

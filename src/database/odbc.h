/* What the files of the ODBC driver share. */
#pragma once

#include <sql.h>
#include <sqlext.h>

#include "database/driver.h"
#include "json/parse.h"

// clang-format off
#define ODBC_FUNCTIONS(F)                                                                                    \
    F(SQLAllocHandle) F(SQLFreeHandle) F(SQLSetEnvAttr) F(SQLSetConnectAttr) F(SQLDriverConnect)            \
    F(SQLDisconnect) F(SQLGetInfo) F(SQLGetDiagRec) F(SQLExecDirect) F(SQLFreeStmt) F(SQLCancel)            \
    F(SQLEndTran) F(SQLTables) F(SQLPrimaryKeys) F(SQLNumResultCols) F(SQLDescribeCol) F(SQLColAttribute)   \
    F(SQLPrepare) F(SQLExecute) F(SQLFetch) F(SQLGetData)
// clang-format on

struct odbc;

/* How a scan is done. odbc_servers.c has those for which ODBC's own calls would not give every value
 * exactly, or within bounded memory. */
struct odbc_server {
    const char *name;               /* as SQL_DBMS_NAME gives it */
    const char *attributes;         /* for the connection string */
    const struct db_driver *native; /* whose catalog queries to use; or NULL */

    /* Sets up the transaction, starts the query, and fills the layout and `columns`. */
    bool (*begin)(struct odbc *odbc, const struct db_scan *scan, const char *select, struct db_layout *out,
                  struct error *err);

    /* Adds a cell that is not null, from the text that was fetched. */
    void (*add_cell)(struct odbc *odbc, size_t column, struct buffer *text, struct packed_writer *row);

    /* At the end of a result: sets *has_more if it has started another. May be NULL. */
    bool (*turn_page)(struct odbc *odbc, bool *has_more, struct error *err);
};

/* By its SQL_DBMS_NAME. Any name has one. */
const struct odbc_server *odbc_find_server(const char *name);

struct odbc_column {
    enum type_kind kind;
    char delimiter;     /* of a PostgreSQL array */
    SQLSMALLINT c_type; /* what its values are fetched as */
};

/* A table that is read in ranges of its primary key. */
struct odbc_pages {
    struct buffer table;           /* as SQL */
    struct strings key;            /* empty if the scan is one result */
    uint64_t count, expected_rows; /* of pages so far, and in the table */
    bool is_last;
};

struct odbc {
    struct db db;
    char *connection_string;
    struct {
        ODBC_FUNCTIONS(MODULE_FUNCTION_POINTER)
    } call;
    SQLHENV environment;
    SQLHDBC connection;
    SQLHSTMT statement; /* for every query in turn, so that db_interrupt() can cancel it */
    const struct odbc_server *server;

    /* Of a scan. */
    struct odbc_column *columns;
    size_t width;
    struct buffer data, text;
    struct json_parser *parser;
    struct arena arena;
    struct odbc_pages pages;
    uint64_t rows_before_page; /* of a cursor */
};

/* Fails with the statement's diagnostic unless the status is a success. */
bool odbc_check(struct odbc *odbc, SQLRETURN status, struct error *err);

/* Closes any result first. */
bool odbc_execute(struct odbc *odbc, const char *sql, struct error *err);

/* Replaces the buffer's content by a cell of the current row, as text or binary. It stops soon after
 * LIMIT_ROW_BYTES. */
bool odbc_get_data(struct odbc *odbc, size_t column, SQLSMALLINT c_type, struct buffer *out, bool *is_null,
                   struct error *err);

/* Fills `columns` and appends to *out, from the statement's result. `refine`, which may be NULL, corrects
 * ODBC's standard type by the server's own name for it. */
bool odbc_describe(struct odbc *odbc, void (*refine)(const char *type_name, struct type *type),
                   struct columns *out, struct error *err);

/* The `add_cell` of most servers. */
void odbc_add_cell(struct odbc *odbc, size_t column, struct buffer *text, struct packed_writer *row);

/* Members of the `struct odbc_server` for MariaDB and MySQL. */
bool odbc_begin_mariadb(struct odbc *odbc, const struct db_scan *scan, const char *select,
                        struct db_layout *out, struct error *err);
bool odbc_begin_mysql(struct odbc *odbc, const struct db_scan *scan, const char *select,
                      struct db_layout *out, struct error *err);
void odbc_add_mysql_cell(struct odbc *odbc, size_t column, struct buffer *text, struct packed_writer *row);
bool odbc_turn_mysql_page(struct odbc *odbc, bool *has_more, struct error *err);

bool odbc_scan_begin(struct db *db, const struct db_scan *scan, const char *select, struct db_layout *out,
                     struct error *err);
enum db_fetched odbc_scan_row(struct db *db, struct buffer *rows, struct error *err);

/* What the files of the ODBC driver share. */
#pragma once

#include <sql.h>
#include <sqlext.h>

#include "database/driver.h"

// clang-format off
#define ODBC_FUNCTIONS(F)                                                                                    \
    F(SQLAllocHandle) F(SQLFreeHandle) F(SQLSetEnvAttr) F(SQLSetConnectAttr) F(SQLDriverConnect)            \
    F(SQLDisconnect) F(SQLGetInfo) F(SQLGetDiagRec) F(SQLExecDirect) F(SQLFreeStmt) F(SQLCancel)            \
    F(SQLEndTran) F(SQLTables) F(SQLPrimaryKeys) F(SQLNumResultCols) F(SQLDescribeCol) F(SQLColAttribute)   \
    F(SQLFetch) F(SQLGetData)
// clang-format on

/* Those that need more than ODBC's own calls for a read to be whole and steady. */
enum odbc_server { SERVER_OTHER, SERVER_POSTGRES, SERVER_MYSQL, SERVER_SQLITE };

struct odbc_column {
    enum type_kind kind;
    SQLSMALLINT c_type; /* what its values are fetched as */
};

struct odbc {
    struct db db;
    char *connection_string;
    struct {
        ODBC_FUNCTIONS(DB_FUNCTION_POINTER)
    } call;
    SQLHENV environment;
    SQLHDBC connection;
    SQLHSTMT statement; /* for every query in turn, so that db_interrupt() can cancel it */
    enum odbc_server server;

    /* Of a scan. */
    struct odbc_column *columns;
    size_t width;
    struct buffer data, text;
    char *next_page;    /* the statement that reads on, if the rows come in pages; or NULL */
    uint64_t page_rows; /* in this one so far */
};

/* Fails with the statement's diagnostic unless the status is a success. */
bool odbc_check(struct odbc *odbc, SQLRETURN status, struct error *err);

/* Closes any result first. */
bool odbc_execute(struct odbc *odbc, const char *sql, struct error *err);

/* Replaces the buffer's content by a cell of the current row, as text or binary. It stops soon after
 * LIMIT_ROW_BYTES. */
bool odbc_get_data(struct odbc *odbc, size_t column, SQLSMALLINT c_type, struct buffer *out, bool *is_null,
                   struct error *err);

bool odbc_scan_begin(struct db *db, const struct db_scan *scan, const char *select, struct db_layout *out,
                     struct error *err);
enum db_fetched odbc_scan_row(struct db *db, struct buffer *rows, struct error *err);

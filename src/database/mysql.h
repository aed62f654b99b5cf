/* What the files of the MySQL driver share, and what ODBC borrows for the same server. */
#pragma once

#include <mysql.h>

#include "database/driver.h"

// clang-format off
#define MYSQL_FUNCTIONS(F)                                                                                   \
    F(mysql_init) F(mysql_options) F(mysql_real_connect) F(mysql_close) F(mysql_errno) F(mysql_error)       \
    F(mysql_sqlstate) F(mysql_get_socket) F(mysql_get_ssl_cipher) F(mysql_thread_id) F(mysql_query)         \
    F(mysql_store_result) F(mysql_use_result) F(mysql_num_fields) F(mysql_fetch_row)                \
    F(mysql_fetch_fields) F(mysql_free_result) F(mariadb_field_attr) F(mysql_stmt_init)                     \
    F(mysql_stmt_prepare) F(mysql_stmt_execute) F(mysql_stmt_result_metadata) F(mysql_stmt_bind_result)     \
    F(mysql_stmt_field_count) F(mysql_stmt_fetch) F(mysql_stmt_fetch_column) F(mysql_stmt_errno)            \
    F(mysql_stmt_error) F(mysql_stmt_sqlstate) F(mysql_stmt_close) F(mysql_set_local_infile_handler)
// clang-format on

enum mysql_tls { TLS_PREFERRED, TLS_DISABLED, TLS_REQUIRED, TLS_VERIFIED };

/* What a URL says. Each text is owned, or NULL. */
struct mysql_url {
    char *host, *user, *password, *database, *socket, *ssl_ca, *ssl_cert, *ssl_key;
    unsigned port; /* or 0 */
    enum mysql_tls tls;
};

/* ERROR_USAGE quotes no part of it. The caller frees *out, even on failure. */
bool mysql_url_parse(const char *text, struct mysql_url *out, struct error *err);
void mysql_url_free(struct mysql_url *url);

struct mysql {
    struct db db;
    struct mysql_url url;
    struct {
        MYSQL_FUNCTIONS(MODULE_FUNCTION_POINTER)
    } call;
    MYSQL *connection;
    unsigned long id; /* of the connection, on the server */
    int socket;       /* a duplicate, which the library cannot close under db_interrupt() */
    struct mysql_scan *scan;
    struct bytes infile; /* what is left to send for LOAD DATA LOCAL, whichever file it names */
};

bool mysql_fail(struct mysql *my, unsigned number, const char *sqlstate, const char *message,
                struct error *err);

/* Appends a condition that picks a scan's table from a table of information_schema. */
void mysql_add_table_filter(struct buffer *sql, const struct db_scan *scan);

/* Adds the value of a BIT column, as a boolean or a number. */
void mysql_add_bits(struct packed_writer *row, enum type_kind kind, struct bytes bits);

/* For a connection to MySQL by any driver: starts the transaction of a scan, unless one has. */
bool mysql_begin_reading(struct db *db, struct error *err);

/* And after its last row: MariaDB ends a query that passes its LIMIT ROWS EXAMINED as if it had succeeded. */
bool mysql_check_warnings(struct db *db, struct error *err);

bool mysql_scan_begin(struct db *db, const struct db_scan *scan, const char *select, struct db_layout *out,
                      struct error *err);
enum db_fetched mysql_scan_row(struct db *db, struct buffer *rows, struct error *err);
void mysql_scan_free(struct mysql *my);

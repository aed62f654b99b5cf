#include "database/mysql.h"

#include <errmsg.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

static bool parse_url(struct db *db, const char *text, struct error *err)
{
    struct mysql *my = (struct mysql *)db;
    db->quote = '`';
    if (!mysql_url_parse(text, &my->url, err))
        return false;
    strings_add(&db->secrets, bytes_of(my->url.password));
    return true;
}

bool mysql_fail(struct mysql *my, unsigned number, const char *sqlstate, const char *message,
                struct error *err)
{
    bool is_lost = number == CR_CONNECTION_ERROR || number == CR_CONN_HOST_ERROR ||
                   number == CR_SERVER_GONE_ERROR || number == CR_SERVER_LOST ||
                   strncmp(sqlstate, "08", 2) == 0;
    return db_fail(&my->db, is_lost ? ERROR_RETRY : ERROR_SYSTEM, sqlstate, message, err);
}

static bool fail(struct mysql *my, struct error *err)
{
    return mysql_fail(my, my->call.mysql_errno(my->connection), my->call.mysql_sqlstate(my->connection),
                      my->call.mysql_error(my->connection), err);
}

static int open_infile(void **handle, const char *name, void *infile)
{
    (void)name;
    *handle = infile;
    return 0;
}

static int read_infile(void *handle, char *out, unsigned room)
{
    struct bytes *infile = handle;
    size_t size = MIN_OF(infile->size, (size_t)room);
    if (size)
        memcpy(out, infile->data, size);
    *infile = size < infile->size ? bytes_from(*infile, size) : (struct bytes){0};
    return (int)size;
}

static void close_infile(void *handle)
{
    (void)handle;
}

static int describe_infile_error(void *handle, char *out, unsigned room)
{
    (void)handle;
    (void)snprintf(out, room, "cannot send the rows");
    return CR_UNKNOWN_ERROR;
}

/* The caller closes *out, even on failure. */
static bool log_in(struct mysql *my, MYSQL **out)
{
    const struct mysql_url *url = &my->url;
    const unsigned timeout_s = DB_CONNECT_TIMEOUT_S, tcp = MYSQL_PROTOCOL_TCP;
    const unsigned loads = my->db.access != DB_READ_ONLY;
    const my_bool tls = url->tls != TLS_DISABLED;
    const my_bool verify = url->tls == TLS_VERIFIED || (url->ssl_ca && url->tls == TLS_PREFERRED);
    MYSQL *connection = *out = my->call.mysql_init(NULL);
    my->call.mysql_options(connection, MYSQL_OPT_CONNECT_TIMEOUT, &timeout_s);
    my->call.mysql_options(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    /* The library's own handler would send any file that the server asks for. */
    my->call.mysql_set_local_infile_handler(connection, open_infile, read_infile, close_infile,
                                            describe_infile_error, &my->infile);
    my->call.mysql_options(connection, MYSQL_OPT_LOCAL_INFILE, &loads);
    if (tls) {
        my->call.mysql_options(connection, MYSQL_OPT_SSL_CA, url->ssl_ca);
        my->call.mysql_options(connection, MYSQL_OPT_SSL_CERT, url->ssl_cert);
        my->call.mysql_options(connection, MYSQL_OPT_SSL_KEY, url->ssl_key);
    }
    my->call.mysql_options(connection, MYSQL_OPT_SSL_ENFORCE, &tls);
    my->call.mysql_options(connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify);
    if (url->port && !url->socket) /* the library would take "localhost" for its socket, whatever the port */
        my->call.mysql_options(connection, MYSQL_OPT_PROTOCOL, &tcp);
    return my->call.mysql_real_connect(connection, url->socket ? "localhost" : url->host, url->user,
                                       url->password, url->database, url->port, url->socket, 0);
}

static bool connect_to_server(struct db *db, struct error *err)
{
    static const char *const names[] = {MYSQL_FUNCTIONS(MODULE_FUNCTION_NAME) NULL};
    struct mysql *my = (struct mysql *)db;
    if (!module_load_library("libmariadb.so.3", "libmariadb3", names, &my->call, err))
        return false;
    if (!log_in(my, &my->connection))
        return fail(my, err);
    if (my->url.tls >= TLS_REQUIRED && !my->call.mysql_get_ssl_cipher(my->connection))
        return db_fail(db, ERROR_SYSTEM, NULL, "the server does not offer TLS, which ssl-mode requires", err);
    my->id = my->call.mysql_thread_id(my->connection);
    my->socket = fcntl(my->call.mysql_get_socket(my->connection), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    /* A server may impose a character set, and cut every result short with no warning. */
    return db_query(db, "SET NAMES utf8mb4, sql_select_limit = 18446744073709551615", NULL, err);
}

/* A server that is sorting would not notice the closed socket. Any user may kill their own connection. */
static void interrupt(struct db *db)
{
    struct mysql *my = (struct mysql *)db;
    MYSQL *second;
    char kill[48];
    snprintf(kill, sizeof kill, "KILL %lu", my->id);
    shutdown(my->socket, SHUT_RDWR);
    if (log_in(my, &second))
        my->call.mysql_query(second, kill);
    my->call.mysql_close(second);
}

static void close_connection(struct db *db)
{
    struct mysql *my = (struct mysql *)db;
    /* The connection goes first, or closing the statement would read the rest of its rows. */
    if (my->connection)
        my->call.mysql_close(my->connection);
    mysql_scan_free(my);
    if (my->socket > 0)
        close(my->socket);
    mysql_url_free(&my->url);
}

static bool query(struct db *db, const char *sql, struct db_result *out, struct error *err)
{
    struct mysql *my = (struct mysql *)db;
    if (my->call.mysql_query(my->connection, sql) != 0)
        return fail(my, err);
    MYSQL_RES *result = my->call.mysql_store_result(my->connection);
    if (!result)
        return !my->call.mysql_errno(my->connection) || fail(my, err);
    out->width = my->call.mysql_num_fields(result);
    for (MYSQL_ROW row; (row = my->call.mysql_fetch_row(result));)
        for (size_t i = 0; i < out->width; i++)
            strings_add(&out->cells, bytes_of(row[i]));
    my->call.mysql_free_result(result);
    return true;
}

static bool list_tables(struct db *db, struct db_tables *out, struct error *err)
{
    return db_query_tables(
        db,
        "SELECT table_schema, table_name, table_type LIKE '%VIEW', 0, table_type = 'SEQUENCE'"
        " OR table_schema IN ('mysql', 'sys', 'information_schema', 'performance_schema'),"
        " BINARY table_schema = DATABASE() FROM information_schema.tables",
        out, err);
}

static bool primary_key(struct db *db, const struct db_table *table, struct strings *out, struct error *err)
{
    enum { KEY_NAME = 2, COLUMN_NAME = 4 };
    struct buffer sql = {0};
    struct db_result keys = {0};
    buffer_add_string(&sql, "SHOW KEYS FROM ");
    db_add_table(db, &sql, table->schema, table->name);
    bool ok = db_query_buffer(db, &sql, &keys, err);
    for (size_t row = 0; row < db_result_rows(&keys); row++)
        if (strcmp(db_result_text(&keys, row, KEY_NAME), "PRIMARY") == 0)
            strings_add(out, bytes_of(db_result_text(&keys, row, COLUMN_NAME)));
    db_result_free(&keys);
    return ok;
}

const struct db_driver mysql_driver = {
    .name = "MySQL",
    .size = sizeof(struct mysql),
    .parse_url = parse_url,
    .connect = connect_to_server,
    .interrupt = interrupt,
    .close = close_connection,
    .query = query,
    .list_tables = list_tables,
    .primary_key = primary_key,
    .scan_begin = mysql_scan_begin,
    .scan_row = mysql_scan_row,
    .pushdown = &mysql_pushdown,
};

#include "database/odbc.h"

#include <stdlib.h>

#include "base/memory.h"

/* Takes NAME=VALUE; from the front. Braces quote a value, and inside them }} is a brace. */
static void take_attribute(const char **rest, struct bytes *name, struct buffer *value)
{
    const char *at = *rest + strcspn(*rest, "=;");
    *name = text_trim((struct bytes){*rest, (size_t)(at - *rest)});
    value->size = 0;
    at += *at == '=';
    bool is_quoted = *at == '{';
    for (at += is_quoted; *at && (is_quoted || *at != ';'); at++) {
        if (is_quoted && *at == '}' && at[1] != '}') {
            is_quoted = false;
            continue;
        }
        at += is_quoted && *at == '}';
        buffer_add_char(value, *at);
    }
    *rest = at + (*at == ';');
}

static bool parse_url(struct db *db, const char *url, struct error *err)
{
    static const char *const secret_words[] = {"pwd", "pass", "secret", "token", "key"};
    const char *rest = ((struct odbc *)db)->connection_string = memory_string(strchr(url, ':') + 1);
    struct buffer value = {0}, lower = {0};
    if (!strchr(rest, '=')) {
        error_put(err, ERROR_USAGE, "the ODBC connection string is not valid");
        return error_hint(err, "write odbc:DSN=NAME, or 'odbc:Driver=NAME;Server=HOST;...'");
    }
    for (struct bytes name; *rest; lower.size = 0) {
        take_attribute(&rest, &name, &value);
        text_add_lower(&lower, name);
        for (size_t i = 0; i < COUNT_OF(secret_words); i++)
            if (strstr(buffer_string(&lower), secret_words[i]))
                strings_add(&db->secrets, buffer_bytes(&value));
    }
    buffer_free(&value);
    buffer_free(&lower);
    return true;
}

static bool fail(struct odbc *odbc, SQLSMALLINT type, SQLHANDLE handle, struct error *err)
{
    SQLCHAR sqlstate[6] = "HY000", message[SQL_MAX_MESSAGE_LENGTH] = "the driver gave no cause";
    odbc->call.SQLGetDiagRec(type, handle, 1, sqlstate, &(SQLINTEGER){0}, message, sizeof message,
                             &(SQLSMALLINT){0});
    bool is_lost = memcmp(sqlstate, "08", 2) == 0;
    return db_fail(&odbc->db, is_lost ? ERROR_RETRY : ERROR_SYSTEM, (char *)sqlstate, (char *)message, err);
}

bool odbc_check(struct odbc *odbc, SQLRETURN status, struct error *err)
{
    return SQL_SUCCEEDED(status) || fail(odbc, SQL_HANDLE_STMT, odbc->statement, err);
}

static bool log_in(struct odbc *odbc, const char *attributes, struct error *err)
{
    const char *given = odbc->connection_string;
    char *text = memory_format("%s%s%s", given, given[strlen(given) - 1] == ';' ? "" : ";", attributes);
    SQLRETURN status = odbc->call.SQLDriverConnect(odbc->connection, NULL, (SQLCHAR *)text, SQL_NTS, NULL, 0,
                                                   NULL, SQL_DRIVER_NOPROMPT);
    free(text);
    return SQL_SUCCEEDED(status) || fail(odbc, SQL_HANDLE_DBC, odbc->connection, err);
}

/* Which driver a DSN names is known only once connected, so a known one is connected to again. */
static bool log_in_for_server(struct odbc *odbc, struct error *err)
{
    char name[64] = "";
    if (!log_in(odbc, "NoCreat=1", err)) /* or SQLite's driver makes a database of a mistyped path */
        return false;
    odbc->call.SQLGetInfo(odbc->connection, SQL_DBMS_NAME, name, sizeof name, NULL);
    odbc->server = odbc_find_server(name);
    if (!odbc->server->attributes)
        return true;
    odbc->call.SQLDisconnect(odbc->connection);
    return log_in(odbc, odbc->server->attributes, err);
}

static bool connect_to_driver(struct db *db, struct error *err)
{
    static const char *const names[] = {ODBC_FUNCTIONS(MODULE_FUNCTION_NAME) NULL};
    struct odbc *odbc = (struct odbc *)db;
    char quote[4] = "";
    if (!module_load_library("libodbc.so.2", "libodbc2", names, &odbc->call, err))
        return false;
    odbc->call.SQLAllocHandle(SQL_HANDLE_ENV, NULL, &odbc->environment);
    odbc->call.SQLSetEnvAttr(odbc->environment, SQL_ATTR_ODBC_VERSION, (SQLPOINTER)SQL_OV_ODBC3, 0);
    if (!SQL_SUCCEEDED(odbc->call.SQLAllocHandle(SQL_HANDLE_DBC, odbc->environment, &odbc->connection)))
        return fail(odbc, SQL_HANDLE_ENV, odbc->environment, err);
    odbc->call.SQLSetConnectAttr(odbc->connection, SQL_ATTR_LOGIN_TIMEOUT, (SQLPOINTER)DB_CONNECT_TIMEOUT_S,
                                 0);
    if (!log_in_for_server(odbc, err))
        return false;
    odbc->call.SQLGetInfo(odbc->connection, SQL_IDENTIFIER_QUOTE_CHAR, quote, sizeof quote, NULL);
    if (*quote > ' ')
        db->quote = *quote;
    return SQL_SUCCEEDED(odbc->call.SQLAllocHandle(SQL_HANDLE_STMT, odbc->connection, &odbc->statement)) ||
           fail(odbc, SQL_HANDLE_DBC, odbc->connection, err);
}

static void interrupt(struct db *db)
{
    struct odbc *odbc = (struct odbc *)db;
    odbc->call.SQLCancel(odbc->statement);
}

static void close_connection(struct db *db)
{
    struct odbc *odbc = (struct odbc *)db;
    if (odbc->statement)
        odbc->call.SQLFreeHandle(SQL_HANDLE_STMT, odbc->statement);
    if (odbc->connection) {
        odbc->call.SQLEndTran(SQL_HANDLE_DBC, odbc->connection, SQL_ROLLBACK);
        odbc->call.SQLDisconnect(odbc->connection);
        odbc->call.SQLFreeHandle(SQL_HANDLE_DBC, odbc->connection);
    }
    if (odbc->environment)
        odbc->call.SQLFreeHandle(SQL_HANDLE_ENV, odbc->environment);
    buffer_free(&odbc->data);
    buffer_free(&odbc->text);
    buffer_free(&odbc->pages.table);
    strings_free(&odbc->pages.key);
    free(odbc->columns);
    json_parser_free(odbc->parser);
    arena_free(&odbc->arena);
    free(odbc->connection_string);
}

bool odbc_execute(struct odbc *odbc, const char *sql, struct error *err)
{
    odbc->call.SQLFreeStmt(odbc->statement, SQL_CLOSE);
    if (!db_check_interrupt(&odbc->db, err))
        return false;
    SQLRETURN status = odbc->call.SQLExecDirect(odbc->statement, (SQLCHAR *)sql, SQL_NTS);
    return status == SQL_NO_DATA || odbc_check(odbc, status, err);
}

bool odbc_get_data(struct odbc *odbc, size_t column, SQLSMALLINT c_type, struct buffer *out, bool *is_null,
                   struct error *err)
{
    const size_t terminator = c_type == SQL_C_WCHAR ? sizeof(SQLWCHAR) : c_type == SQL_C_CHAR;
    out->size = 0;
    *is_null = false;
    while (out->size <= 2 * (size_t)LIMIT_ROW_BYTES) {
        size_t room = MAX_OF(2 * out->size & ~(size_t)1, 4096);
        SQLLEN left = 0;
        SQLRETURN status =
            odbc->call.SQLGetData(odbc->statement, (SQLUSMALLINT)(column + 1), c_type,
                                  buffer_reserve(out, room + terminator), (SQLLEN)(room + terminator), &left);
        if (status == SQL_NO_DATA)
            break;
        if (!odbc_check(odbc, status, err))
            return false;
        *is_null = left == SQL_NULL_DATA;
        if (left != SQL_NO_TOTAL && left <= (SQLLEN)room) {
            out->size += (size_t)MAX_OF(left, 0);
            break;
        }
        out->size += room;
    }
    return true;
}

/* Takes up to `width` columns of the statement's result. */
static bool take_result(struct odbc *odbc, size_t width, struct db_result *out, struct error *err)
{
    SQLSMALLINT count = 0;
    SQLRETURN status = SQL_NO_DATA;
    bool is_null;
    odbc->call.SQLNumResultCols(odbc->statement, &count);
    out->width = MIN_OF((size_t)count, width);
    while (count && SQL_SUCCEEDED(status = odbc->call.SQLFetch(odbc->statement))) {
        for (size_t i = 0; i < out->width; i++) {
            if (!odbc_get_data(odbc, i, SQL_C_CHAR, &odbc->data, &is_null, err))
                return false;
            strings_add(&out->cells, buffer_bytes(&odbc->data));
        }
    }
    bool ok = status == SQL_NO_DATA || odbc_check(odbc, status, err);
    odbc->call.SQLFreeStmt(odbc->statement, SQL_CLOSE);
    return ok;
}

static bool query(struct db *db, const char *sql, struct db_result *out, struct error *err)
{
    struct odbc *odbc = (struct odbc *)db;
    return odbc_execute(odbc, sql, err) && take_result(odbc, SIZE_MAX, out, err);
}

/* The columns of SQLTables() and SQLPrimaryKeys(). */
enum { CATALOG, SCHEMA, TABLE, TABLE_TYPE, KEY_COLUMN = TABLE_TYPE };

static bool list_tables(struct db *db, struct db_tables *out, struct error *err)
{
    struct odbc *odbc = (struct odbc *)db;
    struct db_result result = {0};
    if (odbc->server->native)
        return odbc->server->native->list_tables(db, out, err);
    bool ok =
        odbc_check(odbc, odbc->call.SQLTables(odbc->statement, NULL, 0, NULL, 0, NULL, 0, NULL, 0), err) &&
        take_result(odbc, TABLE_TYPE + 1, &result, err);
    for (size_t row = 0; ok && row < db_result_rows(&result); row++) {
        char **cells = result.cells.items + row * result.width;
        const char *type = cells[TABLE_TYPE];
        db_tables_add(out, (struct db_table){.schema = cells[SCHEMA],
                                             .name = cells[TABLE],
                                             .is_view = !strcasestr(type, "TABLE"),
                                             .is_system = strcasestr(type, "SYSTEM"),
                                             .is_visible = true});
    }
    db_result_free(&result);
    return ok;
}

static bool primary_key(struct db *db, const struct db_table *table, struct strings *out, struct error *err)
{
    struct odbc *odbc = (struct odbc *)db;
    struct db_result result = {0};
    if (odbc->server->native)
        return odbc->server->native->primary_key(db, table, out, err);
    SQLRETURN status =
        odbc->call.SQLPrimaryKeys(odbc->statement, NULL, 0, *table->schema ? (SQLCHAR *)table->schema : NULL,
                                  SQL_NTS, (SQLCHAR *)table->name, SQL_NTS);
    bool ok = odbc_check(odbc, status, err) && take_result(odbc, KEY_COLUMN + 1, &result, err);
    for (size_t row = 0; ok && row < db_result_rows(&result); row++) /* they come in the key's order */
        strings_add(out, bytes_of(db_result_text(&result, row, KEY_COLUMN)));
    db_result_free(&result);
    return ok;
}

static bool identify(struct db *db, struct buffer *out, struct error *err)
{
    static const SQLUSMALLINT facts[] = {SQL_SERVER_NAME, SQL_DATABASE_NAME, SQL_USER_NAME, SQL_DBMS_VER};
    struct odbc *odbc = (struct odbc *)db;
    (void)err;
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        char text[256] = "";
        odbc->call.SQLGetInfo(odbc->connection, facts[i], text, sizeof text, NULL);
        buffer_add_sized(out, bytes_of(text));
    }
    return true;
}

const struct db_driver odbc_driver = {
    .name = "ODBC",
    .size = sizeof(struct odbc),
    .parse_url = parse_url,
    .connect = connect_to_driver,
    .interrupt = interrupt,
    .close = close_connection,
    .query = query,
    .list_tables = list_tables,
    .primary_key = primary_key,
    .scan_begin = odbc_scan_begin,
    .scan_row = odbc_scan_row,
    .pushdown = &client_pushdown,
    .identify = identify,
};

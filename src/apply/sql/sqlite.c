/* SQLite as a target. Rows are loaded by a prepared INSERT. */
#include "database/sqlite.h"

#include <stdlib.h>

#include "apply/sql/sql.h"
#include "json/number.h"
#include "json/write.h"

enum { BUSY_TIMEOUT_MS = 2000 };

struct sqlite_connection {
    struct connection base;
    sqlite3_stmt *insert;
    int load_status;
    struct buffer cell;
    struct arena arena;
};

/* A numeric affinity rounds long numbers and turns the text "007" into 7, so columns of numbers and
 * booleans are declared with no type, which keeps whatever is stored as it is. */
static void add_type(const struct connection *connection, struct column_type type, size_t key_count,
                     struct buffer *out)
{
    (void)connection, (void)key_count;
    if (type.kind == TYPE_TEXT || type.kind >= TYPE_DATE)
        buffer_add_string(out, type.kind == TYPE_BYTES ? "BLOB" : "TEXT");
}

/* A deferred foreign key would otherwise fail the commit, and with it every row. */
static bool check_deferred(sqlite3 *file, struct error *err)
{
    int pending = 0, highest = 0;
    sqlite3_db_status(file, SQLITE_DBSTATUS_DEFERRED_FKS, &pending, &highest, 0);
    return !pending || error_set(err, ERROR_INPUT, "SQLite: FOREIGN KEY constraint failed");
}

static bool check(struct connection *connection, bool succeeded, struct error *err)
{
    sqlite3 *file = sqlite_handle(connection->db);
    if (succeeded)
        return check_deferred(file, err);
    int status = sqlite3_errcode(file);
    if (status == SQLITE_BUSY)
        err->kind = ERROR_RETRY;
    if (status != SQLITE_CONSTRAINT && status != SQLITE_MISMATCH && status != SQLITE_TOOBIG)
        return false;
    if (!sqlite3_get_autocommit(file))
        return error_set(err, ERROR_INPUT, "SQLite: %s", sqlite3_errmsg(file));
    error_put_place(err, "a refused row rolled back the transaction");
    return error_hint(err, "use ABORT in place of ROLLBACK in the table's constraints and triggers");
}

static bool open_file(struct connection *connection, struct error *err)
{
    if (!db_connect(connection->db, err))
        return false;
    sqlite3_busy_timeout(sqlite_handle(connection->db), BUSY_TIMEOUT_MS);
    return sql_run(connection, NULL, err, "PRAGMA foreign_keys = ON; PRAGMA cache_size = -8192");
}

static bool load_begin(struct connection *connection, struct table_name table, struct error *err)
{
    struct sqlite_connection *lite = (struct sqlite_connection *)connection;
    struct sql sql = {.connection = connection};
    sql_add(&sql, "INSERT INTO %T (", &table);
    sql_add_columns(&sql, connection->load_columns, connection->load_width);
    for (size_t i = 0; i < connection->load_width; i++)
        sql_add(&sql, i ? ", ?" : ") VALUES (?");
    sql_add(&sql, ")");
    lite->load_status = SQLITE_DONE;
    int status =
        sqlite3_prepare_v2(sqlite_handle(connection->db), buffer_string(&sql.text), -1, &lite->insert, NULL);
    buffer_free(&sql.text);
    return sqlite_check(connection->db, status, err) || check(connection, false, err);
}

static void bind_text(struct sqlite_connection *lite, int at, struct bytes text)
{
    sqlite3_bind_text(lite->insert, at, text.data ? text.data : "", (int)text.size, SQLITE_TRANSIENT);
}

/* An integer or a real where that gives the very digits back, and otherwise the digits themselves. */
static void bind_number(struct sqlite_connection *lite, int at, struct bytes digits)
{
    int64_t integer = 0;
    if (text_to_int64(digits, &integer)) {
        sqlite3_bind_int64(lite->insert, at, integer);
        return;
    }
    arena_reset(&lite->arena);
    double real = strtod(arena_copy(&lite->arena, digits).data, NULL);
    struct value back = number_from_double(real, &lite->arena);
    if (memchr(digits.data, '.', digits.size) && bytes_equal(value_bytes(&back), digits))
        sqlite3_bind_double(lite->insert, at, real);
    else
        bind_text(lite, at, digits);
}

static void bind_value(struct sqlite_connection *lite, int at, enum form form, const struct value *value)
{
    bool as_text = form == FORM_TEXT || form == FORM_JSON;
    lite->cell.size = 0;
    if (value->kind == VALUE_NULL) {
        sqlite3_bind_null(lite->insert, at);
    } else if (form == FORM_BINARY && sql_decode_binary(&lite->cell, value)) {
        sqlite3_bind_blob(lite->insert, at, buffer_string(&lite->cell), (int)lite->cell.size,
                          SQLITE_TRANSIENT);
    } else if (value->kind == VALUE_TEXT && form != FORM_JSON) {
        bind_text(lite, at, value_bytes(value));
    } else if (value->kind == VALUE_NUMBER && !as_text) {
        bind_number(lite, at, value_bytes(value));
    } else if ((value->kind == VALUE_TRUE || value->kind == VALUE_FALSE) && !as_text) {
        sqlite3_bind_int(lite->insert, at, value->kind == VALUE_TRUE);
    } else {
        json_write(&lite->cell, value);
        bind_text(lite, at, buffer_bytes(&lite->cell));
    }
}

static void load_row(struct connection *connection, const struct value *values)
{
    struct sqlite_connection *lite = (struct sqlite_connection *)connection;
    if (lite->load_status != SQLITE_DONE)
        return;
    sqlite3_reset(lite->insert);
    for (size_t i = 0; i < connection->load_width; i++)
        bind_value(lite, (int)i + 1, connection->load_columns[i].form, &values[i]);
    lite->load_status = sqlite3_step(lite->insert);
}

static bool load_end(struct connection *connection, struct error *err)
{
    struct sqlite_connection *lite = (struct sqlite_connection *)connection;
    bool ok = check(connection, sqlite_check(connection->db, lite->load_status, err), err);
    sqlite3_finalize(lite->insert);
    return ok;
}

static void free_connection(struct connection *connection)
{
    struct sqlite_connection *lite = (struct sqlite_connection *)connection;
    buffer_free(&lite->cell);
    arena_free(&lite->arena);
}

const struct dialect sqlite_dialect = {
    .schemes = (const char *const[]){"sqlite:", NULL},
    .size = sizeof(struct sqlite_connection),
    .reserved_columns = (const char *const[]){NULL},
    .name_limit_bytes = 1024,
    .caseless_names = true,
    .transactional_ddl = true,
    .key_text = "text",
    .long_text = "text",
    .add_type = add_type,
    .stage_schema = "temp",
    .drop_stage = "DROP TABLE IF EXISTS",
    .begin = "BEGIN IMMEDIATE",
    .empty_stage = "DELETE FROM",
    .insert_as_is = "",
    .same = "IS",
    .exact = "%s.%N COLLATE BINARY",
    .random_hex = "lower(hex(randomblob(16)))",
    .locate = "SELECT 'main', (SELECT name FROM main.sqlite_master"
              " WHERE type IN ('table', 'view') AND name = $2 COLLATE NOCASE)",
    /* A declared type is any text, so it is reduced to its affinity, by SQLite's own rules. */
    .columns = "SELECT name, affinity, CASE affinity WHEN 'TEXT' THEN 't' WHEN 'BLOB' THEN 'b'"
               " ELSE iif(type LIKE '%INT%', 'n', 'p') END, iif(hidden, 'g', 'f')"
               " FROM (SELECT *, CASE WHEN type LIKE '%INT%' THEN 'INTEGER'"
               " WHEN type LIKE '%CHAR%' OR type LIKE '%CLOB%' OR type LIKE '%TEXT%' THEN 'TEXT'"
               " WHEN type LIKE '%BLOB%' THEN 'BLOB' WHEN upper(type) IN ('', 'ANY') THEN ''"
               " WHEN type LIKE '%REAL%' OR type LIKE '%FLOA%' OR type LIKE '%DOUB%' THEN 'REAL'"
               " ELSE 'NUMERIC' END AS affinity FROM pragma_table_xinfo($2, $1)) ORDER BY cid",
    .connect = open_file,
    .check = check,
    .load_begin = load_begin,
    .load_row = load_row,
    .load_end = load_end,
    .free = free_connection,
};

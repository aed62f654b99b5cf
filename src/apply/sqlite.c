#include <sqlite3.h>
#include <stdlib.h>

#include "apply/database.h"
#include "base/memory.h"
#include "json/number.h"
#include "json/write.h"

enum { BUSY_TIMEOUT_MS = 2000 };

struct sqlite {
    struct database base;
    char *path;
    enum database_use use;
    sqlite3 *connection;

    sqlite3_stmt *insert;
    const struct table_column *columns;
    int column_count;
    int load_status;
    struct buffer cell;
    struct arena arena;
};

/* A numeric affinity rounds long numbers and turns the text "007" into 7, so columns of numbers and
 * booleans are declared with no type, which keeps whatever is stored as it is. */
static const struct dialect dialect = {
    .types =
        (const char *const[]){
            [TYPE_UNKNOWN] = "",
            [TYPE_TEXT] = "TEXT",
            [TYPE_BOOLEAN] = "",
            [TYPE_INT32] = "",
            [TYPE_INT64] = "",
            [TYPE_FLOAT] = "",
            [TYPE_DOUBLE] = "",
            [TYPE_DECIMAL] = "",
            [TYPE_NUMBER] = "",
            [TYPE_DATE] = "TEXT",
            [TYPE_TIME] = "TEXT",
            [TYPE_TIMESTAMP] = "TEXT",
            [TYPE_LOCAL_TIMESTAMP] = "TEXT",
            [TYPE_UUID] = "TEXT",
            [TYPE_BYTES] = "BLOB",
            [TYPE_JSON] = "TEXT",
        },
    .reserved_columns = (const char *const[]){NULL},
    .name_limit_bytes = 1024,
    .caseless_names = true,
    .temporary_schema = "temp",
    .begin = "BEGIN IMMEDIATE",
    .lock_schema = "",
    .empty_table = "DELETE FROM",
    .insert_as_is = "",
    .same = "IS",
    .comparable = " COLLATE BINARY",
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
};

static bool check(const struct sqlite *lite, int status, struct error *err)
{
    const char *message = sqlite3_errmsg(lite->connection);
    if (status == SQLITE_OK || status == SQLITE_DONE)
        return true;
    if (status != SQLITE_CONSTRAINT && status != SQLITE_MISMATCH && status != SQLITE_TOOBIG)
        return error_set(err, status == SQLITE_BUSY ? ERROR_RETRY : ERROR_SYSTEM, "SQLite %s: %s", lite->path,
                         message);
    if (!sqlite3_get_autocommit(lite->connection))
        return error_set(err, ERROR_INPUT, "SQLite: %s", message);
    error_put(err, ERROR_SYSTEM, "SQLite %s: a refused row rolled back the transaction: %s", lite->path,
              message);
    return error_hint(err, "use ABORT in place of ROLLBACK in the table's constraints and triggers");
}

/* A deferred foreign key would otherwise fail the commit, and with it every row. */
static bool check_write(const struct sqlite *lite, int status, struct error *err)
{
    int pending = 0;
    int highest = 0;
    if (!check(lite, status, err))
        return false;
    sqlite3_db_status(lite->connection, SQLITE_DBSTATUS_DEFERRED_FKS, &pending, &highest, 0);
    return !pending || error_set(err, ERROR_INPUT, "SQLite: FOREIGN KEY constraint failed");
}

static bool sqlite_run(struct database *db, const char *sql, struct error *err)
{
    struct sqlite *lite = (struct sqlite *)db;
    return check_write(lite, sqlite3_exec(lite->connection, sql, NULL, NULL, NULL), err);
}

static void sqlite_disconnect(struct database *db)
{
    struct sqlite *lite = (struct sqlite *)db;
    sqlite3_close(lite->connection);
    lite->connection = NULL;
}

static bool sqlite_connect(struct database *db, struct error *err)
{
    struct sqlite *lite = (struct sqlite *)db;
    if (lite->connection)
        return true;
    /* Even a reader may have to roll back the journal of a killed writer. */
    int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (lite->use == DATABASE_WRITE ? SQLITE_OPEN_CREATE : 0);
    if (check(lite, sqlite3_open_v2(lite->path, &lite->connection, flags, NULL), err) &&
        check(lite, sqlite3_busy_timeout(lite->connection, BUSY_TIMEOUT_MS), err) &&
        sqlite_run(db, "PRAGMA foreign_keys = ON; PRAGMA cache_size = -8192", err))
        return true;
    sqlite_disconnect(db);
    return false;
}

static bool sqlite_query(struct database *db, const char *sql, const char *const *values, struct answer *out,
                         struct error *err)
{
    struct sqlite *lite = (struct sqlite *)db;
    sqlite3_stmt *statement = NULL;
    if (!check(lite, sqlite3_prepare_v2(lite->connection, sql, -1, &statement, NULL), err))
        return false;
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        long number = strtol(sqlite3_bind_parameter_name(statement, i) + 1, NULL, 10);
        sqlite3_bind_text(statement, i, values[number - 1], -1, SQLITE_STATIC);
    }
    int width = sqlite3_column_count(statement);
    out->width = (size_t)width;
    int status = sqlite3_step(statement);
    for (; status == SQLITE_ROW; status = sqlite3_step(statement))
        for (int i = 0; i < width; i++)
            strings_add(&out->cells, bytes_of((const char *)sqlite3_column_text(statement, i)));
    bool ok = check(lite, status, err);
    sqlite3_finalize(statement);
    return ok;
}

static bool sqlite_load_begin(struct database *db, struct table_name table,
                              const struct table_column *columns, size_t count, struct error *err)
{
    struct sqlite *lite = (struct sqlite *)db;
    struct buffer sql = {0};
    sql_add(&sql, "INSERT INTO %T (", &table);
    sql_add_columns(&sql, columns, count);
    for (size_t i = 0; i < count; i++)
        sql_add(&sql, i ? ", ?" : ") VALUES (?");
    sql_add(&sql, ")");
    lite->columns = columns;
    lite->column_count = (int)count;
    lite->load_status = SQLITE_DONE;
    int status = sqlite3_prepare_v2(lite->connection, buffer_string(&sql), -1, &lite->insert, NULL);
    buffer_free(&sql);
    return check(lite, status, err);
}

static void bind_text(struct sqlite *lite, int at, struct bytes text)
{
    sqlite3_bind_text(lite->insert, at, text.data ? text.data : "", (int)text.size, SQLITE_TRANSIENT);
}

/* An integer or a real where that gives the very digits back, and otherwise the digits themselves. */
static void bind_number(struct sqlite *lite, int at, struct bytes digits)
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

static void bind_value(struct sqlite *lite, int at, enum form form, const struct value *value)
{
    bool as_text = form == FORM_TEXT || form == FORM_JSON;
    lite->cell.size = 0;
    if (value->kind == VALUE_NULL) {
        sqlite3_bind_null(lite->insert, at);
    } else if (form == FORM_BINARY && database_add_binary(&lite->cell, value)) {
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

static void sqlite_load_row(struct database *db, const struct value *values)
{
    struct sqlite *lite = (struct sqlite *)db;
    if (lite->load_status != SQLITE_DONE)
        return;
    sqlite3_reset(lite->insert);
    for (int i = 0; i < lite->column_count; i++)
        bind_value(lite, i + 1, lite->columns[i].form, &values[i]);
    lite->load_status = sqlite3_step(lite->insert);
}

static bool sqlite_load_end(struct database *db, struct error *err)
{
    struct sqlite *lite = (struct sqlite *)db;
    bool ok = check_write(lite, lite->load_status, err);
    sqlite3_finalize(lite->insert);
    return ok;
}

static void sqlite_close(struct database *db)
{
    struct sqlite *lite = (struct sqlite *)db;
    sqlite_disconnect(db);
    buffer_free(&lite->cell);
    arena_free(&lite->arena);
    free(lite->path);
    free(lite);
}

struct database *sqlite_open(const char *path, enum database_use use)
{
    struct sqlite *lite = memory_new(1, sizeof *lite);
    lite->base = (struct database){.dialect = &dialect,
                                   .connect = sqlite_connect,
                                   .disconnect = sqlite_disconnect,
                                   .close = sqlite_close,
                                   .run = sqlite_run,
                                   .query = sqlite_query,
                                   .load_begin = sqlite_load_begin,
                                   .load_row = sqlite_load_row,
                                   .load_end = sqlite_load_end};
    lite->path = memory_string(path);
    lite->use = use;
    return &lite->base;
}

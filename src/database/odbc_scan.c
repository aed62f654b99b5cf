#include "database/odbc.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "database/mysql.h"
#include "database/postgres.h"

enum { PAGE_ROWS = 2000, MICROSECOND_DIGITS = 6, NANOSECOND_DIGITS = 9, UINT64_DIGITS = 20 };

static bool begin_transaction(struct odbc *odbc, const struct db_scan *scan, const char *select,
                              struct error *err)
{
    struct db *db = &odbc->db;
    struct buffer locking = {0};
    /* A driver may ignore the first, but with the second nothing is ever committed. */
    odbc->call.SQLSetConnectAttr(odbc->connection, SQL_ATTR_ACCESS_MODE, (SQLPOINTER)SQL_MODE_READ_ONLY, 0);
    odbc->call.SQLSetConnectAttr(odbc->connection, SQL_ATTR_AUTOCOMMIT, (SQLPOINTER)SQL_AUTOCOMMIT_OFF, 0);
    switch (odbc->server) {
    case SERVER_POSTGRES:
        if (!db_query(db, postgres_scan_settings(scan), NULL, err))
            return false;
        postgres_add_locking_query(&locking, select);
        return db_query_buffer(db, &locking, NULL, err);
    case SERVER_MYSQL:
        return mysql_begin_reading(db, err);
    case SERVER_SQLITE:
        return db_query(db, "PRAGMA query_only = ON", NULL, err);
    default:
        return true;
    }
}

static struct type standard_type(SQLSMALLINT sql_type, SQLULEN size, SQLSMALLINT scale, bool is_unsigned)
{
    int32_t second_digits = scale > MICROSECOND_DIGITS ? NANOSECOND_DIGITS : MICROSECOND_DIGITS;
    switch (sql_type) {
    case SQL_BIT:
        return (struct type){.kind = TYPE_BOOLEAN};
    case SQL_TINYINT:
    case SQL_SMALLINT:
        return (struct type){.kind = TYPE_INT32};
    case SQL_INTEGER:
        return (struct type){.kind = is_unsigned ? TYPE_INT64 : TYPE_INT32};
    case SQL_BIGINT:
        return is_unsigned ? (struct type){.kind = TYPE_DECIMAL, .precision = UINT64_DIGITS}
                           : (struct type){.kind = TYPE_INT64};
    case SQL_REAL:
        return (struct type){.kind = TYPE_FLOAT};
    case SQL_FLOAT:
    case SQL_DOUBLE:
        return (struct type){.kind = TYPE_DOUBLE};
    case SQL_DECIMAL:
    case SQL_NUMERIC:
        /* Drivers make up a size for a number that has none. */
        return (struct type){.kind = TYPE_NUMBER};
    case SQL_TYPE_DATE:
        return (struct type){.kind = TYPE_DATE};
    case SQL_TYPE_TIME:
        return (struct type){.kind = TYPE_TIME, .scale = second_digits};
    case SQL_TYPE_TIMESTAMP:
        return (struct type){.kind = TYPE_LOCAL_TIMESTAMP, .scale = second_digits};
    case SQL_GUID:
        return (struct type){.kind = TYPE_UUID};
    case SQL_BINARY:
    case SQL_VARBINARY:
    case SQL_LONGVARBINARY:
        return (struct type){.kind = TYPE_BYTES};
    default:
        (void)size;
        return (struct type){.kind = TYPE_TEXT};
    }
}

static bool describe_column(struct odbc *odbc, size_t index, struct db_layout *out, struct error *err)
{
    const SQLUSMALLINT number = (SQLUSMALLINT)(index + 1);
    char name[1024] = "", type_name[128] = "";
    SQLSMALLINT sql_type = 0, scale = 0;
    SQLULEN size = 0;
    SQLLEN is_unsigned = 0;
    SQLRETURN status =
        odbc->call.SQLDescribeCol(odbc->statement, number, (SQLCHAR *)name, sizeof name, &(SQLSMALLINT){0},
                                  &sql_type, &size, &scale, &(SQLSMALLINT){0});
    if (!odbc_check(odbc, status, err))
        return false;
    odbc->call.SQLColAttribute(odbc->statement, number, SQL_DESC_UNSIGNED, NULL, 0, NULL, &is_unsigned);
    odbc->call.SQLColAttribute(odbc->statement, number, SQL_DESC_TYPE_NAME, type_name, sizeof type_name, NULL,
                               NULL);
    struct type type = standard_type(sql_type, size, scale, is_unsigned == SQL_TRUE);
    /* ODBC has no type for JSON, nor for an instant. These two servers have been set to UTC. */
    if (strncasecmp(type_name, "json", 4) == 0)
        type = (struct type){.kind = TYPE_JSON};
    if ((odbc->server == SERVER_POSTGRES && strcasecmp(type_name, "timestamptz") == 0) ||
        (odbc->server == SERVER_MYSQL && strcasecmp(type_name, "timestamp") == 0))
        type.kind = TYPE_TIMESTAMP;
    bool is_wide = sql_type == SQL_WCHAR || sql_type == SQL_WVARCHAR || sql_type == SQL_WLONGVARCHAR;
    odbc->columns[index] = (struct odbc_column){type.kind, type.kind == TYPE_BYTES ? SQL_C_BINARY
                                                           : is_wide               ? SQL_C_WCHAR
                                                                                   : SQL_C_CHAR};
    columns_add(&out->columns, &(struct column){bytes_of(name), type, .declared = true});
    return true;
}

bool odbc_scan_begin(struct db *db, const struct db_scan *scan, const char *select, struct db_layout *out,
                     struct error *err)
{
    struct odbc *odbc = (struct odbc *)db;
    SQLSMALLINT width = 0;
    if (!begin_transaction(odbc, scan, select, err) || !odbc_execute(odbc, select, err) ||
        !odbc_check(odbc, odbc->call.SQLNumResultCols(odbc->statement, &width), err))
        return false;
    odbc->width = (size_t)width;
    odbc->columns = memory_new(odbc->width, sizeof *odbc->columns);
    for (size_t i = 0; i < odbc->width; i++)
        if (!describe_column(odbc, i, out, err))
            return false;
    return true;
}

/* Half a surrogate pair comes out as invalid UTF-8, which makes a bad row. */
static void from_utf16(struct bytes wide, struct buffer *out)
{
    const SQLWCHAR *unit = (const SQLWCHAR *)wide.data, *end = unit + wide.size / sizeof *unit;
    out->size = 0;
    buffer_reserve(out, 2 * wide.size);
    while (unit < end) {
        int32_t point = *unit++;
        if ((point & 0xFC00) == 0xD800 && unit < end && (*unit & 0xFC00) == 0xDC00)
            point = 0x10000 + ((point & 0x3FF) << 10) + (*unit++ & 0x3FF);
        out->size += (size_t)utf8proc_encode_char(point, (utf8proc_uint8_t *)out->data + out->size);
    }
}

static bool add_cell(struct odbc *odbc, size_t index, struct packed_writer *row, struct error *err)
{
    const struct odbc_column *column = &odbc->columns[index];
    struct buffer *text = &odbc->data;
    bool is_null;
    if (!odbc_get_data(odbc, index, column->c_type, &odbc->data, &is_null, err))
        return false;
    if (column->c_type == SQL_C_WCHAR)
        from_utf16(buffer_bytes(&odbc->data), text = &odbc->text);
    if (is_null)
        packed_add_null(row);
    else
        db_add_sql_text(row, column->kind, text);
    return true;
}

enum db_fetched odbc_scan_row(struct db *db, struct buffer *rows, struct error *err)
{
    struct odbc *odbc = (struct odbc *)db;
    SQLRETURN status = odbc->call.SQLFetch(odbc->statement);
    if (status == SQL_NO_DATA)
        return DB_FETCHED_END;
    bool ok = odbc_check(odbc, status, err);
    struct packed_writer *row = db_begin_row(db, rows);
    for (size_t i = 0; ok && i < odbc->width; i++)
        ok = add_cell(odbc, i, row, err);
    packed_end_row(row);
    return ok ? DB_FETCHED_ROW : DB_FETCH_FAILED;
}

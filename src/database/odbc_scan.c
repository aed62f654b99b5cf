#include "database/odbc.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/memory.h"

enum { MICROSECOND_DIGITS = 6, NANOSECOND_DIGITS = 9, UINT64_DIGITS = 20 };

static struct type standard_type(SQLSMALLINT sql_type, SQLSMALLINT scale, bool is_unsigned)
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
        return TYPE_OF_ANY_SCALE;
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
        return (struct type){.kind = TYPE_TEXT};
    }
}

/* Drivers round the text of a float, and spell a bit as they please. */
static SQLSMALLINT fetched_as(enum type_kind kind, SQLSMALLINT sql_type)
{
    static const SQLSMALLINT binary[TYPE_JSON + 1] = {[TYPE_BOOLEAN] = SQL_C_BIT,
                                                      [TYPE_FLOAT] = SQL_C_FLOAT,
                                                      [TYPE_DOUBLE] = SQL_C_DOUBLE,
                                                      [TYPE_BYTES] = SQL_C_BINARY};
    if (binary[kind])
        return binary[kind];
    if (sql_type == SQL_WCHAR || sql_type == SQL_WVARCHAR || sql_type == SQL_WLONGVARCHAR)
        return SQL_C_WCHAR;
    return SQL_C_CHAR;
}

bool odbc_describe(struct odbc *odbc, void (*refine)(const char *type_name, struct type *type),
                   struct columns *out, struct error *err)
{
    SQLSMALLINT width = 0;
    if (!odbc_check(odbc, odbc->call.SQLNumResultCols(odbc->statement, &width), err))
        return false;
    odbc->width = (size_t)width;
    odbc->columns = memory_resize(odbc->columns, odbc->width + 1, sizeof *odbc->columns);
    for (SQLUSMALLINT number = 1; number <= (SQLUSMALLINT)width; number++) {
        char name[1024] = "", type_name[128] = "";
        SQLSMALLINT sql_type = 0, scale = 0;
        SQLLEN is_unsigned = 0;
        SQLRETURN status =
            odbc->call.SQLDescribeCol(odbc->statement, number, (SQLCHAR *)name, sizeof name,
                                      &(SQLSMALLINT){0}, &sql_type, &(SQLULEN){0}, &scale, &(SQLSMALLINT){0});
        if (!odbc_check(odbc, status, err))
            return false;
        odbc->call.SQLColAttribute(odbc->statement, number, SQL_DESC_UNSIGNED, NULL, 0, NULL, &is_unsigned);
        odbc->call.SQLColAttribute(odbc->statement, number, SQL_DESC_TYPE_NAME, type_name, sizeof type_name,
                                   NULL, NULL);
        struct type type = standard_type(sql_type, scale, is_unsigned == SQL_TRUE);
        SQLSMALLINT c_type = fetched_as(type.kind, sql_type);
        if (refine)
            refine(type_name, &type);
        odbc->columns[number - 1] = (struct odbc_column){.kind = type.kind, .c_type = c_type};
        columns_add(out, &(struct column){bytes_of(name), type, .declared = true});
    }
    return width || db_refuse_statement(err);
}

bool odbc_scan_begin(struct db *db, const struct db_scan *scan, const char *select, struct db_layout *out,
                     struct error *err)
{
    struct odbc *odbc = (struct odbc *)db;
    /* A driver may ignore the first, but with the second nothing is ever committed. */
    if (!db->is_reading) {
        odbc->call.SQLSetConnectAttr(odbc->connection, SQL_ATTR_ACCESS_MODE, (SQLPOINTER)SQL_MODE_READ_ONLY,
                                     0);
        odbc->call.SQLSetConnectAttr(odbc->connection, SQL_ATTR_AUTOCOMMIT, (SQLPOINTER)SQL_AUTOCOMMIT_OFF,
                                     0);
    }
    return odbc->server->begin(odbc, scan, select, out, err);
}

void odbc_add_cell(struct odbc *odbc, size_t column, struct buffer *text, struct packed_writer *row)
{
    const void *data = text->data;
    if (odbc->columns[column].c_type == SQL_C_BIT)
        packed_add_boolean(row, *text->data);
    else if (odbc->columns[column].c_type == SQL_C_FLOAT)
        packed_add_float(row, *(const float *)data);
    else if (odbc->columns[column].c_type == SQL_C_DOUBLE)
        packed_add_double(row, *(const double *)data);
    else
        db_add_sql_text(row, odbc->columns[column].kind, text);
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

static bool fetch_cell(struct odbc *odbc, size_t index, struct packed_writer *row, struct error *err)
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
    else if (odbc->data.size > 2 * (size_t)LIMIT_ROW_BYTES)
        packed_refuse_size(row);
    else
        odbc->server->add_cell(odbc, index, text, row);
    return true;
}

enum db_fetched odbc_scan_row(struct db *db, struct buffer *rows, struct error *err)
{
    struct odbc *odbc = (struct odbc *)db;
    SQLRETURN status;
    while ((status = odbc->call.SQLFetch(odbc->statement)) == SQL_NO_DATA) {
        bool has_more = false;
        if (odbc->server->turn_page && !odbc->server->turn_page(odbc, &has_more, err))
            return DB_FETCH_FAILED;
        if (!has_more)
            return DB_FETCHED_END;
    }
    bool ok = odbc_check(odbc, status, err);
    struct packed_writer *row = db_begin_row(db, rows);
    for (size_t i = 0; ok && i < odbc->width; i++)
        ok = fetch_cell(odbc, i, row, err);
    packed_end_row(row);
    return ok ? DB_FETCHED_ROW : DB_FETCH_FAILED;
}

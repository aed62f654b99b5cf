/* What it takes to read exact values, in bounded memory, through the drivers that Debian has. */
#include "database/odbc.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "database/mysql.h"
#include "database/postgres.h"
#include "database/postgres_values.h"

#define PAGE_ROWS "1000"

static bool begin_plainly(struct odbc *odbc, const struct db_scan *scan, const char *select,
                          struct db_layout *out, struct error *err)
{
    (void)scan;
    return odbc_execute(odbc, select, err) && odbc_describe(odbc, NULL, &out->columns, err);
}

static bool execute_buffer(struct odbc *odbc, struct buffer *sql, struct error *err)
{
    bool ok = odbc_execute(odbc, buffer_string(sql), err);
    buffer_free(sql);
    return ok;
}

/* PostgreSQL's driver turns infinity, and years BC or past 9999, into other dates, and knows no arrays. So
 * the server makes every value text, which is read as COPY's is. */

static bool lay_out_postgres(struct odbc *odbc, const char *select, const struct columns *named,
                             struct db_layout *out, struct buffer *typed, struct error *err)
{
    struct buffer sql = {0};
    struct db_result types = {0};
    struct postgres_field *fields = memory_new(named->count, sizeof *fields);
    for (size_t i = 0; i < named->count; i++) {
        buffer_add_string(&sql, i ? ", pg_typeof(head." : "SELECT pg_typeof(head.");
        db_add_name(&odbc->db, &sql, named->items[i].name.data);
        buffer_add_string(&sql, ")::oid::text");
    }
    buffer_add_string(&sql, " FROM (SELECT) AS one LEFT JOIN (");
    postgres_add_locking_query(&sql, select);
    buffer_add_string(&sql, ") AS head ON true");
    bool ok = db_query_buffer(&odbc->db, &sql, &types, err);
    for (size_t i = 0; i < types.cells.count; i++)
        fields[i] = (struct postgres_field){.name = named->items[i].name.data,
                                            .type = (Oid)strtoul(types.cells.items[i], NULL, 10),
                                            .modifier = -1};
    ok = ok && postgres_lay_out(&odbc->db, select, fields, types.cells.count, out, typed, err);
    db_result_free(&types);
    free(fields);
    return ok;
}

static bool begin_postgres(struct odbc *odbc, const struct db_scan *scan, const char *select,
                           struct db_layout *out, struct error *err)
{
    struct buffer sql = {0}, typed = {0};
    struct columns named = {0};
    postgres_add_locking_query(&sql, select);
    bool ok = db_query(&odbc->db, postgres_scan_settings(scan), NULL, err) &&
              execute_buffer(odbc, &sql, err) && odbc_describe(odbc, NULL, &named, err) &&
              lay_out_postgres(odbc, select, &named, out, &typed, err);
    for (size_t i = 0; ok && i < odbc->width; i++) {
        buffer_format(&sql, "%s CASE num_nulls(c%zu) WHEN 0 THEN concat(c%zu) END", i ? "," : "SELECT", i, i);
        odbc->columns[i] =
            (struct odbc_column){out->copy_types[i].kind, out->copy_types[i].delimiter, SQL_C_WCHAR};
    }
    buffer_format(&sql, " FROM (%s) AS typed", buffer_string(&typed));
    odbc->parser = json_parser_new();
    ok = ok && execute_buffer(odbc, &sql, err);
    buffer_free(&sql);
    buffer_free(&typed);
    columns_free(&named);
    return ok;
}

static void add_postgres_cell(struct odbc *odbc, size_t column, struct buffer *text,
                              struct packed_writer *row)
{
    struct postgres_type type = {odbc->columns[column].kind, odbc->columns[column].delimiter};
    struct value value;
    arena_reset(&odbc->arena);
    postgres_read_value(type, buffer_bytes(text), odbc->parser, &odbc->arena, &value);
    packed_add_value(row, &value);
}

/* MariaDB's driver holds the whole of every result. So a table is read in pages by HANDLER, which promises
 * less than SELECT does, and is checked against a count. */

static void refine_mysql_type(const char *type_name, struct type *type)
{
    if (strcasecmp(type_name, "timestamp") == 0)
        type->kind = TYPE_TIMESTAMP;
}

/* Only a prepared statement gives a FLOAT in full. */
static bool execute_prepared(struct odbc *odbc, const char *sql, struct error *err)
{
    odbc->call.SQLFreeStmt(odbc->statement, SQL_CLOSE);
    return db_check_interrupt(&odbc->db, err) &&
           odbc_check(odbc, odbc->call.SQLPrepare(odbc->statement, (SQLCHAR *)sql, SQL_NTS), err) &&
           odbc_check(odbc, odbc->call.SQLExecute(odbc->statement), err);
}

/* Leaves `is_paged` false for what HANDLER cannot open, such as a view. */
static bool open_handler(struct odbc *odbc, const struct db_scan *scan, struct error *err)
{
    struct buffer table = {0}, count = {0}, open = {0};
    struct db_result counted = {0};
    db_add_table(&odbc->db, &table, scan->schema, scan->table);
    buffer_format(&count, "SELECT COUNT(*) FROM %s", buffer_string(&table));
    buffer_format(&open, "HANDLER %s OPEN AS pages", buffer_string(&table));
    bool ok = db_query_buffer(&odbc->db, &count, &counted, err);
    odbc->is_paged = ok && counted.cells.count && db_query_buffer(&odbc->db, &open, NULL, &(struct error){0});
    if (odbc->is_paged)
        odbc->expected_rows = strtoull(counted.cells.items[0], NULL, 10);
    db_result_free(&counted);
    buffer_free(&open);
    buffer_free(&table);
    return ok;
}

static bool begin_mysql(struct odbc *odbc, const struct db_scan *scan, const char *select,
                        struct db_layout *out, struct error *err)
{
    if (!mysql_begin_reading(&odbc->db, err) || (scan->table && !open_handler(odbc, scan, err)))
        return false;
    if (!odbc->is_paged)
        log_warning("this ODBC driver holds all the rows of a query or view, whatever --memory says; a "
                    "mysql:// URL does not");
    return execute_prepared(odbc, odbc->is_paged ? "HANDLER pages READ FIRST LIMIT " PAGE_ROWS : select,
                            err) &&
           odbc_describe(odbc, refine_mysql_type, &out->columns, err);
}

static bool turn_mysql_page(struct odbc *odbc, bool *has_more, struct error *err)
{
    uint64_t rows = odbc->db.packed.last_number;
    if (!odbc->is_paged)
        return mysql_check_warnings(&odbc->db, err);
    *has_more = rows > odbc->page_start && rows <= odbc->expected_rows;
    odbc->page_start = rows;
    if (*has_more)
        return execute_prepared(odbc, "HANDLER pages READ NEXT LIMIT " PAGE_ROWS, err);
    if (rows == odbc->expected_rows)
        return true;
    error_put(err, ERROR_SYSTEM,
              "the table changed while it was read: it had %" PRIu64 " rows, and %" PRIu64 " came",
              odbc->expected_rows, rows);
    return error_hint(err, "nothing was published; run again, or use a mysql:// URL");
}

/* SQLite's driver rounds a REAL to 15 digits, and guesses a column's type from its first value. So every
 * value comes as text, after the first letter of its storage class. */

static void refine_sqlite_type(const char *type_name, struct type *type)
{
    *type = (struct type){.kind = sqlite_declared_kind(type_name)};
}

/* The driver calls a column with no declared type "varchar", so a table's own declarations are asked for. */
static bool declare_sqlite_types(struct odbc *odbc, const char *table, struct columns *columns,
                                 struct error *err)
{
    struct buffer sql = {0};
    struct strings types = {0};
    buffer_add_string(&sql, "SELECT type FROM pragma_table_xinfo('");
    text_add_expanded(&sql, table ? table : "", "'", "''");
    buffer_add_string(&sql, "') WHERE hidden <> 1 ORDER BY cid");
    bool ok = db_query_column(&odbc->db, &sql, &types, err);
    for (size_t i = 0; i < columns->count; i++) {
        struct type *type = &columns->items[i].type;
        if (types.count == columns->count)
            refine_sqlite_type(types.items[i], type);
        else if (type->kind == TYPE_TEXT)
            type->kind = TYPE_UNKNOWN;
        odbc->columns[i] = (struct odbc_column){.kind = type->kind, .c_type = SQL_C_CHAR};
    }
    strings_free(&types);
    return ok;
}

static bool begin_sqlite(struct odbc *odbc, const struct db_scan *scan, const char *select,
                         struct db_layout *out, struct error *err)
{
    struct buffer sql = {0}, aliases = {0};
    buffer_format(&sql, "SELECT * FROM (%s\n) LIMIT 0", select);
    bool ok = db_query(&odbc->db, "PRAGMA query_only = ON", NULL, err) && execute_buffer(odbc, &sql, err) &&
              odbc_describe(odbc, refine_sqlite_type, &out->columns, err) &&
              declare_sqlite_types(odbc, scan->table, &out->columns, err);
    for (size_t i = 0; i < odbc->width; i++) {
        buffer_format(&aliases, i ? ", c%zu" : "c%zu", i);
        buffer_format(
            &sql,
            "%s substr(typeof(c%zu), 1, 1) || CASE typeof(c%zu) WHEN 'real' THEN printf('%%!.20e', c%zu)"
            " WHEN 'integer' THEN c%zu WHEN 'null' THEN NULL ELSE hex(c%zu) END",
            i ? "," : "SELECT", i, i, i, i, i);
    }
    buffer_format(&sql, " FROM (WITH snapcdc_query (%s) AS (%s\n) SELECT * FROM snapcdc_query)",
                  buffer_string(&aliases), select);
    ok = ok && execute_buffer(odbc, &sql, err);
    buffer_free(&sql);
    buffer_free(&aliases);
    return ok;
}

static void add_sqlite_cell(struct odbc *odbc, size_t column, struct buffer *text, struct packed_writer *row)
{
    enum type_kind kind = odbc->columns[column].kind;
    const char storage = *buffer_string(text), *rest = text->data + (text->size > 0);
    if (storage == 'i') {
        sqlite_add_integer(row, kind, strtoll(rest, NULL, 10));
    } else if (storage == 'r') {
        packed_add_double(row, strtod(rest, NULL));
    } else {
        odbc->text.size = 0;
        text_from_hex(&odbc->text, bytes_of(rest));
        (storage == 'b'      ? packed_add_bytes
         : kind == TYPE_JSON ? packed_add_json
                             : packed_add_text)(row, buffer_bytes(&odbc->text));
    }
}

const struct odbc_server *odbc_find_server(const char *name)
{
    static const struct odbc_server servers[] = {
        {"PostgreSQL", "UseDeclareFetch=1;Fetch=" PAGE_ROWS ";LFConversion=0", &postgres_driver,
         begin_postgres, add_postgres_cell, NULL},
        {"MariaDB", "CHARSET=utf8mb4", &mysql_driver, begin_mysql, odbc_add_cell, turn_mysql_page},
        {"MySQL", "CHARSET=utf8mb4", &mysql_driver, begin_mysql, odbc_add_cell, turn_mysql_page},
        {"SQLite", "StepAPI=1;NoCreat=1", NULL, begin_sqlite, add_sqlite_cell, NULL},
        {NULL, NULL, NULL, begin_plainly, odbc_add_cell, NULL},
    };
    const struct odbc_server *server = servers;
    while (server->name && strcmp(server->name, name) != 0)
        server++;
    return server;
}

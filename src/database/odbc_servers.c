/* What it takes to read exact values, in bounded memory, through the drivers that Debian has. */
#include "database/odbc.h"

#include <stdlib.h>

#include "base/memory.h"
#include "database/postgres.h"
#include "database/postgres_values.h"

#define FETCH_PAGE "FETCH 1000 FROM pages"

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
 * the server makes every value text in bytes, which no locale touches, and which is read as COPY's is. The
 * driver holds a whole result unless it uses a cursor, and crashes if the connection is lost under one of its
 * own, so the scan declares one. */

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
    bool ok =
        db_query(&odbc->db, odbc->db.is_reading ? "CLOSE ALL" : postgres_scan_settings(scan), NULL, err) &&
        execute_buffer(odbc, &sql, err) && odbc_describe(odbc, NULL, &named, err) &&
        lay_out_postgres(odbc, select, &named, out, &typed, err);
    if (!ok && strstr(err->message, "row-level security"))
        postgres_hint_hidden_rows(err);
    buffer_add_string(&sql, "DECLARE pages NO SCROLL CURSOR FOR ");
    for (size_t i = 0; ok && i < odbc->width; i++) {
        buffer_format(&sql, "%s CASE num_nulls(c%zu) WHEN 0 THEN convert_to(concat(c%zu), 'UTF8') END",
                      i ? "," : "SELECT", i, i);
        odbc->columns[i] =
            (struct odbc_column){out->copy_types[i].kind, out->copy_types[i].delimiter, SQL_C_BINARY};
    }
    buffer_format(&sql, " FROM (%s) AS typed", buffer_string(&typed));
    odbc->parser = odbc->parser ? odbc->parser : json_parser_new();
    odbc->rows_before_page = 0;
    ok = ok && execute_buffer(odbc, &sql, err) && odbc_execute(odbc, FETCH_PAGE, err);
    buffer_free(&sql);
    buffer_free(&typed);
    columns_free(&named);
    return ok;
}

static bool turn_postgres_page(struct odbc *odbc, bool *has_more, struct error *err)
{
    *has_more = odbc->db.packed.last_number > odbc->rows_before_page;
    odbc->rows_before_page = odbc->db.packed.last_number;
    return *has_more ? odbc_execute(odbc, FETCH_PAGE, err) : postgres_check_rewrites(&odbc->db, err);
}

static void add_postgres_cell(struct odbc *odbc, size_t column, struct buffer *text,
                              struct packed_writer *row)
{
    struct postgres_type type = {.kind = odbc->columns[column].kind,
                                 .delimiter = odbc->columns[column].delimiter};
    struct value value;
    arena_reset(&odbc->arena);
    postgres_read_value(type, buffer_bytes(text), odbc->parser, &odbc->arena, &value);
    packed_add_value(row, &value);
}

/* SQLite's driver rounds a REAL to 15 digits, and guesses a column's type from its first value. So every
 * value comes as text, after the first letter of its storage class. It also cuts a column's name at a dot,
 * so names and declared types are taken from a temporary view. */

static bool describe_sqlite(struct odbc *odbc, const char *select, struct columns *out, struct error *err)
{
    struct buffer view = {0};
    struct db_result found = {0};
    buffer_format(&view, "CREATE TEMP VIEW snapcdc_query AS SELECT * FROM (%s\n)", select);
    bool ok = execute_buffer(odbc, &view, err) &&
              db_query(&odbc->db, "SELECT name, type FROM pragma_table_xinfo('snapcdc_query')", &found, err);
    odbc->width = db_result_rows(&found);
    odbc->columns = memory_resize(odbc->columns, odbc->width + 1, sizeof *odbc->columns);
    for (size_t i = 0; i < odbc->width; i++) {
        struct type type = sqlite_declared_type(db_result_text(&found, i, 1));
        odbc->columns[i] = (struct odbc_column){.kind = type.kind, .c_type = SQL_C_CHAR};
        columns_add(out, &(struct column){bytes_of(db_result_text(&found, i, 0)), type, .declared = true});
    }
    db_result_free(&found);
    return ok;
}

static bool begin_sqlite(struct odbc *odbc, const struct db_scan *scan, const char *select,
                         struct db_layout *out, struct error *err)
{
    struct buffer sql = {0}, aliases = {0};
    (void)scan;
    /* In a transaction that it has begun itself, the driver holds the whole result. */
    odbc->call.SQLSetConnectAttr(odbc->connection, SQL_ATTR_AUTOCOMMIT, (SQLPOINTER)SQL_AUTOCOMMIT_ON, 0);
    bool ok = (odbc->db.is_reading ? db_query(&odbc->db, "PRAGMA query_only = OFF", NULL, err) &&
                                         db_query(&odbc->db, "DROP VIEW temp.snapcdc_query", NULL, err)
                                   : db_query(&odbc->db, "BEGIN", NULL, err)) &&
              describe_sqlite(odbc, select, &out->columns, err) &&
              db_query(&odbc->db, "PRAGMA query_only = ON", NULL, err);
    for (size_t i = 0; i < odbc->width; i++) {
        buffer_format(&aliases, i ? ", c%zu" : "c%zu", i);
        buffer_format(
            &sql,
            "%s substr(typeof(c%zu), 1, 1) || CASE typeof(c%zu) WHEN 'real' THEN printf('%%!.20e', c%zu)"
            " WHEN 'integer' THEN c%zu WHEN 'null' THEN NULL ELSE hex(c%zu) END",
            i ? "," : "SELECT", i, i, i, i, i);
    }
    buffer_format(&sql, " FROM (WITH typed (%s) AS (SELECT * FROM snapcdc_query) SELECT * FROM typed)",
                  buffer_string(&aliases));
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
        {"PostgreSQL", "UseDeclareFetch=0;LFConversion=0;Protocol=7.4-0", &postgres_driver, begin_postgres,
         add_postgres_cell, turn_postgres_page},
        {"MariaDB", "CHARSET=utf8mb4", &mysql_driver, odbc_begin_mariadb, odbc_add_mysql_cell,
         odbc_turn_mysql_page},
        {"MySQL", "CHARSET=utf8mb4;NO_CACHE=1", &mysql_driver, odbc_begin_mysql, odbc_add_mysql_cell,
         odbc_turn_mysql_page},
        {"SQLite", "StepAPI=1;NoCreat=1", &sqlite_driver, begin_sqlite, add_sqlite_cell, NULL},
        {NULL, NULL, NULL, begin_plainly, odbc_add_cell, NULL},
    };
    const struct odbc_server *server = servers;
    while (server->name && strcmp(server->name, name) != 0)
        server++;
    return server;
}

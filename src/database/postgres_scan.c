/* A scan is one COPY, whose lines are passed on as they come.
 *
 * TRUNCATE and the ALTERs that rewrite a table hide its rows from every snapshot taken before they
 * commit, with no error, and a statement takes its snapshot before it waits for its locks. So a first
 * statement takes the locks. LOCK TABLE would do for a table, but not for a query, a materialized view or
 * a foreign table. Under READ COMMITTED the COPY then takes a snapshot of its own, which is all that
 * one statement needs. A table that only a function reads is locked too late for that, so the end of a scan
 * checks that none was rewritten. */
#include "database/postgres.h"

#include <stdlib.h>

#include "base/memory.h"
#include "database/postgres_values.h"

enum { NUMERIC_OID = 1700, KEPT_OF_LONG_ROW_BYTES = 64 * 1024 };

/* The columns of describe_types(). */
enum { BASE_OID, BASE_MODIFIER, DELIMITER, DIMENSIONS };

const char *postgres_scan_settings(const struct db_scan *scan)
{
#define SETTINGS "SET TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY; " POSTGRES_TEXT_SETTINGS
    /* "off" makes it an error that a policy applies. */
    return scan->allow_hidden_rows ? SETTINGS "; SET LOCAL row_security = on"
                                   : SETTINGS "; SET LOCAL row_security = off";
#undef SETTINGS
}

bool postgres_begin_reading(struct db *db, const struct db_scan *scan, enum postgres_isolation isolation,
                            struct error *err)
{
    struct buffer sql = {0};
    buffer_format(&sql, "BEGIN; %s%s", postgres_scan_settings(scan),
                  isolation == POSTGRES_ONE_SNAPSHOT ? "; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
                                                     : "");
    db->is_reading = true;
    return db_query_buffer(db, &sql, NULL, err);
}

void postgres_add_locking_query(struct buffer *sql, const char *select)
{
    buffer_format(sql, "SELECT * FROM (%s\n) AS query LIMIT 0", select);
}

/* Unlike PQexec(), this takes one statement only. */
static bool execute(struct postgres *pg, struct buffer *sql, ExecStatusType wanted, PGresult **out,
                    struct error *err)
{
    *out = PQexecParams(pg->connection, buffer_string(sql), 0, NULL, NULL, NULL, NULL, 0);
    buffer_free(sql);
    return postgres_check(pg, *out, wanted, err);
}

/* Notes what TRUNCATE, a rewrite or a swap of names would change. */
static bool note_storage(struct db *db, struct error *err)
{
    return db_query(db,
                    "SELECT pg_catalog.set_config('snapcdc.storage', pg_catalog.array_agg(pg_catalog.concat("
                    "relfilenode, ' ', relname))::text, true) IS NULL"
                    " FROM pg_catalog.pg_class WHERE relkind IN ('r', 'm')",
                    NULL, err);
}

/* pg_relation_filenode() tells the present, whatever the snapshot. */
bool postgres_check_rewrites(struct db *db, struct error *err)
{
    struct db_result rewritten = {0};
    bool ok =
        db_query(db,
                 "SELECT relname FROM pg_catalog.pg_locks JOIN pg_catalog.pg_class c ON c.oid = relation"
                 " WHERE pid = pg_catalog.pg_backend_pid() AND relkind IN ('r', 'm') AND relfilenode <> 0"
                 " AND pg_catalog.concat(pg_catalog.pg_relation_filenode(relation), ' ', relname) NOT IN"
                 " (SELECT pg_catalog.unnest(pg_catalog.current_setting('snapcdc.storage')::text[]))",
                 &rewritten, err);
    if (ok && rewritten.cells.count) {
        char *message =
            memory_format("%s was truncated or rewritten during the read, which may lack its rows",
                          rewritten.cells.items[0]);
        db_fail(db, ERROR_RETRY, DB_SQLSTATE_REWRITTEN, message, err);
        ok = error_hint(err, "nothing was published; read it again");
        free(message);
    }
    db_result_free(&rewritten);
    return ok;
}

void postgres_hint_hidden_rows(struct error *err)
{
    error_put_hint(err, "a hidden row would look deleted; read as a role with BYPASSRLS, or pass "
                        "--row-security on to follow the rows that this role sees");
}

/* For each column, follows domains and one level of array down to a base type. */
static bool describe_types(struct db *db, const struct postgres_field *fields, size_t count,
                           struct db_result *out, struct error *err)
{
    struct buffer sql = {0};
    buffer_add_string(&sql,
                      "WITH RECURSIVE step (place, type, modifier, delimiter, dimensions, depth) AS ("
                      "SELECT place, type::oid, modifier, '', coalesce(attndims, 0)::int, 0 FROM (VALUES ");
    for (size_t i = 0; i < count; i++)
        buffer_format(&sql, "%s(%zu, %u, %d, %u::oid, %d)", i ? ", " : "", i, fields[i].type,
                      fields[i].modifier, fields[i].table, fields[i].number);
    buffer_add_string(&sql,
                      ") AS given (place, type, modifier, relation, number)"
                      " LEFT JOIN pg_catalog.pg_attribute ON attrelid = relation AND attnum = number"
                      " UNION ALL SELECT place, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,"
                      " CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END,"
                      " CASE typtype WHEN 'd' THEN delimiter ELSE typdelim::text END, dimensions, depth + 1"
                      " FROM step JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype = 'd'"
                      " OR (typoutput = 'pg_catalog.array_out'::regproc AND delimiter = ''))"
                      " SELECT DISTINCT ON (place) type, modifier, delimiter, dimensions FROM step"
                      " ORDER BY place, depth DESC");
    return db_query_buffer(db, &sql, out, err);
}

/* Adds a column to the layout, and to the list of those to select. The text of money depends on the
 * locale, and so does its number of decimal places, so the server makes it a number. */
static void add_column(const char *name, char *const *described, struct db_layout *layout,
                       struct buffer *selected)
{
    uint32_t oid = (uint32_t)strtoul(described[BASE_OID], NULL, 10);
    bool is_money = oid == POSTGRES_MONEY_OID;
    struct type type =
        postgres_base_type(is_money ? NUMERIC_OID : oid, (int32_t)strtol(described[BASE_MODIFIER], NULL, 10));
    struct postgres_type *own = &layout->copy_types[layout->columns.count];
    struct buffer schema = {0};
    *own = (struct postgres_type){type.kind, *described[DELIMITER], oid};
    if (own->delimiter) {
        postgres_add_array_schema(&schema, type, (int)strtol(described[DIMENSIONS], NULL, 10));
        type = (struct type){.kind = TYPE_JSON, .avro = buffer_string(&schema)};
    }
    if (is_money)
        buffer_add_string(selected, own->delimiter ? "::numeric[]" : "::numeric");
    columns_add(&layout->columns, &(struct column){bytes_of(name), type, .declared = true});
    buffer_free(&schema);
}

bool postgres_lay_out(struct db *db, const char *select, const struct postgres_field *fields, size_t count,
                      struct db_layout *out, struct buffer *sql, struct error *err)
{
    struct db_result types = {0};
    struct buffer aliases = {0};
    bool ok = (count || db_refuse_statement(err)) && describe_types(db, fields, count, &types, err) &&
              note_storage(db, err);
    out->copy_types = memory_new(count, sizeof *out->copy_types);
    for (size_t i = 0; ok && i < count; i++) {
        buffer_format(&aliases, i ? ", c%zu" : "c%zu", i);
        buffer_format(sql, i ? ", c%zu" : "SELECT c%zu", i);
        add_column(fields[i].name, types.cells.items + i * types.width, out, sql);
    }
    buffer_format(sql, " FROM (%s\n) AS query (%s)", select, buffer_string(&aliases));
    buffer_free(&aliases);
    db_result_free(&types);
    return ok;
}

bool postgres_start_copy(struct postgres *pg, struct buffer *sql, struct error *err)
{
    PGresult *result = NULL;
    bool ok = execute(pg, sql, PGRES_COPY_OUT, &result, err);
    PQclear(result);
    return ok;
}

bool postgres_end_copy(struct postgres *pg, int status, struct error *err)
{
    PGresult *result = status == -1 ? PQgetResult(pg->connection) : NULL;
    bool ok = postgres_check(pg, result, PGRES_COMMAND_OK, err);
    PQclear(result);
    return ok;
}

static bool copy_rows(struct postgres *pg, const char *select, const PGresult *head, struct db_layout *out,
                      struct error *err)
{
    size_t count = (size_t)PQnfields(head);
    struct postgres_field *fields = memory_new(count, sizeof *fields);
    struct buffer sql = {0};
    for (int i = 0; i < PQnfields(head); i++)
        fields[i] = (struct postgres_field){PQfname(head, i), PQftype(head, i), PQfmod(head, i),
                                            PQftable(head, i), PQftablecol(head, i)};
    out->format = DB_ROWS_COPY;
    buffer_add_string(&sql, "COPY (");
    bool ok = postgres_lay_out(&pg->db, select, fields, count, out, &sql, err);
    buffer_add_string(&sql, ") TO STDOUT");
    ok = ok && postgres_start_copy(pg, &sql, err);
    buffer_free(&sql);
    free(fields);
    return ok;
}

bool postgres_scan_begin(struct db *db, const struct db_scan *scan, const char *select, struct db_layout *out,
                         struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    struct buffer locking = {0};
    PGresult *head = NULL;
    postgres_add_locking_query(&locking, select);
    bool ok = (db->is_reading || postgres_begin_reading(db, scan, POSTGRES_SNAPSHOT_PER_STATEMENT, err)) &&
              execute(pg, &locking, PGRES_TUPLES_OK, &head, err) && copy_rows(pg, select, head, out, err);
    /* Its SQLSTATE is that of any refused right, and its words may be translated; the function's are not. */
    const char *function = PQresultErrorField(head, PG_DIAG_SOURCE_FUNCTION);
    if (function && strcmp(function, "check_enable_rls") == 0)
        postgres_hint_hidden_rows(err);
    PQclear(head);
    buffer_free(&locking);
    return ok;
}

/* Keeps the first cells, which may hold the key. */
static void add_long_row(struct buffer *rows, const char *line)
{
    const char *tab = memrchr(line, '\t', KEPT_OF_LONG_ROW_BYTES);
    buffer_add(rows, line, tab ? (size_t)(tab + 1 - line) : 0);
    buffer_add_string(rows, POSTGRES_CUT_CELL "\n");
}

enum db_fetched postgres_scan_row(struct db *db, struct buffer *rows, struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    char *line = NULL;
    int size = PQgetCopyData(pg->connection, &line, 0);
    if (size > 0) {
        if (size > LIMIT_ROW_BYTES)
            add_long_row(rows, line);
        else
            buffer_add(rows, line, (size_t)size);
        PQfreemem(line);
        return DB_FETCHED_ROW;
    }
    return postgres_end_copy(pg, size, err) && postgres_check_rewrites(db, err) ? DB_FETCHED_END
                                                                                : DB_FETCH_FAILED;
}

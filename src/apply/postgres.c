#include <libpq-fe.h>
#include <stdlib.h>

#include "apply/copy.h"
#include "base/memory.h"

enum { COPY_CHUNK_BYTES = 128 * 1024 };

struct postgres {
    struct database base;
    char *url;
    PGconn *connection;
    bool was_connected;
    struct copy_writer copy;
    const struct table_column *columns;
    size_t column_count;
};

static const struct dialect dialect = {
    .types =
        (const char *const[]){
            [TYPE_UNKNOWN] = "text",
            [TYPE_TEXT] = "text",
            [TYPE_BOOLEAN] = "boolean",
            [TYPE_INT32] = "integer",
            [TYPE_INT64] = "bigint",
            [TYPE_FLOAT] = "real",
            [TYPE_DOUBLE] = "double precision",
            [TYPE_DECIMAL] = "numeric",
            [TYPE_NUMBER] = "numeric",
            [TYPE_DATE] = "date",
            [TYPE_TIME] = "time without time zone",
            [TYPE_TIMESTAMP] = "timestamp with time zone",
            [TYPE_LOCAL_TIMESTAMP] = "timestamp without time zone",
            [TYPE_UUID] = "uuid",
            [TYPE_BYTES] = "bytea",
            [TYPE_JSON] = "jsonb",
        },
    .reserved_columns = (const char *const[]){"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", NULL},
    .name_limit_bytes = 63,
    .has_schemas = true,
    .strict_types = true,
    .temporary_schema = "pg_temp",
    /* A refusal must show at the statement that causes it, and a wait for a lock must let a stop through.
     * The stage has no statistics, so with the usual costs the planner scans a table to merge one row. */
    .begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; "
             "SET LOCAL lock_timeout = '5s'; SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1",
    .lock_schema = "SELECT pg_advisory_xact_lock(hashtext('snapcdc'))",
    .empty_table = "TRUNCATE",
    .insert_as_is = "OVERRIDING SYSTEM VALUE",
    .same = "IS NOT DISTINCT FROM",
    .comparable = "::text COLLATE \"C\"",
    .locate = "SELECT n.nspname, c.relname FROM pg_namespace n LEFT JOIN pg_class c"
              " ON c.relnamespace = n.oid AND c.relkind IN ('r', 'p', 'v', 'f')"
              " AND c.relname::text IN ($2::text, lower($2::text))"
              " WHERE CASE $1::text WHEN '' THEN n.nspname = ANY (current_schemas(false))"
              " ELSE n.nspname::text IN ($1::text, lower($1::text)) END"
              " ORDER BY c.relname::text = $2::text DESC NULLS LAST, n.nspname::text = $1::text DESC,"
              " array_position(current_schemas(false), n.nspname) LIMIT 1",
    .columns = "SELECT a.attname, format_type(a.atttypid, a.atttypmod),"
               " CASE WHEN t.typcategory = 'A' THEN 'a' WHEN t.typcategory = 'N' THEN 'n'"
               " WHEN t.typcategory = 'D' THEN 'd'"
               " WHEN t.typoutput::text = 'byteaout' THEN 'b'"
               " WHEN t.typoutput::text IN ('json_out', 'jsonb_out') THEN 'j' ELSE 'p' END,"
               " CASE WHEN a.attgenerated <> '' THEN 'g' WHEN a.attidentity = 'a' THEN 'i' ELSE 'f' END"
               " FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid"
               " WHERE a.attrelid = to_regclass(format('%I.%I', $1::text, $2::text))"
               " AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum",
    .unique = "SELECT i.indexrelid, a.attname FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid"
              " JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (i.indkey)"
              " WHERE c.oid = to_regclass(format('%I.%I', $1::text, $2::text)) AND i.indisunique"
              " AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL"
              " AND NOT (c.relhasrules OR c.relhastriggers OR c.relrowsecurity) ORDER BY 1",
    .lacks_identity =
        "SELECT 1 FROM pg_class c WHERE c.oid = to_regclass(format('%I.%I', $1::text, $2::text))"
        " AND c.relreplident = 'd'"
        " AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)"
        " AND EXISTS (SELECT FROM pg_publication_tables"
        " WHERE schemaname = $1::text AND tablename = $2::text)",
};

#define SQLSTATE_CANCELED "57014"

static enum error_kind classify(const PGresult *result, const char *sqlstate)
{
    /* A policy's refusal of one row has the code of a missing privilege, and its message is translated. */
    const char *function = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);
    if (function && strcmp(function, "ExecWithCheckOptions") == 0)
        return ERROR_INPUT;
    if (strcmp(sqlstate, SQLSTATE_CANCELED) == 0)
        return ERROR_RETRY;

    /* Whatever else a constraint, a type or a trigger raises is about the row. */
    static const struct {
        const char *prefix;
        enum error_kind kind;
    } classes[] = {
        {"08", ERROR_RETRY},     {"25006", ERROR_RETRY}, {"40", ERROR_RETRY},  {"53300", ERROR_RETRY},
        {"55P03", ERROR_RETRY},  {"57P", ERROR_RETRY},   {"0A", ERROR_SYSTEM}, {"25", ERROR_SYSTEM},
        {"28", ERROR_SYSTEM},    {"3", ERROR_SYSTEM},    {"42", ERROR_SYSTEM}, {"53", ERROR_SYSTEM},
        {"54011", ERROR_SYSTEM}, {"55", ERROR_SYSTEM},   {"57", ERROR_SYSTEM}, {"58", ERROR_SYSTEM},
        {"XX", ERROR_SYSTEM},
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (strncmp(sqlstate, classes[i].prefix, strlen(classes[i].prefix)) == 0)
            return classes[i].kind;
    return ERROR_INPUT;
}

static bool connection_error(const struct postgres *pg, enum error_kind kind, struct error *err)
{
    const char *message = PQerrorMessage(pg->connection);
    return error_set(err, kind, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

/* Releases the result. */
static bool check(struct postgres *pg, PGresult *result, struct error *err)
{
    ExecStatusType status = PQresultStatus(result);
    bool ok = status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_COPY_IN;
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    pg->base.timed_out = sqlstate && strcmp(sqlstate, SQLSTATE_CANCELED) == 0;
    if (!ok && (!sqlstate || PQstatus(pg->connection) == CONNECTION_BAD))
        connection_error(pg, ERROR_RETRY, err);
    else if (!ok)
        error_put(err, classify(result, sqlstate), "PostgreSQL: %s (SQLSTATE %s)",
                  PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY), sqlstate);
    PQclear(result);
    return ok;
}

static void postgres_disconnect(struct database *db)
{
    struct postgres *pg = (struct postgres *)db;
    PQfinish(pg->connection);
    pg->connection = NULL;
}

/* Notices come from the user's triggers too, and may quote rows. */
static void drop_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static bool postgres_connect(struct database *db, struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    if (pg->connection)
        return true;

    /* The URL overrides what stands before it. */
    const char *const names[] = {"connect_timeout",
                                 "keepalives_idle",
                                 "keepalives_interval",
                                 "fallback_application_name",
                                 "dbname",
                                 "client_encoding",
                                 NULL};
    const char *const values[] = {"5", "30", "10", "snapcdc", pg->url, "UTF8", NULL};

    /* libpq gives no code for a failed connection. A server that was up beforehand has refused this login,
     * which is a mistake in the settings unless they have worked before. */
    bool was_up = false;
    for (int attempt = 0; attempt < 2; attempt++) {
        pg->connection = PQconnectdbParams(names, values, 1);
        if (PQstatus(pg->connection) == CONNECTION_OK) {
            PQsetNoticeProcessor(pg->connection, drop_notice, NULL);
            pg->was_connected = true;
            return true;
        }
        connection_error(pg, ERROR_RETRY, err);
        postgres_disconnect(db);
        PGPing ping = pg->was_connected ? PQPING_NO_RESPONSE : PQpingParams(names, values, 1);
        was_up = ping == PQPING_OK || ping == PQPING_NO_ATTEMPT;
        if (!was_up)
            return false;
    }
    err->kind = ERROR_SYSTEM;
    return error_hint(err, "check the user, password and database in --to");
}

static bool postgres_run(struct database *db, const char *sql, struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    return check(pg, PQexec(pg->connection, sql), err);
}

static bool postgres_query(struct database *db, const char *sql, const char *const *values,
                           struct answer *out, struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    int count = 0;
    while (values[count])
        count++;
    PGresult *result = PQexecParams(pg->connection, sql, count, NULL, values, NULL, NULL, 0);
    out->width = (size_t)PQnfields(result);
    for (int row = 0; row < PQntuples(result); row++)
        for (int column = 0; column < PQnfields(result); column++)
            strings_add(&out->cells, bytes_of(PQgetvalue(result, row, column)));
    return check(pg, result, err);
}

static bool postgres_load_begin(struct database *db, struct table_name table,
                                const struct table_column *columns, size_t count, struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    struct buffer sql = {0};
    pg->columns = columns;
    pg->column_count = count;
    sql_add(&sql, "COPY %T (", &table);
    sql_add_columns(&sql, columns, count);
    sql_add(&sql, ") FROM STDIN");
    return sql_run(db, &sql, err);
}

/* A failure to send shows in the result of the COPY. */
static void send_rows(struct postgres *pg)
{
    PQputCopyData(pg->connection, pg->copy.out.data, (int)pg->copy.out.size);
    pg->copy.out.size = 0;
}

static void postgres_load_row(struct database *db, const struct value *values)
{
    struct postgres *pg = (struct postgres *)db;
    copy_add_row(&pg->copy, pg->columns, values, pg->column_count);
    if (pg->copy.out.size >= COPY_CHUNK_BYTES)
        send_rows(pg);
}

static bool postgres_load_end(struct database *db, struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    send_rows(pg);
    if (PQputCopyEnd(pg->connection, NULL) != 1)
        return connection_error(pg, ERROR_RETRY, err);
    PGresult *result = PQgetResult(pg->connection);
    const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
    const char *line = context ? strstr(context, ", line ") : NULL;
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    db->refused_row = line ? strtoul(line + strlen(", line "), NULL, 10) : 0;
    db->refused_duplicate = sqlstate && strcmp(sqlstate, "23505") == 0;
    return check(pg, result, err);
}

static void postgres_close(struct database *db)
{
    struct postgres *pg = (struct postgres *)db;
    postgres_disconnect(db);
    copy_free(&pg->copy);
    free(pg->url);
    free(pg);
}

/* With a bare @ or / in a password, libpq would take part of it for the host or port, and quote it. */
static bool has_stray_at(const char *url)
{
    const char *rest = strstr(url, "//") + 2;
    rest += strcspn(rest, "@/");
    if (*rest)
        rest++;
    return rest[strcspn(rest, "@?")] == '@';
}

bool postgres_open(const char *url, struct database **out, struct error *err)
{
    PQconninfoOption *parsed = PQconninfoParse(url, NULL);
    bool valid = parsed && !has_stray_at(url);
    PQconninfoFree(parsed);
    if (!valid) {
        error_put(err, ERROR_USAGE, "--to is not a valid PostgreSQL URL");
        return error_hint(err, "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE; in a name "
                               "or password write @ as %%40, / as %%2F and %% as %%25, or set PGPASSWORD");
    }
    struct postgres *pg = memory_new(1, sizeof *pg);
    pg->base = (struct database){.dialect = &dialect,
                                 .connect = postgres_connect,
                                 .disconnect = postgres_disconnect,
                                 .close = postgres_close,
                                 .run = postgres_run,
                                 .query = postgres_query,
                                 .load_begin = postgres_load_begin,
                                 .load_row = postgres_load_row,
                                 .load_end = postgres_load_end};
    pg->url = memory_string(url);
    *out = &pg->base;
    return true;
}

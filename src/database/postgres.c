#include "database/postgres.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

static bool parse_url(struct db *db, const char *url, struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    pg->url = memory_format("postgresql%s", strchr(url, ':')); /* libpq knows the scheme in lower case only */
    PQconninfoOption *options = db_url_has_stray_at(url) ? NULL : PQconninfoParse(pg->url, NULL);
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (option->val && *option->dispchar == '*')
            strings_add(&db->secrets, bytes_of(option->val));
    if (options) {
        PQconninfoFree(options);
        return true;
    }
    error_put(err, ERROR_USAGE, "the PostgreSQL URL is not valid");
    return error_hint(err, "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE; in a name or "
                           "password write @ as %%40, / as %%2F and %% as %%25, or set PGPASSWORD");
}

bool postgres_check(struct postgres *pg, const PGresult *result, ExecStatusType wanted, struct error *err)
{
    if (result && PQresultStatus(result) == wanted)
        return true;
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *routine = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);
    snprintf(pg->routine, sizeof pg->routine, "%s", routine ? routine : "");
    bool is_lost =
        PQstatus(pg->connection) == CONNECTION_BAD || !sqlstate || strncmp(sqlstate, "57P", 3) == 0;
    return db_fail(&pg->db, is_lost ? ERROR_RETRY : ERROR_SYSTEM, sqlstate,
                   message ? message : PQerrorMessage(pg->connection), err);
}

/* Notices come from the user's functions too, and may quote rows. */
static void drop_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static bool connect_to_server(struct db *db, struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    char timeout[16];
    snprintf(timeout, sizeof timeout, "%d", DB_CONNECT_TIMEOUT_S);
    /* The URL overrides what stands before it. */
    const char *const names[] = {"connect_timeout",
                                 "keepalives_idle",
                                 "keepalives_interval",
                                 "fallback_application_name",
                                 "dbname",
                                 "client_encoding",
                                 NULL};
    const char *const values[] = {timeout, "30", "10", "snapcdc", pg->url, "UTF8", NULL};
    pg->connection = PQconnectdbParams(names, values, 1);
    if (PQstatus(pg->connection) != CONNECTION_OK)
        return db_fail(db, ERROR_RETRY, NULL, PQerrorMessage(pg->connection), err);
    PQsetNoticeProcessor(pg->connection, drop_notice, NULL);
    pg->socket = fcntl(PQsocket(pg->connection), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    pg->cancel = PQgetCancel(pg->connection);
    return true;
}

/* A server that is sorting, or waiting for a lock, would not notice the closed socket. */
static void interrupt(struct db *db)
{
    struct postgres *pg = (struct postgres *)db;
    char unused[256];
    shutdown(pg->socket, SHUT_RDWR);
    PQcancel(pg->cancel, unused, sizeof unused);
}

static void close_connection(struct db *db)
{
    struct postgres *pg = (struct postgres *)db;
    /* So that the server logs no broken transaction. */
    if (db->is_reading && PQtransactionStatus(pg->connection) == PQTRANS_INTRANS)
        PQclear(PQexec(pg->connection, "ROLLBACK"));
    PQfreeCancel(pg->cancel);
    PQfinish(pg->connection);
    if (pg->socket > 0)
        close(pg->socket);
    free(pg->url);
}

static bool query(struct db *db, const char *sql, struct db_result *out, struct error *err)
{
    struct postgres *pg = (struct postgres *)db;
    PGresult *result = PQexec(pg->connection, sql);
    out->width = (size_t)PQnfields(result);
    for (int row = 0; row < PQntuples(result); row++)
        for (int column = 0; column < PQnfields(result); column++)
            strings_add(&out->cells, bytes_of(PQgetvalue(result, row, column)));
    bool ok = PQresultStatus(result) == PGRES_TUPLES_OK || postgres_check(pg, result, PGRES_COMMAND_OK, err);
    PQclear(result);
    return ok;
}

static bool list_tables(struct db *db, struct db_tables *out, struct error *err)
{
    return db_query_tables(
        db,
        "SELECT nspname, relname, (relkind IN ('v', 'm'))::int, relispartition::int,"
        " (nspname ~ '^(pg_|information_schema$)')::int, pg_catalog.pg_table_is_visible(c.oid)::int"
        " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace"
        " WHERE relkind IN ('r', 'p', 'f', 'v', 'm') AND relpersistence <> 't'",
        out, err);
}

static void add_literal(struct buffer *sql, const char *text)
{
    buffer_add_string(sql, "pg_catalog.convert_from(pg_catalog.decode('");
    text_add_hex(sql, bytes_of(text));
    buffer_add_string(sql, "', 'hex'), 'UTF8')::name");
}

static bool primary_key(struct db *db, const struct db_table *table, struct strings *out, struct error *err)
{
    struct buffer sql = {0};
    buffer_add_string(&sql, "SELECT attname FROM pg_catalog.pg_class c"
                            " JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace"
                            " JOIN pg_catalog.pg_constraint ON conrelid = c.oid AND contype = 'p'"
                            " JOIN pg_catalog.pg_attribute ON attrelid = c.oid AND attnum = ANY (conkey)"
                            " WHERE nspname = ");
    add_literal(&sql, table->schema);
    buffer_add_string(&sql, " AND relname = ");
    add_literal(&sql, table->name);
    buffer_add_string(&sql, " ORDER BY pg_catalog.array_position(conkey, attnum)");
    return db_query_column(db, &sql, out, err);
}

const struct db_driver postgres_driver = {
    .name = "PostgreSQL",
    .size = sizeof(struct postgres),
    .parse_url = parse_url,
    .connect = connect_to_server,
    .interrupt = interrupt,
    .close = close_connection,
    .query = query,
    .list_tables = list_tables,
    .primary_key = primary_key,
    .scan_begin = postgres_scan_begin,
    .scan_row = postgres_scan_row,
    .pushdown = &postgres_pushdown,
};

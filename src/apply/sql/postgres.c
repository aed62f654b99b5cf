/* PostgreSQL as a target. Rows are loaded by COPY. */
#include "database/postgres.h"

#include <stdlib.h>

#include "apply/sql/postgres_copy.h"
#include "base/memory.h"

#define SQLSTATE_CANCELED "57014"
#define SQLSTATE_DUPLICATE "23505"

enum { COPY_CHUNK_BYTES = 128 * 1024 };

struct postgres_connection {
    struct connection base;
    struct copy_writer copy;
};

static struct postgres *driver_of(const struct connection *connection)
{
    return (struct postgres *)connection->db;
}

static void add_type(const struct connection *connection, struct column_type type, size_t key_count,
                     struct buffer *out)
{
    static const char *const names[] = {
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
    };
    (void)connection, (void)key_count;
    if (type.kind == TYPE_DECIMAL)
        buffer_format(out, "numeric(%d,%d)", type.whole_digits + type.fraction_digits, type.fraction_digits);
    else if (type.kind == TYPE_INT32 && type.limit)
        buffer_add_string(out, "smallint");
    else if (type.kind == TYPE_TEXT && type.limit)
        buffer_format(out, "character varying(%d)", type.limit);
    else
        buffer_format(out, type.item ? "%s[]" : "%s", names[type.item ? type.item : type.kind]);
}

static void add_retype(struct sql *sql, const struct table_column *column, const char *type)
{
    bool ends_array = column->form == FORM_ARRAY && strcmp(type, "jsonb") == 0;
    sql_add(sql, "ALTER %N TYPE %s USING ", column->name, type);
    sql_add(sql, ends_array ? "to_jsonb(%N)" : "%N::text::%s", column->name, type);
}

/* The text of a decimal with a size has trailing zeros. */
static bool add_respelled(struct sql *sql, const struct table_column *column, struct column_type old)
{
    sql_add(sql, "trim_scale(%N::numeric)::text", column->name);
    return old.kind == TYPE_DECIMAL && strcmp(column->type, "text") == 0;
}

static enum error_kind classify(const char *sqlstate, const char *routine)
{
    /* A policy's refusal of one row has the code of a missing privilege, and its message is translated. */
    if (strcmp(routine, "ExecWithCheckOptions") == 0)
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

static bool check(struct connection *connection, bool succeeded, struct error *err)
{
    if (succeeded || err->kind == ERROR_RETRY)
        return succeeded;
    const char *sqlstate = db_sqlstate(connection->db);
    connection->timed_out = strcmp(sqlstate, SQLSTATE_CANCELED) == 0;
    connection->refused_duplicate = strcmp(sqlstate, SQLSTATE_DUPLICATE) == 0;
    err->kind = classify(sqlstate, driver_of(connection)->routine);
    return false;
}

static bool is_up(const struct connection *connection)
{
    PGPing ping = PQpingParams((const char *const[]){"connect_timeout", "dbname", NULL},
                               (const char *const[]){"5", driver_of(connection)->url, NULL}, 1);
    return ping == PQPING_OK || ping == PQPING_NO_ATTEMPT;
}

/* libpq gives no code for a failed connection. If a server is up and then refuses the login, the settings are
 * at fault, unless they have worked before. */
static bool connect_to_server(struct connection *connection, struct error *err)
{
    if (db_connect(connection->db, err))
        return true;
    if (connection->was_connected || !is_up(connection))
        return false;
    connection_disconnect(connection);
    if (db_open(connection->url, connection->access, &connection->db, err) && db_connect(connection->db, err))
        return true;
    err->kind = ERROR_SYSTEM;
    return error_hint(err, "check the user, password and database in the URL");
}

/* Releases the result. */
static bool check_result(struct connection *connection, PGresult *result, ExecStatusType wanted,
                         struct error *err)
{
    bool ok = postgres_check(driver_of(connection), result, wanted, err);
    PQclear(result);
    return check(connection, ok, err);
}

static bool load_begin(struct connection *connection, struct table_name table, struct error *err)
{
    struct sql sql = {.connection = connection};
    ((struct postgres_connection *)connection)->copy.nul = connection->nul;
    sql_add(&sql, "COPY %T (", &table);
    sql_add_columns(&sql, connection->load_columns, connection->load_width);
    sql_add(&sql, ") FROM STDIN");
    PGresult *result = PQexec(driver_of(connection)->connection, buffer_string(&sql.text));
    buffer_free(&sql.text);
    return check_result(connection, result, PGRES_COPY_IN, err);
}

/* A failure to send shows in the result of the COPY. */
static void send_rows(struct connection *connection)
{
    struct buffer *rows = &((struct postgres_connection *)connection)->copy.out;
    PQputCopyData(driver_of(connection)->connection, rows->data, (int)rows->size);
    rows->size = 0;
}

static void load_row(struct connection *connection, const struct value *values)
{
    struct copy_writer *copy = &((struct postgres_connection *)connection)->copy;
    copy_add_row(copy, connection->load_columns, values, connection->load_width);
    if (copy->out.size >= COPY_CHUNK_BYTES)
        send_rows(connection);
}

static bool load_end(struct connection *connection, struct error *err)
{
    PGconn *server = driver_of(connection)->connection;
    send_rows(connection);
    PGresult *result = PQputCopyEnd(server, NULL) == 1 ? PQgetResult(server) : NULL;
    const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
    const char *line = context ? strstr(context, ", line ") : NULL;
    connection->refused_row = line ? strtoul(line + strlen(", line "), NULL, 10) : 0;
    return check_result(connection, result, PGRES_COMMAND_OK, err);
}

static void free_connection(struct connection *connection)
{
    copy_free(&((struct postgres_connection *)connection)->copy);
}

const struct dialect postgres_dialect = {
    .schemes = (const char *const[]){"postgresql://", "postgres://", NULL},
    .size = sizeof(struct postgres_connection),
    .reserved_columns = (const char *const[]){"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", NULL},
    .name_limit_bytes = 63,
    .has_schemas = true,
    .strict_types = true,
    .transactional_ddl = true,
    .key_text = "text",
    .long_text = "text",
    .add_type = add_type,
    .add_retype = add_retype,
    .add_respelled = add_respelled,
    .string_prefix = "E",
    .stage_schema = "pg_temp",
    .drop_stage = "DROP TABLE IF EXISTS",
    /* A refusal must show at the statement that causes it, and a wait for a lock must let a stop through.
     * The stage has no statistics, so with the usual costs the planner scans a table to update one row.
     * Whoever sent the events takes a commit as their delivery, so it must be on disk. */
    .begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; "
             "SET LOCAL lock_timeout = '5s'; SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1; "
             "SELECT set_config('synchronous_commit', 'local', true)"
             " WHERE current_setting('synchronous_commit') = 'off'",
    .lock_schema = "SELECT pg_advisory_xact_lock(hashtext('snapcdc'))",
    .empty_stage = "TRUNCATE",
    .insert_as_is = "OVERRIDING SYSTEM VALUE",
    .same = "IS NOT DISTINCT FROM",
    .exact = "%s.%N::text COLLATE \"C\"",
    .exact_json = "%s.%N::jsonb",
    .random_hex = "md5(random()::text || clock_timestamp()::text)",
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
    .connect = connect_to_server,
    .check = check,
    .load_begin = load_begin,
    .load_row = load_row,
    .load_end = load_end,
    .free = free_connection,
};

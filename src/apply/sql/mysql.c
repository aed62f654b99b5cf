/* MySQL and MariaDB as a target. What stands in a comment that starts with M! is read by MariaDB alone. */
#include "apply/sql/mysql.h"

#include <errmsg.h>
#include <mysqld_error.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "database/mysql.h"

enum {
    KEY_CHARACTERS = 760, /* of 4 bytes each, so that a key and a time fit InnoDB's 3,072 bytes */
    STAGE_INDEX_PARTS = 4,
    STAGE_INDEX_CHARACTERS = 190,
    LARGEST_PRECISION = 65,
    LARGEST_SCALE = 30,
    MYSQL_QUERY_TIMEOUT = 3024, /* MySQL's own numbers, which MariaDB's header lacks */
    MYSQL_CHECK_VIOLATED = 3819,
};

/* False if no decimal holds the numbers. Undeclared ones get a generous size, since a change copies the
 * whole table. */
static bool add_decimal_type(struct column_type type, struct buffer *out)
{
    static const struct {
        int whole, fraction;
    } sizes[] = {{LARGEST_PRECISION, 0}, {29, 9}, {LARGEST_PRECISION - LARGEST_SCALE, LARGEST_SCALE}};
    int precision = type.whole_digits + type.fraction_digits;
    if (type.kind == TYPE_DECIMAL && precision <= LARGEST_PRECISION &&
        type.fraction_digits <= LARGEST_SCALE) {
        buffer_format(out, "decimal(%d,%d)", precision, type.fraction_digits);
        return true;
    }
    if (!type.fraction_digits && type.whole_digits <= INT64_DIGITS) {
        buffer_add_string(out, "bigint");
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (type.whole_digits <= sizes[i].whole && type.fraction_digits <= sizes[i].fraction) {
            buffer_format(out, "decimal(%d,%d)", sizes[i].whole + sizes[i].fraction, sizes[i].fraction);
            return true;
        }
    }
    return false;
}

static void add_type(const struct connection *connection, struct column_type type, size_t key_count,
                     struct buffer *out)
{
    static const char *const names[TYPE_JSON + 1] = {
        [TYPE_BOOLEAN] = "tinyint(1)", [TYPE_INT32] = "int",
        [TYPE_INT64] = "bigint",       [TYPE_FLOAT] = "float",
        [TYPE_DOUBLE] = "double",      [TYPE_DATE] = "date",
        [TYPE_TIME] = "time(6)",       [TYPE_LOCAL_TIMESTAMP] = "datetime(6)",
    };
    const char *collation = ((const struct mysql_connection *)connection)->collation;
    if ((type.kind == TYPE_DECIMAL || type.kind == TYPE_NUMBER) && add_decimal_type(type, out))
        return;
    if (type.kind == TYPE_INT32 && type.limit)
        buffer_add_string(out, "smallint");
    else if (names[type.kind])
        buffer_add_string(out, names[type.kind]);
    else if (type.kind == TYPE_TIMESTAMP)
        buffer_add_string(out, type.is_distant ? "datetime(6)" : "timestamp(6)");
    else if (type.kind == TYPE_UUID)
        buffer_format(out, "varchar(36) COLLATE %s", collation);
    else if (key_count && type.kind == TYPE_BYTES)
        buffer_format(out, "varbinary(%zu)", 4 * (KEY_CHARACTERS / key_count));
    else if (key_count)
        buffer_format(out, "varchar(%zu) COLLATE %s", KEY_CHARACTERS / key_count, collation);
    else if (type.kind == TYPE_BYTES || type.kind == TYPE_JSON)
        buffer_add_string(out, type.kind == TYPE_JSON ? "json" : "longblob");
    else
        buffer_format(out, "longtext COLLATE %s", collation);
}

static void add_retype(struct sql *sql, const struct table_column *column, const char *type)
{
    sql_add(sql, "MODIFY %N %s", column->name, type);
}

static bool add_respelled(struct sql *sql, const struct table_column *column, struct column_type old)
{
    const char *name = column->name;
    bool is_time = old.kind >= TYPE_TIME && old.kind <= TYPE_LOCAL_TIMESTAMP;
    if (column->form != FORM_TEXT)
        return false;
    if (old.kind == TYPE_BOOLEAN)
        sql_add(sql, "CASE %N WHEN '1' THEN 'true' WHEN '0' THEN 'false' END", name);
    else if (old.kind == TYPE_BYTES)
        sql_add(sql, "REPLACE(TO_BASE64(%N), '\\n', '')", name);
    else if (is_time || ((old.kind == TYPE_DECIMAL || old.kind == TYPE_NUMBER) && old.fraction_digits))
        sql_add(sql, "CONCAT(REPLACE(TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM %N)), ' ', 'T'), %L)",
                name, old.kind == TYPE_TIMESTAMP ? "Z" : "");
    else
        return false;
    return true;
}

static size_t time_size(const struct table_column *column)
{
    struct mysql_type type = mysql_parse_type(column->type);
    if (type.family == FAMILY_DATE)
        return strlen("2026-03-01");
    return strlen("2026-03-01T12:00:00") + (type.size ? 1 + MIN_OF(type.size, (size_t)3) : 0);
}

/* If neither side has an index, a join compares every row with every other. */
static void add_stage_index(struct sql *sql, const struct table_column *columns, size_t count)
{
    size_t parts = 0;
    for (const struct table_column *column = columns; column < columns + count && parts < STAGE_INDEX_PARTS;
         column++) {
        struct mysql_type type = mysql_parse_type(column->type);
        if (column->form == FORM_JSON || column->form == FORM_JSON_TEXT)
            continue;
        sql_add(sql, parts++ ? ", %N" : ", INDEX (%N", column->name);
        if ((column->form == FORM_TEXT || column->form == FORM_BINARY) &&
            (!type.size || type.size > STAGE_INDEX_CHARACTERS))
            sql_add(sql, "(%d)", (int64_t)STAGE_INDEX_CHARACTERS);
    }
    sql_add(sql, parts ? ")" : "");
}

static void add_table_options(struct sql *sql)
{
    sql_add(sql, " ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE %s",
            ((const struct mysql_connection *)sql->connection)->collation);
}

static enum error_kind classify(unsigned number, const char *sqlstate, enum error_kind otherwise)
{
    switch (number) {
    case ER_LOCK_WAIT_TIMEOUT:
    case ER_LOCK_DEADLOCK:
    case ER_STATEMENT_TIMEOUT:
    case MYSQL_QUERY_TIMEOUT:
    case ER_QUERY_INTERRUPTED:
    case ER_CONNECTION_KILLED:
    case ER_OPTION_PREVENTS_STATEMENT: /* --read-only, as during a failover */
    case ER_READ_ONLY_MODE:
    case ER_TOO_MANY_USER_CONNECTIONS:
    case ER_TABLE_DEF_CHANGED:
    case CR_UNKNOWN_HOST:
        return ERROR_RETRY;
    case ER_SIGNAL_EXCEPTION:
    case ER_NO_DEFAULT_FOR_FIELD:
    case ER_TRUNCATED_WRONG_VALUE_FOR_FIELD:
    case ER_TOO_BIG_ROWSIZE:
    case ER_VIEW_CHECK_FAILED:
    case ER_NO_PARTITION_FOR_GIVEN_VALUE:
    case WARN_DATA_TRUNCATED:
    case MYSQL_CHECK_VIOLATED:
        return ERROR_INPUT;
    default:
        return !strncmp(sqlstate, "22", 2) || !strncmp(sqlstate, "23", 2) || !strncmp(sqlstate, "45", 2)
                   ? ERROR_INPUT
                   : otherwise;
    }
}

static bool check(struct connection *connection, bool succeeded, struct error *err)
{
    const struct mysql *driver = (const struct mysql *)connection->db;
    if (succeeded || !driver->connection)
        return succeeded;
    unsigned number = driver->call.mysql_errno(driver->connection);
    connection->timed_out = number == ER_STATEMENT_TIMEOUT || number == MYSQL_QUERY_TIMEOUT;
    connection->refused_duplicate = number == ER_DUP_ENTRY;
    err->kind = classify(number, db_sqlstate(connection->db), err->kind);
    return false;
}

/* A wait for a lock is short, to let a stop through. Without innodb_strict_mode, a table may have more text
 * columns than could all be full at once. */
static const char session_settings[] =
    "SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO', time_zone = '+00:00',"
    " autocommit = 1, completion_type = 0, sql_notes = 1, sql_safe_updates = 0, foreign_key_checks = 1,"
    " unique_checks = 1, innodb_lock_wait_timeout = 5, lock_wait_timeout = 5"
    " /*M! , max_error_count = 64, explicit_defaults_for_timestamp = 1, innodb_strict_mode = 0 */";

/* The usual binary collation still ignores trailing spaces. */
static bool set_up_session(struct mysql_connection *my, struct error *err)
{
    enum { DATABASE, PACKET, LOCAL_INFILE, COLLATION };
    struct db_result facts = {0};
    bool ok = sql_run(&my->base, &facts, err,
                      "%s; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;"
                      "SELECT DATABASE(), @@max_allowed_packet, @@local_infile,"
                      " (SELECT max(collation_name) FROM information_schema.collations"
                      " WHERE collation_name IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin'))",
                      session_settings);
    if (ok && !*db_result_text(&facts, 0, DATABASE)) {
        error_put(err, ERROR_USAGE, "the MySQL URL names no database");
        ok = error_hint(err, "write mysql://USER@HOST/DATABASE");
    } else if (ok && !*db_result_text(&facts, 0, COLLATION)) {
        error_put(err, ERROR_SYSTEM, "the server has no collation that tells all text apart");
        ok = error_hint(err, "use MariaDB 10.6, MySQL 8.0.17 or a later one");
    } else if (ok) {
        my->local_infile = result_number(&facts, 0, LOCAL_INFILE) != 0;
        my->packet_bytes = (size_t)result_number(&facts, 0, PACKET);
        (void)snprintf(my->collation, sizeof my->collation, "%s", db_result_text(&facts, 0, COLLATION));
    }
    db_result_free(&facts);
    return ok;
}

static bool connect_to_server(struct connection *connection, struct error *err)
{
    return check(connection, db_connect(connection->db, err), err) &&
           set_up_session((struct mysql_connection *)connection, err);
}

static void free_connection(struct connection *connection)
{
    struct mysql_connection *my = (struct mysql_connection *)connection;
    free(my->types);
    buffer_free(&my->insert.text);
    buffer_free(&my->load_data.text);
    buffer_free(&my->scratch);
    json_parser_free(my->parser);
    arena_free(&my->arena);
}

const struct dialect mysql_dialect = {
    .schemes = (const char *const[]){"mysql://", "mariadb://", NULL},
    .size = sizeof(struct mysql_connection),
    .reserved_columns = (const char *const[]){"DB_ROW_ID", "DB_TRX_ID", "DB_ROLL_PTR", "FTS_DOC_ID", NULL},
    .name_limit_bytes = 64,
    .has_schemas = true,
    .caseless_names = true,
    .narrow_names = true,
    .strict_types = true,
    .sized_decimals = true,
    .inline_indexes = true,
    .key_text = "varchar(250)",
    .long_text = "longtext",
    .add_type = add_type,
    .add_retype = add_retype,
    .add_respelled = add_respelled,
    .time_size = time_size,
    .begin = "START TRANSACTION",
    .string_prefix = "",
    .drop_stage = "DROP TEMPORARY TABLE IF EXISTS",
    .empty_stage = "DELETE FROM", /* TRUNCATE would commit */
    .insert_as_is = "",
    .same = "<=>",
    .exact = "CAST(%s.%N AS BINARY)",
    .random_hex = "MD5(UUID())",
    .loose_text = true,
    .multi_table_dml = true,
    .add_stage_index = add_stage_index,
    .add_table_options = add_table_options,
    /* With constants for both names, the server opens just that table, and minds case as it does in SQL. */
    .locate = "SELECT schema_name, coalesce("
              "(SELECT table_name FROM information_schema.tables"
              " WHERE table_schema = IF($1 = '', DATABASE(), $1) AND table_name = $2),"
              " (SELECT table_name FROM information_schema.tables"
              " WHERE table_schema = IF($1 = '', DATABASE(), $1) AND table_name = lower($2)))"
              " FROM information_schema.schemata WHERE schema_name = IF($1 = '', DATABASE(), $1)",
    /* MariaDB's JSON is text with a check, and it spells int as int(11). */
    .columns =
        "SELECT column_name, CASE WHEN is_json THEN 'json'"
        " WHEN column_type IN ('smallint(6)', 'int(11)', 'bigint(20)') THEN data_type"
        " ELSE concat_ws(' COLLATE ', column_type, collation_name) END,"
        " CASE WHEN is_json THEN 'j' WHEN data_type RLIKE 'char|text' THEN 't'"
        " WHEN data_type RLIKE 'binary|blob' THEN 'b' WHEN data_type RLIKE 'date|timestamp' THEN 'd'"
        " WHEN numeric_precision IS NOT NULL THEN 'n' ELSE 'p' END,"
        " IF(generation_expression <> '', 'g', 'f')"
        " FROM (SELECT *, data_type = 'json' /*M! OR data_type = 'longtext'"
        " AND concat('json_valid(`', replace(column_name, '`', '``'), '`)') IN (SELECT check_clause"
        " FROM information_schema.check_constraints WHERE constraint_schema = $1 AND table_name = $2) */"
        " AS is_json FROM information_schema.columns WHERE table_schema = $1 AND table_name = $2) AS c"
        " ORDER BY ordinal_position",
    .unique = "SELECT index_name, column_name FROM information_schema.statistics"
              " WHERE table_schema = $1 AND table_name = $2 AND NOT non_unique AND NOT EXISTS (SELECT 1"
              " FROM information_schema.triggers WHERE event_object_schema = $1 AND event_object_table = $2)"
              " ORDER BY 1",
    .lacks_transactions = "SELECT engine FROM information_schema.tables WHERE table_schema = $1"
                          " AND table_name = $2 AND engine IN"
                          " (SELECT engine FROM information_schema.engines WHERE savepoints <> 'YES')",
    .connect = connect_to_server,
    .check = check,
    .load_begin = mysql_load_begin,
    .load_row = mysql_load_row,
    .load_end = mysql_load_end,
    .free = free_connection,
};

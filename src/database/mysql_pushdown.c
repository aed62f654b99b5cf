/* A fingerprint is 64 bits of the SHA-256 of a seed and the columns' quoted bytes. */
#include "database/pushdown_dialect.h"

#include <inttypes.h>

#include "base/fault.h"
#include "database/mysql.h"

/* A restore may give the same versions again, and shows as another time of start or of creation. */
static bool identify_server(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    struct buffer sql = {0};
    struct db_result version = {0};
    bool ok = db_query(db, "SELECT VERSION()", &version, err);
    bool is_mariadb = ok && version.cells.count && strstr(version.cells.items[0], "MariaDB");
    buffer_format(&sql,
                  "SELECT VERSION(), @@hostname, @@port, CURRENT_USER(), DATABASE(), (SELECT UNIX_TIMESTAMP()"
                  " - variable_value FROM %s_schema.global_status WHERE variable_name = 'UPTIME')",
                  is_mariadb ? "information" : "performance");
    ok = ok && pushdown_identify(pushdown, db, buffer_string(&sql), err);
    db_result_free(&version);
    buffer_free(&sql);
    return ok;
}

static bool identify_table(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    static const char *const queries[][2] = {
        {"create_time, engine FROM information_schema.tables", ""},
        {"view_definition FROM information_schema.views", ""},
        {"column_type, character_set_name, generation_expression FROM information_schema.columns",
         " ORDER BY ordinal_position"},
    };
    struct buffer sql = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < sizeof queries / sizeof *queries; i++, sql.size = 0) {
        buffer_format(&sql, "SELECT %s WHERE ", queries[i][0]);
        mysql_add_table_filter(&sql, pushdown->scan);
        buffer_add_string(&sql, queries[i][1]);
        ok = pushdown_identify(pushdown, db, buffer_string(&sql), err);
    }
    buffer_free(&sql);
    return ok;
}

static bool describe(struct db_pushdown *pushdown, struct db *db, struct error *err)
{
    if (pushdown->terms.mode == PUSHDOWN_XMIN)
        pushdown->obstacle = "only PostgreSQL has an xmin; use --pushdown hash";
    return pushdown_describe_columns(pushdown, db, "LIMIT 0", err) && identify_server(pushdown, db, err) &&
           (!pushdown->scan->table || identify_table(pushdown, db, err));
}

/* QUOTE() spells a null as NULL. A FLOAT's own text has only six digits. */
static void add_cells(const struct db_pushdown *pushdown, const struct db *db, const size_t *places,
                      size_t count, struct buffer *sql)
{
    for (size_t i = 0; i < count; i++) {
        enum type_kind kind = pushdown->statements->layout.columns.items[places[i]].type.kind;
        bool is_text = kind == TYPE_TEXT || kind == TYPE_JSON;
        bool is_real =
            (kind == TYPE_FLOAT || kind == TYPE_DOUBLE) && !fault_is_planted("pushdown-short-float");
        buffer_add_string(sql, fault_is_planted("pushdown-null-as-empty") ? ", CONCAT_WS('', CAST("
                                                                          : ", QUOTE(CAST(");
        buffer_add_string(sql, is_text ? "CONVERT(" : "");
        pushdown_add_column(pushdown, db, places[i], sql);
        buffer_add_string(sql, is_text ? " USING utf8mb4)" : is_real ? " + 0e0" : "");
        buffer_add_string(sql, " AS BINARY)), ','");
    }
}

/* CONCAT() gives null past max_allowed_packet. Such a row gets a new fingerprint each time. */
static void write_hashes(struct db_pushdown *pushdown, const struct db *db)
{
    struct pushdown_statements *parts = pushdown->statements;
    buffer_add_string(&parts->key_hash, "CAST(IFNULL(CRC32(CONCAT(''");
    add_cells(pushdown, db, parts->key, parts->key_count, &parts->key_hash);
    buffer_format(&parts->key_hash, ")), 0) & %d AS SIGNED)", KEY_HASH_MASK);
    buffer_format(&parts->fingerprint, "CAST(CONV(LEFT(SHA2(IFNULL(CONCAT('%" PRIx64 "'", parts->seed);
    add_cells(pushdown, db, parts->hashed, parts->hashed_count, &parts->fingerprint);
    buffer_add_string(&parts->fingerprint, "), RAND()), 256), 16), 16, -10) AS SIGNED)");
}

static void add_bucket_test(const struct db_pushdown *pushdown, struct buffer *sql)
{
    const char *separator = " IN (";
    pushdown_add_bucket(pushdown, sql);
    for (size_t i = 0; i < pushdown->buckets.count; i++) {
        if (pushdown->buckets.is_chosen[i]) {
            buffer_format(sql, "%s%zu", separator, i);
            separator = ",";
        }
    }
    buffer_add_char(sql, ')');
}

static bool add_condition(struct db_pushdown *pushdown, const struct db *db, struct listed_rows rows,
                          struct buffer *sql, struct error *err)
{
    (void)db;
    (void)err;
    buffer_add_string(sql, "CASE WHEN ");
    add_bucket_test(pushdown, sql);
    buffer_format(sql, " THEN %s IN (", buffer_string(&pushdown->statements->fingerprint));
    pushdown_add_fingerprints(rows, sql);
    buffer_add_string(sql, ") END");
    return true;
}

static bool read_numbers(struct db *db, const char *sql, struct number_reader *reader, struct error *err)
{
    struct mysql *my = (struct mysql *)db;
    MYSQL_RES *result =
        my->call.mysql_query(my->connection, sql) == 0 ? my->call.mysql_use_result(my->connection) : NULL;
    for (MYSQL_ROW row; result && (row = my->call.mysql_fetch_row(result)); pushdown_end_row(reader))
        for (size_t i = 0, width = my->call.mysql_num_fields(result); i < width; i++)
            pushdown_take_numbers(reader, bytes_of(row[i]));
    unsigned failure = my->call.mysql_errno(my->connection);
    bool ok = !failure || mysql_fail(my, failure, my->call.mysql_sqlstate(my->connection),
                                     my->call.mysql_error(my->connection), err);
    my->call.mysql_free_result(result);
    return ok && mysql_check_warnings(db, err);
}

const struct pushdown_dialect mysql_pushdown = {
    .rows_per_fetch = 100000,
    .describe = describe,
    .sum = pushdown_sum_on_server,
    .list = pushdown_list_on_server,
    .add_condition = add_condition,
    .write_hashes = write_hashes,
    .add_bucket_test = add_bucket_test,
    .read_numbers = read_numbers,
};

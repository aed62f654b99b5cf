#include "apply/sql/history.h"

#include "base/clock.h"
#include "base/memory.h"

/* An end this far ahead, ten years, stands for "never". */
#define FAR_AHEAD_MS (INT64_C(3653) * 24 * 3600 * 1000)

void history_add_is_current(const struct mapping *mapping, struct sql *sql)
{
    sql_add(sql, " AND t.%N IS NULL", mapping->valid_to);
}

/* The condition that t is a version of the staged key that began or ended after the staged time. */
static void add_changed_later(const struct staging *staging, struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;
    statements_add_same_key(staging, sql);
    sql_add(sql, " AND coalesce(t.%N, t.%N) > s.%N", mapping->valid_to, mapping->valid_from,
            mapping->valid_from);
}

/* A snapshot that is dated before a key's last change takes effect at that change, so that versions
 * never overlap. This moves the staged time forward to it. */
static void add_keep_time_forward(const struct staging *staging, struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;
    const char *from = mapping->valid_from;

    /* MySQL cannot name a temporary table twice in a statement. */
    if (sql->connection->dialect->multi_table_dml) {
        sql_add(sql,
                "UPDATE %T AS s, %T AS t SET s.%N = (SELECT max(coalesce(t.%N, t.%N)) FROM %T AS t WHERE ",
                &staging->stage, &mapping->table, from, mapping->valid_to, from, &mapping->table);
        statements_add_same_key(staging, sql);
        sql_add(sql, ") WHERE ");
        add_changed_later(staging, sql);
        sql_add(sql, ";");
        return;
    }

    /* Outside the brackets, t is each key's last change. */
    sql_add(sql, "UPDATE %T AS s SET %N = t.%N FROM (SELECT ", &staging->stage, from, from);
    for (size_t i = 0; i < mapping->key_count; i++)
        sql_add(sql, "s.%N, ", mapping->columns[i].name);
    sql_add(sql, "max(coalesce(t.%N, t.%N)) AS %N FROM %T AS s JOIN %T AS t ON ", mapping->valid_to, from,
            from, &staging->stage, &mapping->table);
    add_changed_later(staging, sql);
    for (size_t i = 0; i < mapping->key_count; i++)
        sql_add(sql, i ? ", s.%N" : " GROUP BY s.%N", mapping->columns[i].name);
    sql_add(sql, ") AS t WHERE ");
    statements_add_same_key(staging, sql);
    sql_add(sql, ";");
}

/* Ends versions at the staged time. The caller appends the condition that picks them. */
static void add_end_versions(const struct staging *staging, struct sql *sql)
{
    statements_add_assignment(staging, 0, staging->mapping->valid_to, staging->mapping->valid_from, sql);
    statements_add_update_where(staging, sql);
}

static void add_values(const struct mapping *mapping, const char *alias, struct sql *sql)
{
    sql_add(sql, "(0");
    for (size_t i = mapping->key_count; i < mapping->stream_count; i++) {
        sql_add(sql, ", ");
        statements_add_exact(alias, &mapping->columns[i], sql);
    }
    sql_add(sql, ")");
}

static void add_same_values(const struct mapping *mapping, struct sql *sql)
{
    add_values(mapping, "t", sql);
    sql_add(sql, " %s ", sql->connection->dialect->same);
    add_values(mapping, "s", sql);
}

/* It leaves the WHERE clause open, for history_upsert(). */
void history_delete(const struct staging *staging, struct sql *sql)
{
    add_keep_time_forward(staging, sql);
    add_end_versions(staging, sql);
    statements_add_same_key(staging, sql);
    history_add_is_current(staging->mapping, sql);
}

void history_upsert(const struct staging *staging, struct sql *sql)
{
    if (staging->mapping->key_count) {
        history_delete(staging, sql);
        sql_add(sql, " AND NOT (");
        add_same_values(staging->mapping, sql);
        sql_add(sql, ");");
    }
    statements_add_insert_missing(staging, sql);
}

/* The key's version at the staged row's valid_from, if it lasts beyond the stage's column `beyond`. */
static void add_version_then(const struct staging *staging, const char *beyond, struct sql *sql)
{
    const char *from = staging->mapping->valid_from;
    const char *to = staging->mapping->valid_to;
    statements_add_same_key(staging, sql);
    sql_add(sql, " AND t.%N <= s.%N AND (t.%N IS NULL OR t.%N > s.%N)", from, from, to, to, beyond);
}

void history_late_delete(const struct staging *staging, struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;
    const char *from = mapping->valid_from;
    const char *to = mapping->valid_to;

    /* The table may have a version in between whose time is not remembered. */
    sql_add(sql, "UPDATE %T AS s SET %N = coalesce((SELECT min(t.%N) FROM %T AS t WHERE ", &staging->stage,
            to, from, &mapping->table);
    statements_add_same_key(staging, sql);
    sql_add(sql, " AND t.%N > s.%N AND t.%N < s.%N), s.%N);", from, from, from, to, to);

    /* A version that outlasts the late event was sent again at that time, and so begins anew. */
    statements_add_insert(staging, "t", to, sql);
    sql_add(sql, " JOIN %T AS t ON ", &mapping->table);
    add_version_then(staging, to, sql);
    sql_add(sql, ";");

    add_end_versions(staging, sql);
    add_version_then(staging, from, sql);
}

void history_late_upsert(const struct staging *staging, struct sql *sql)
{
    const char *from = staging->mapping->valid_from;

    /* An equal row adds no version, and one that began at the same time has replaced it. */
    sql_add(sql, "DELETE %s FROM %T AS s WHERE EXISTS (SELECT 1 FROM %T AS t WHERE ",
            sql->connection->dialect->multi_table_dml ? "s" : "", &staging->stage, &staging->mapping->table);
    add_version_then(staging, from, sql);
    sql_add(sql, " AND (t.%N = s.%N OR ", from, from);
    add_same_values(staging->mapping, sql);
    sql_add(sql, "));");
    history_late_delete(staging, sql);
    sql_add(sql, ";");
    statements_add_insert(staging, "s", from, sql);
}

static bool check_empty(const struct mapping *mapping, const char *missing, struct error *err)
{
    struct db_result rows = {0};
    bool ok =
        sql_run(mapping->destination->connection, &rows, err, "SELECT 1 FROM %T LIMIT 1", &mapping->table);
    if (ok && db_result_rows(&rows)) {
        error_put(err, ERROR_USAGE,
                  "it has rows and no column %s, so --history cannot tell when they were valid", missing);
        ok = error_hint(err, "name a new --table, or give this one the column and fill it");
    }
    db_result_free(&rows);
    return ok;
}

static bool has_later_time(struct connection *connection, struct table_name table,
                           const struct table_column *column, int64_t ts_ms, bool *found, struct error *err)
{
    struct arena arena = {0};
    struct db_result rows = {0};
    struct value time = sql_time_value(connection->dialect, column, ts_ms, &arena);
    bool ok = sql_run(connection, &rows, err,
                      time.kind == VALUE_NUMBER ? "SELECT 1 FROM %T WHERE %N >= %s LIMIT 1"
                                                : "SELECT 1 FROM %T WHERE %N >= %L LIMIT 1",
                      &table, column->name, arena_copy(&arena, value_bytes(&time)).data);
    *found = db_result_rows(&rows) > 0;
    db_result_free(&rows);
    arena_free(&arena);
    return ok;
}

static bool check_ends(const struct mapping *mapping, const struct table_column *end, struct error *err)
{
    bool found = false;
    if (!has_later_time(mapping->destination->connection, mapping->table, end, clock_wall_ms() + FAR_AHEAD_MS,
                        &found, err))
        return false;
    if (!found)
        return true;
    error_put(err, ERROR_USAGE,
              "it has rows whose %s is a far date, where --history expects null for a current row",
              end->name);
    return error_hint(err, "set %s to null in those rows, or name a new --table", end->name);
}

bool history_check(const struct mapping *mapping, struct error *err)
{
    const struct dialect *dialect = mapping->destination->connection->dialect;
    const char *from = mapping->destination->extras[EXTRA_VALID_FROM];
    const char *to = mapping->destination->extras[EXTRA_VALID_TO];
    if (!mapping->catalog.count)
        return true;
    if (!catalog_match(&mapping->catalog, dialect, bytes_of(from)))
        return check_empty(mapping, from, err);
    const struct table_column *end = catalog_match(&mapping->catalog, dialect, bytes_of(to));
    return end ? check_ends(mapping, end, err) : check_empty(mapping, to, err);
}

bool history_changed_since(const struct sql_destination *destination, struct table_name table, int64_t ts_ms,
                           bool *changed, struct error *err)
{
    struct connection *connection = destination->connection;
    struct catalog catalog = {0};
    bool ok = catalog_read(connection, table, &catalog, err);
    *changed = false;
    for (enum extra extra = EXTRA_VALID_FROM; ok && !*changed && extra <= EXTRA_VALID_TO; extra++) {
        const struct table_column *column =
            catalog_match(&catalog, connection->dialect, bytes_of(destination->extras[extra]));
        ok = !column || has_later_time(connection, table, column, ts_ms, changed, err);
    }
    catalog_free(&catalog);
    return ok;
}

#include "apply/sql/history.h"

#include "apply/sql/deleted_column.h"
#include "apply/sql/history_table.h"

/* When t ended or, if it is current, began. */
static void add_last_change(const struct mapping *mapping, struct sql *sql)
{
    const char *from = mapping->valid_from, *to = mapping->valid_to;
    if (mapping->open_from)
        sql_add(sql, "CASE WHEN t.%N < %s THEN t.%N ELSE t.%N END", to, mapping->open_from, to, from);
    else
        sql_add(sql, "coalesce(t.%N, t.%N)", to, from);
}

/* The condition that t is a version of the staged key that began or ended after the staged time. */
static void add_changed_later(const struct staging *staging, struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;
    statements_add_same_key(staging, sql);
    sql_add(sql, " AND ");
    add_last_change(mapping, sql);
    sql_add(sql, " > s.%N", mapping->valid_from);
}

/* A snapshot that is dated before a key's last change takes effect at that change, so that versions
 * never overlap. This moves the staged time forward to it. */
static void add_keep_time_forward(const struct staging *staging, struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;
    const char *from = mapping->valid_from;

    /* MySQL cannot name a temporary table twice in a statement. */
    if (sql->connection->dialect->multi_table_dml) {
        sql_add(sql, "UPDATE %T AS s, %T AS t SET s.%N = (SELECT max(", &staging->stage, &mapping->table,
                from);
        add_last_change(mapping, sql);
        sql_add(sql, ") FROM %T AS t WHERE ", &mapping->table);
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
    sql_add(sql, "max(");
    add_last_change(mapping, sql);
    sql_add(sql, ") AS %N FROM %T AS s JOIN %T AS t ON ", from, &staging->stage, &mapping->table);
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

enum tracking { TRACKED, UNTRACKED };

/* Another tool may have stored 1.50 for 1.5, or JSON with other spacing. */
static void add_value(const char *alias, const struct table_column *column, struct sql *sql)
{
    const char *as_json = sql->connection->dialect->exact_json;
    if (column->form == FORM_NUMBER)
        sql_add(sql, "%s.%N", alias, column->name);
    else if (as_json && (column->form == FORM_JSON || column->form == FORM_JSON_TEXT) &&
             strncmp(column->type, "json", strlen("json")) == 0)
        sql_add(sql, as_json, alias, column->name);
    else
        statements_add_exact(alias, column, sql);
}

static void add_values(const struct mapping *mapping, enum tracking which, const char *alias, struct sql *sql)
{
    sql_add(sql, "(0");
    for (size_t i = mapping->key_count; i < mapping->stream_count; i++) {
        if (mapping->is_untracked[i] != (which == UNTRACKED))
            continue;
        sql_add(sql, ", ");
        add_value(alias, &mapping->columns[i], sql);
    }
    sql_add(sql, ")");
}

/* The condition that t is live, and has the staged values. */
static void add_same_values(const struct mapping *mapping, enum tracking which, struct sql *sql)
{
    add_values(mapping, which, "t", sql);
    sql_add(sql, " %s ", sql->connection->dialect->same);
    add_values(mapping, which, "s", sql);
    deleted_column_add_is_live(mapping->deleted, sql);
}

/* For the current versions that stay. The hash and the time follow the values. */
static void add_update_untracked(const struct staging *staging, struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;
    size_t assigned = 0;
    for (size_t i = mapping->key_count; i < mapping->count; i++) {
        const struct table_column *column = &mapping->columns[i];
        bool follows = assigned && (i == mapping->of_extra[EXTRA_HASH] || i == mapping->of_extra[EXTRA_TIME]);
        if ((mapping->is_untracked[i] || follows) && column->access == ACCESS_FREE)
            statements_add_assignment(staging, assigned++, column->name, column->name, sql);
    }
    if (!assigned)
        return;
    statements_add_update_where(staging, sql);
    statements_add_same_key(staging, sql);
    history_table_add_is_current(mapping, sql);
    sql_add(sql, " AND NOT (");
    add_same_values(mapping, UNTRACKED, sql);
    sql_add(sql, ");");
}

/* It leaves the WHERE clause open, for history_upsert(). */
void history_delete(const struct staging *staging, struct sql *sql)
{
    add_keep_time_forward(staging, sql);
    add_end_versions(staging, sql);
    statements_add_same_key(staging, sql);
    history_table_add_is_current(staging->mapping, sql);
}

void history_upsert(const struct staging *staging, struct sql *sql)
{
    if (staging->mapping->key_count) {
        history_delete(staging, sql);
        sql_add(sql, " AND NOT (");
        add_same_values(staging->mapping, TRACKED, sql);
        sql_add(sql, ");");
        add_update_untracked(staging, sql);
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
    add_same_values(staging->mapping, TRACKED, sql);
    sql_add(sql, "));");
    history_late_delete(staging, sql);
    sql_add(sql, ";");
    statements_add_insert(staging, "s", from, sql);
}

/* Starts to copy versions' values to the staged deletes. The caller appends the condition that picks them. */
static void add_copy_to_stage(const struct staging *staging, struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;
    bool joins = sql->connection->dialect->multi_table_dml;
    sql_add(sql, joins ? "UPDATE %T AS s, %T AS t SET s." : "UPDATE %T AS s SET ", &staging->stage,
            &mapping->table);
    sql_add(sql, "%N = %s", mapping->deleted->name, deleted_column_literal(mapping->deleted, true));
    for (size_t i = mapping->key_count; i < mapping->stream_count; i++)
        sql_add(sql, joins ? ", s.%N = t.%N" : ", %N = t.%N", mapping->columns[i].name,
                mapping->columns[i].name);
    sql_add(sql, joins ? " WHERE " : " FROM %T AS t WHERE ", &mapping->table);
}

/* Ends that statement, and drops the deletes that found no live version. */
static void add_drop_unmatched(const struct staging *staging, struct sql *sql)
{
    deleted_column_add_is_live(staging->mapping->deleted, sql);
    sql_add(sql, "; DELETE FROM %T WHERE %N IS NULL;", &staging->stage, staging->mapping->deleted->name);
}

void history_mark_deleted(const struct staging *staging, struct sql *sql)
{
    add_copy_to_stage(staging, sql);
    statements_add_same_key(staging, sql);
    history_table_add_is_current(staging->mapping, sql);
    add_drop_unmatched(staging, sql);
    history_delete(staging, sql);
    sql_add(sql, ";");
    statements_add_insert(staging, "s", NULL, sql);
}

void history_late_mark_deleted(const struct staging *staging, struct sql *sql)
{
    add_copy_to_stage(staging, sql);
    add_version_then(staging, staging->mapping->valid_from, sql);
    add_drop_unmatched(staging, sql);
    history_late_delete(staging, sql);
    sql_add(sql, ";");
    statements_add_insert(staging, "s", staging->mapping->valid_from, sql);
}

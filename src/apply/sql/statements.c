#include "apply/sql/statements.h"

#include "apply/sql/deleted_column.h"
#include "apply/sql/history_table.h"

static bool is_null(const struct staging *staging, size_t part)
{
    return staging->key[part].value.kind == VALUE_NULL;
}

static void add_known_parts(const struct staging *staging, const char *alias, struct sql *sql)
{
    const char *comma = "";
    for (size_t i = 0; i < staging->mapping->key_count; i++) {
        if (is_null(staging, i))
            continue;
        sql_add(sql, "%s%s.%N", comma, alias, staging->mapping->columns[i].name);
        comma = ", ";
    }
}

static void add_null_parts(const struct staging *staging, struct sql *sql)
{
    for (size_t i = 0; i < staging->mapping->key_count; i++)
        if (is_null(staging, i))
            sql_add(sql, " AND t.%N IS NULL", staging->mapping->columns[i].name);
}

void statements_add_exact(const char *alias, const struct table_column *column, struct sql *sql)
{
    const struct dialect *dialect = sql->connection->dialect;
    bool is_text = column->form == FORM_TEXT || column->form == FORM_JSON || column->form == FORM_JSON_TEXT;
    sql_add(sql, is_text || !dialect->loose_text ? dialect->exact : "%s.%N", alias, column->name);
}

void statements_add_same_key(const struct staging *staging, struct sql *sql)
{
    sql_add(sql, "(");
    add_known_parts(staging, "t", sql);
    sql_add(sql, ") = (");
    add_known_parts(staging, "s", sql);
    sql_add(sql, ")");
    add_null_parts(staging, sql);

    /* Otherwise an event for the key "a" would change or delete the row of "A". */
    for (size_t i = 0; sql->connection->dialect->loose_text && i < staging->mapping->key_count; i++) {
        const struct table_column *column = &staging->mapping->columns[i];
        if (is_null(staging, i) || column->form != FORM_TEXT)
            continue;
        sql_add(sql, " AND ");
        statements_add_exact("t", column, sql);
        sql_add(sql, " = ");
        statements_add_exact("s", column, sql);
    }
}

void statements_add_assignment(const struct staging *staging, size_t index, const char *column,
                               const char *from_column, struct sql *sql)
{
    bool joins = sql->connection->dialect->multi_table_dml;
    if (index)
        sql_add(sql, ", ");
    else
        sql_add(sql, joins ? "UPDATE %T AS t, %T AS s SET " : "UPDATE %T AS t SET ", &staging->mapping->table,
                &staging->stage);
    sql_add(sql, joins ? "t.%N = s.%N" : "%N = s.%N", column, from_column);
}

void statements_add_update_where(const struct staging *staging, struct sql *sql)
{
    sql_add(sql, sql->connection->dialect->multi_table_dml ? " WHERE " : " FROM %T AS s WHERE ",
            &staging->stage);
}

void statements_add_insert(const struct staging *staging, const char *alias, const char *start,
                           struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;
    struct sql names = {.connection = sql->connection}, values = names;
    for (size_t i = 0; i < mapping->count; i++) {
        const char *name = mapping->columns[i].name;
        bool is_start = start && i == mapping->of_extra[EXTRA_VALID_FROM];
        if (mapping->columns[i].access == ACCESS_GENERATED)
            continue;
        sql_add(&names, names.text.size ? ", %N" : "%N", name);
        sql_add(&values, values.text.size ? ", %s.%N" : "%s.%N", is_start ? "s" : alias,
                is_start ? start : name);
    }
    /* The null is spelled out, since the column may have a far date as its default. */
    if (mapping->valid_to) {
        sql_add(&names, ", %N", mapping->valid_to);
        if (start)
            sql_add(&values, ", %s.%N", alias, mapping->valid_to);
        else
            sql_add(&values, ", %s", mapping->open_end ? mapping->open_end : "NULL");
        history_table_add_tool_columns(mapping, start ? start : mapping->valid_from, &names, &values);
    }
    sql_add(sql, "INSERT INTO %T (%s) %s SELECT %s FROM %T AS s", &mapping->table, buffer_string(&names.text),
            sql->connection->dialect->insert_as_is, buffer_string(&values.text), &staging->stage);
    buffer_free(&names.text);
    buffer_free(&values.text);
}

void statements_add_insert_missing(const struct staging *staging, struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;

    /* MySQL's outer join can use only the table's index, and an inner one can use the stage's too. */
    bool prunes_stage = mapping->key_count && sql->connection->dialect->multi_table_dml;
    if (prunes_stage) {
        sql_add(sql, "DELETE s FROM %T AS s, %T AS t WHERE ", &staging->stage, &mapping->table);
        statements_add_same_key(staging, sql);
        if (mapping->valid_to)
            history_table_add_is_current(mapping, sql);
        sql_add(sql, ";");
    }
    statements_add_insert(staging, "s", NULL, sql);
    if (!mapping->key_count || prunes_stage)
        return;

    /* Of the ways to say NOT EXISTS, this is the one for which SQLite makes up a missing index. */
    size_t known = 0;
    while (is_null(staging, known))
        known++;
    sql_add(sql, " LEFT JOIN %T AS t ON ", &mapping->table);
    statements_add_same_key(staging, sql);
    if (mapping->valid_to)
        history_table_add_is_current(mapping, sql);
    sql_add(sql, " WHERE t.%N IS NULL", mapping->columns[known].name);
}

void statements_upsert(const struct staging *staging, struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;
    size_t assigned = 0;
    for (size_t i = mapping->key_count; mapping->key_count && i < mapping->count; i++)
        if (mapping->columns[i].access == ACCESS_FREE)
            statements_add_assignment(staging, assigned++, mapping->columns[i].name, mapping->columns[i].name,
                                      sql);
    if (assigned) {
        statements_add_update_where(staging, sql);
        statements_add_same_key(staging, sql);
        sql_add(sql, ";");
    }
    statements_add_insert_missing(staging, sql);
}

void statements_mark_deleted(const struct staging *staging, struct sql *sql)
{
    const struct mapping *mapping = staging->mapping;
    statements_add_assignment(staging, 0, mapping->deleted->name, mapping->deleted->name, sql);
    if (mapping->of_extra[EXTRA_TIME] != MAPPING_NOWHERE) {
        const char *time = mapping->columns[mapping->of_extra[EXTRA_TIME]].name;
        statements_add_assignment(staging, 1, time, time, sql);
    }
    statements_add_update_where(staging, sql);
    statements_add_same_key(staging, sql);
    deleted_column_add_is_live(mapping->deleted, sql);
}

void statements_delete(const struct staging *staging, struct sql *sql)
{
    const struct table_name *table = &staging->mapping->table;
    if (sql->connection->dialect->multi_table_dml) {
        sql_add(sql, "DELETE t FROM %T AS t, %T AS s WHERE ", table, &staging->stage);
        statements_add_same_key(staging, sql);
        return;
    }
    sql_add(sql, "DELETE FROM %T AS t WHERE (", table);
    add_known_parts(staging, "t", sql);
    sql_add(sql, ") IN (SELECT ");
    add_known_parts(staging, "s", sql);
    sql_add(sql, " FROM %T AS s)", &staging->stage);
    add_null_parts(staging, sql);
}

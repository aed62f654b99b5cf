#include "apply/statements.h"

/* Throughout, t is the table and s the stage. */

static bool is_null(const struct staging *staging, size_t part)
{
    return staging->key[part].value.kind == VALUE_NULL;
}

static void add_known_parts(const struct staging *staging, const char *alias, struct buffer *sql)
{
    const char *comma = "";
    for (size_t i = 0; i < staging->mapping->key_count; i++) {
        if (is_null(staging, i))
            continue;
        sql_add(sql, "%s%s.%N", comma, alias, staging->mapping->columns[i].name);
        comma = ", ";
    }
}

static void add_null_parts(const struct staging *staging, struct buffer *sql)
{
    for (size_t i = 0; i < staging->mapping->key_count; i++)
        if (is_null(staging, i))
            sql_add(sql, " AND t.%N IS NULL", staging->mapping->columns[i].name);
}

static void add_same_key(const struct staging *staging, struct buffer *sql)
{
    sql_add(sql, "(");
    add_known_parts(staging, "t", sql);
    sql_add(sql, ") = (");
    add_known_parts(staging, "s", sql);
    sql_add(sql, ")");
    add_null_parts(staging, sql);
}

static void add_same_current_key(const struct staging *staging, struct buffer *sql)
{
    add_same_key(staging, sql);
    if (staging->mapping->valid_to)
        sql_add(sql, " AND t.%N IS NULL", staging->mapping->valid_to);
}

/* Inserts the columns of `alias`, and leaves the FROM clause open. With history, a version lasts from the
 * stage's column `start` to the valid_to of `alias`; with no `start` it is a current one. */
static void add_insert(const struct staging *staging, const char *alias, const char *start,
                       struct buffer *sql)
{
    const struct mapping *mapping = staging->mapping;
    struct buffer names = {0};
    struct buffer values = {0};
    for (size_t i = 0; i < mapping->count; i++) {
        const char *name = mapping->columns[i].name;
        bool is_start = start && i == mapping->of_extra[EXTRA_VALID_FROM];
        if (mapping->columns[i].access == ACCESS_GENERATED)
            continue;
        sql_add(&names, names.size ? ", %N" : "%N", name);
        sql_add(&values, values.size ? ", %s.%N" : "%s.%N", is_start ? "s" : alias, is_start ? start : name);
    }
    /* The null is spelled out, since the column may have a far date as its default. */
    if (mapping->valid_to) {
        sql_add(&names, ", %N", mapping->valid_to);
        sql_add(&values, start ? ", %s.%N" : ", NULL", alias, mapping->valid_to);
    }
    sql_add(sql, "INSERT INTO %T (%s) %s SELECT %s FROM %T AS s", &mapping->table, buffer_string(&names),
            staging->dialect->insert_as_is, buffer_string(&values), &staging->stage);
    buffer_free(&names);
    buffer_free(&values);
}

static void add_insert_missing(const struct staging *staging, struct buffer *sql)
{
    const struct mapping *mapping = staging->mapping;
    add_insert(staging, "s", NULL, sql);
    if (!mapping->key_count)
        return;

    /* Of the ways to say NOT EXISTS, this is the one for which SQLite makes up a missing index. */
    size_t known = 0;
    while (is_null(staging, known))
        known++;
    sql_add(sql, " LEFT JOIN %T AS t ON ", &mapping->table);
    add_same_current_key(staging, sql);
    sql_add(sql, " WHERE t.%N IS NULL", mapping->columns[known].name);
}

static void add_update(const struct staging *staging, struct buffer *sql)
{
    const struct mapping *mapping = staging->mapping;
    struct buffer set = {0};
    for (size_t i = mapping->key_count; i < mapping->count; i++)
        if (mapping->columns[i].access == ACCESS_FREE)
            sql_add(&set, "%s%N = s.%N", set.size ? ", " : "", mapping->columns[i].name,
                    mapping->columns[i].name);
    if (set.size) {
        sql_add(sql, "UPDATE %T AS t SET %s FROM %T AS s WHERE ", &mapping->table, buffer_string(&set),
                &staging->stage);
        add_same_key(staging, sql);
        sql_add(sql, "; ");
    }
    buffer_free(&set);
}

/* A snapshot that is dated before a key's last change takes effect at that change, so that versions
 * never overlap. Here t names the key's last change, and then within it the table. */
static void add_keep_time_forward(const struct staging *staging, struct buffer *sql)
{
    const struct mapping *mapping = staging->mapping;
    const char *from = mapping->valid_from;
    sql_add(sql, "UPDATE %T AS s SET %N = t.%N FROM (SELECT ", &staging->stage, from, from);
    for (size_t i = 0; i < mapping->key_count; i++)
        sql_add(sql, "s.%N, ", mapping->columns[i].name);
    sql_add(sql, "max(coalesce(t.%N, t.%N)) AS %N FROM %T AS s JOIN %T AS t ON ", mapping->valid_to, from,
            from, &staging->stage, &mapping->table);
    add_same_key(staging, sql);
    sql_add(sql, " WHERE coalesce(t.%N, t.%N) > s.%N GROUP BY ", mapping->valid_to, from, from);
    for (size_t i = 0; i < mapping->key_count; i++)
        sql_add(sql, i ? ", s.%N" : "s.%N", mapping->columns[i].name);
    sql_add(sql, ") AS t WHERE ");
    add_same_key(staging, sql);
    sql_add(sql, "; ");
}

/* Leaves the WHERE clause open. */
static void add_close_versions(const struct staging *staging, struct buffer *sql)
{
    const struct mapping *mapping = staging->mapping;
    add_keep_time_forward(staging, sql);
    sql_add(sql, "UPDATE %T AS t SET %N = s.%N FROM %T AS s WHERE ", &mapping->table, mapping->valid_to,
            mapping->valid_from, &staging->stage);
    add_same_current_key(staging, sql);
}

static void add_comparable_row(const struct staging *staging, const char *alias, struct buffer *sql)
{
    sql_add(sql, "(0");
    for (size_t i = staging->mapping->key_count; i < staging->mapping->stream_count; i++)
        sql_add(sql, ", %s.%N%s", alias, staging->mapping->columns[i].name, staging->dialect->comparable);
    sql_add(sql, ")");
}

void statements_upsert(const struct staging *staging, struct buffer *sql)
{
    if (staging->mapping->key_count && staging->mapping->valid_from) {
        add_close_versions(staging, sql);
        sql_add(sql, " AND NOT (");
        add_comparable_row(staging, "t", sql);
        sql_add(sql, " %s ", staging->dialect->same);
        add_comparable_row(staging, "s", sql);
        sql_add(sql, "); ");
    } else if (staging->mapping->key_count) {
        add_update(staging, sql);
    }
    add_insert_missing(staging, sql);
}

void statements_delete(const struct staging *staging, struct buffer *sql)
{
    if (staging->mapping->valid_from) {
        add_close_versions(staging, sql);
        return;
    }
    sql_add(sql, "DELETE FROM %T AS t WHERE (", &staging->mapping->table);
    add_known_parts(staging, "t", sql);
    sql_add(sql, ") IN (SELECT ");
    add_known_parts(staging, "s", sql);
    sql_add(sql, " FROM %T AS s)", &staging->stage);
    add_null_parts(staging, sql);
}

/* The key's version at the staged row's valid_from, if it lasts beyond the stage's column `beyond`. */
static void add_version_then(const struct staging *staging, const char *beyond, struct buffer *sql)
{
    const char *from = staging->mapping->valid_from;
    const char *to = staging->mapping->valid_to;
    add_same_key(staging, sql);
    sql_add(sql, " AND t.%N <= s.%N AND (t.%N IS NULL OR t.%N > s.%N)", from, from, to, to, beyond);
}

void statements_late_delete(const struct staging *staging, struct buffer *sql)
{
    const struct mapping *mapping = staging->mapping;
    const char *from = mapping->valid_from;
    const char *to = mapping->valid_to;

    /* The table may have a version in between whose time is not remembered. */
    sql_add(sql, "UPDATE %T AS s SET %N = coalesce((SELECT min(t.%N) FROM %T AS t WHERE ", &staging->stage,
            to, from, &mapping->table);
    add_same_key(staging, sql);
    sql_add(sql, " AND t.%N > s.%N AND t.%N < s.%N), s.%N); ", from, from, from, to, to);

    /* A version that outlasts the late event was sent again at that time, and so begins anew. */
    add_insert(staging, "t", to, sql);
    sql_add(sql, " JOIN %T AS t ON ", &mapping->table);
    add_version_then(staging, to, sql);

    sql_add(sql, "; UPDATE %T AS t SET %N = s.%N FROM %T AS s WHERE ", &mapping->table, to, from,
            &staging->stage);
    add_version_then(staging, from, sql);
}

void statements_late_upsert(const struct staging *staging, struct buffer *sql)
{
    const char *from = staging->mapping->valid_from;

    /* An equal row adds no version, and one that began at the same time has replaced it. */
    sql_add(sql, "DELETE FROM %T AS s WHERE EXISTS (SELECT 1 FROM %T AS t WHERE ", &staging->stage,
            &staging->mapping->table);
    add_version_then(staging, from, sql);
    sql_add(sql, " AND (t.%N = s.%N OR ", from, from);
    add_comparable_row(staging, "t", sql);
    sql_add(sql, " %s ", staging->dialect->same);
    add_comparable_row(staging, "s", sql);
    sql_add(sql, ")); ");
    statements_late_delete(staging, sql);
    sql_add(sql, "; ");
    add_insert(staging, "s", from, sql);
}

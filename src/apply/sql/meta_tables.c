#include "apply/sql/meta_tables.h"

#include "apply/edits.h"
#include "apply/sql/catalog.h"

/* KEY_TEXT and LONG_TEXT stand for the dialect's types. */
static const struct {
    const char *name, *columns;
} definitions[META_COUNT] = {
    {"snapcdc_tables", "table_name KEY_TEXT PRIMARY KEY, format integer NOT NULL, pattern LONG_TEXT NOT NULL,"
                       " mark KEY_TEXT NOT NULL, layout LONG_TEXT NOT NULL"},
    {"snapcdc_positions", "table_name KEY_TEXT, topic KEY_TEXT, topic_partition integer,"
                          " next_offset bigint NOT NULL, PRIMARY KEY (table_name, topic, topic_partition)"},
    {"snapcdc_passages",
     "table_name KEY_TEXT, snapshot_digest KEY_TEXT, first_digest KEY_TEXT, ordinal bigint NOT NULL,"
     " stream LONG_TEXT NOT NULL, snapshot LONG_TEXT NOT NULL, seq bigint NOT NULL, ts_ms bigint NOT NULL,"
     " events bigint NOT NULL, digest KEY_TEXT NOT NULL,"
     " PRIMARY KEY (table_name, snapshot_digest, first_digest), UNIQUE (table_name, ordinal)"},
    {"snapcdc_failed", "table_name KEY_TEXT, id KEY_TEXT, event LONG_TEXT NOT NULL, error LONG_TEXT NOT NULL,"
                       " PRIMARY KEY (table_name, id)"},
    {"snapcdc_last_records",
     "table_name KEY_TEXT, topic KEY_TEXT, topic_partition integer, record_offset bigint NOT NULL,"
     " record_ms bigint NOT NULL, digest KEY_TEXT NOT NULL, PRIMARY KEY (table_name, topic, "
     "topic_partition)"},
    {"snapcdc_versions",
     "table_name KEY_TEXT, id KEY_TEXT, seq bigint NOT NULL, ts_ms bigint NOT NULL, deleted integer NOT NULL,"
     " topic KEY_TEXT NOT NULL, topic_partition integer NOT NULL, record_offset bigint NOT NULL,"
     " record_ms bigint NOT NULL, times LONG_TEXT NOT NULL, PRIMARY KEY (id, table_name)"},
};

bool meta_is_own_name(const char *name)
{
    for (enum meta_table which = 0; which < META_COUNT; which++)
        if (strcasecmp(name, definitions[which].name) == 0)
            return true;
    return false;
}

struct table_name meta_name(const struct meta_tables *meta, enum meta_table which)
{
    return (struct table_name){meta->table.schema, definitions[which].name};
}

struct sql meta_statement(const struct meta_tables *meta, const char *verb, enum meta_table which)
{
    struct table_name name = meta_name(meta, which);
    struct sql sql = {.connection = meta->connection};
    sql_add(&sql, "%s FROM %T WHERE table_name = %L", verb, &name, meta->table.name);
    return sql;
}

bool meta_number(struct sql *sql, int64_t *number, struct error *err)
{
    struct db_result result = {0};
    bool ok = sql_finish(sql, &result, err);
    *number = db_result_rows(&result) ? result_number(&result, 0, 0) : 0;
    db_result_free(&result);
    return ok;
}

void meta_list_id(struct buffer *ids, const char *id)
{
    buffer_add_string(ids, ids->size ? ",'" : "'");
    text_add_hex(ids, (struct bytes){id, EDIT_ID_BYTES});
    buffer_add_char(ids, '\'');
}

bool meta_run_on_ids(const struct meta_tables *meta, const char *verb, enum meta_table which,
                     struct buffer *ids, struct db_result *out, struct error *err)
{
    if (!ids->size)
        return true;
    struct sql sql = meta_statement(meta, verb, which);
    sql_add(&sql, " AND id IN (%s)", buffer_string(ids));
    ids->size = 0;
    return sql_finish(&sql, out, err);
}

static bool exists(const struct meta_tables *meta, enum meta_table which, bool *found, struct error *err)
{
    struct catalog catalog = {0};
    bool ok = catalog_read(meta->connection, meta_name(meta, which), &catalog, err);
    *found = catalog.count > 0;
    catalog_free(&catalog);
    return ok;
}

bool meta_check(const struct meta_tables *meta, bool *exist, struct error *err)
{
    if (!exists(meta, META_TABLES, exist, err))
        return false;
    if (!*exist)
        return true;
    struct table_name name = meta_name(meta, META_TABLES);
    struct sql sql = {.connection = meta->connection};
    int64_t format = 0;
    sql_add(&sql, "SELECT max(format) FROM %T", &name);
    if (!meta_number(&sql, &format, err))
        return false;
    if (format <= META_FORMAT)
        return true;
    error_put(err, ERROR_STATE, "snapcdc_tables has format %lld, and this release reads up to %d",
              (long long)format, META_FORMAT);
    return error_hint(err, "upgrade snapcdc");
}

bool meta_create(const struct meta_tables *meta, struct error *err)
{
    /* Even with IF NOT EXISTS, a database asks for the right to create. */
    const struct dialect *dialect = meta->connection->dialect;
    bool complete = false;
    if (!exists(meta, META_COUNT - 1, &complete, err))
        return false;
    if (complete)
        return true;
    struct sql sql = {.connection = meta->connection};
    for (enum meta_table which = 0; which < META_COUNT; which++) {
        struct table_name name = meta_name(meta, which);
        struct buffer columns = {0};
        sql_add(&sql, "CREATE TABLE IF NOT EXISTS %T (", &name);
        text_add_expanded(&columns, definitions[which].columns, "KEY_TEXT", dialect->key_text);
        text_add_expanded(&sql.text, buffer_string(&columns), "LONG_TEXT", dialect->long_text);
        sql_end_table(&sql);
        buffer_free(&columns);
    }
    if (!dialect->transactional_ddl)
        sql_add(&sql, "%s", dialect->begin);
    return sql_finish(&sql, NULL, err) ||
           error_hint(err,
                      "apply keeps tables of its own in the schema %s, and needs the right to create them",
                      meta->table.schema);
}

bool meta_lock(const struct meta_tables *meta, struct db_result *out, struct error *err)
{
    struct table_name name = meta_name(meta, META_TABLES);
    return sql_run(
        meta->connection, out, err,
        "UPDATE %T SET mark = mark WHERE table_name = %L; SELECT mark, layout FROM %T WHERE table_name = %L",
        &name, meta->table.name, &name, meta->table.name);
}

bool meta_reset(const struct meta_tables *meta, const char *pattern, const char *mark, struct error *err)
{
    struct table_name tables = meta_name(meta, META_TABLES);
    struct table_name positions = meta_name(meta, META_POSITIONS);
    struct sql sql = {.connection = meta->connection};
    sql_add(&sql, "DELETE FROM %T WHERE table_name IN (SELECT pattern FROM %T WHERE table_name = %L);",
            &positions, &tables, meta->table.name);
    for (enum meta_table which = 0; which < META_COUNT; which++) {
        struct table_name name = meta_name(meta, which);
        sql_add(&sql, "DELETE FROM %T WHERE table_name = %L;", &name, meta->table.name);
    }
    sql_add(&sql, "INSERT INTO %T VALUES (%L, %d, %L, %L, '')", &tables, meta->table.name,
            (int64_t)META_FORMAT, pattern, mark);
    return sql_finish(&sql, NULL, err);
}

bool meta_update(const struct meta_tables *meta, const char *pattern, const char *mark, const char *layout,
                 struct error *err)
{
    struct table_name name = meta_name(meta, META_TABLES);
    return sql_run(meta->connection, NULL, err,
                   "UPDATE %T SET format = %d, pattern = %L, mark = %L, layout = %L WHERE table_name = %L",
                   &name, (int64_t)META_FORMAT, pattern, mark, layout, meta->table.name);
}

bool meta_list(const struct meta_tables *meta, struct strings *names, struct error *err)
{
    struct table_name name = meta_name(meta, META_TABLES);
    struct db_result rows = {0};
    bool ok = sql_run(meta->connection, &rows, err,
                      "SELECT table_name FROM %T WHERE %L IN (pattern, table_name) ORDER BY 1", &name,
                      meta->table.name);
    for (size_t i = 0; ok && i < db_result_rows(&rows); i++)
        strings_add(names, bytes_of(db_result_text(&rows, i, 0)));
    db_result_free(&rows);
    return ok;
}

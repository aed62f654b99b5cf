#include "apply/history_check.h"

#include "apply/merge.h"
#include "base/clock.h"
#include "base/memory.h"

/* An end this far ahead, ten years, stands for "never". */
#define FAR_AHEAD_MS (INT64_C(3653) * 24 * 3600 * 1000)

/* Frees `sql`. */
static bool has_row(struct database *db, struct buffer *sql, const char *value, bool *found,
                    struct error *err)
{
    struct answer answer = {0};
    bool ok = db->query(db, buffer_string(sql), SQL_VALUES(value), &answer, err);
    *found = answer_rows(&answer) > 0;
    answer_free(&answer);
    buffer_free(sql);
    return ok;
}

static bool check_empty(struct database *db, struct table_name table, const char *missing, struct error *err)
{
    struct buffer sql = {0};
    bool filled = false;
    sql_add(&sql, "SELECT 1 FROM %T LIMIT 1", &table);
    if (!has_row(db, &sql, NULL, &filled, err))
        return false;
    if (!filled)
        return true;
    error_put(err, ERROR_USAGE, "it has rows and no column %s, so --history cannot tell when they were valid",
              missing);
    return error_hint(err, "name a new --table, or give this one the column and fill it");
}

static bool has_later_time(struct database *db, struct table_name table, const struct table_column *column,
                           int64_t ts_ms, bool *found, struct error *err)
{
    struct arena arena = {0};
    struct buffer sql = {0};
    struct value time = merge_time_value(ts_ms, column->form, &arena);
    sql_add(&sql, "SELECT 1 FROM %T WHERE %N >= %s LIMIT 1", &table, column->name,
            column->form == FORM_NUMBER ? "CAST($1 AS bigint)" : "$1");
    bool ok = has_row(db, &sql, arena_copy(&arena, value_bytes(&time)).data, found, err);
    arena_free(&arena);
    return ok;
}

static bool check_ends(struct database *db, struct table_name table, const struct table_column *end,
                       struct error *err)
{
    bool found = false;
    if (!has_later_time(db, table, end, clock_wall_ms() + FAR_AHEAD_MS, &found, err))
        return false;
    if (!found)
        return true;
    error_put(err, ERROR_USAGE,
              "it has rows whose %s is a far date, where --history expects null for a current row",
              end->name);
    return error_hint(err, "set %s to null in those rows, or name a new --table", end->name);
}

bool history_check(struct database *db, struct table_name table, const struct catalog *catalog,
                   const char *valid_from, const char *valid_to, struct error *err)
{
    if (!catalog->count)
        return true;
    if (!catalog_match(catalog, db->dialect, bytes_of(valid_from)))
        return check_empty(db, table, valid_from, err);
    const struct table_column *end = catalog_match(catalog, db->dialect, bytes_of(valid_to));
    return end ? check_ends(db, table, end, err) : check_empty(db, table, valid_to, err);
}

bool history_changed_since(struct database *db, struct table_name table, const char *valid_from,
                           const char *valid_to, int64_t ts_ms, bool *changed, struct error *err)
{
    const char *const names[] = {valid_from, valid_to};
    struct catalog catalog = {0};
    bool ok = catalog_read(db, table, &catalog, err);
    *changed = false;
    for (size_t i = 0; ok && !*changed && i < COUNT_OF(names); i++) {
        const struct table_column *column = catalog_match(&catalog, db->dialect, bytes_of(names[i]));
        ok = !column || has_later_time(db, table, column, ts_ms, changed, err);
    }
    catalog_free(&catalog);
    return ok;
}

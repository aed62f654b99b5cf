#include "apply/sql/history_table.h"

#include <inttypes.h>
#include <stdlib.h>

#include "apply/sql/deleted_column.h"
#include "apply/sql/meta_tables.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

#define DAY_MS (INT64_C(24) * 3600 * 1000)

/* An end this far ahead, ten years, stands for "never". */
#define FAR_AHEAD_MS (3653 * DAY_MS)

enum tool_value { TOOL_ROW_ID, TOOL_START, TOOL_LOAD_ID };

/* dbt merges on its id, and dlt declares its columns NOT NULL. */
static const struct {
    const char *name;
    enum tool_value value;
} tool_columns[] = {
    {"dbt_scd_id", TOOL_ROW_ID},
    {"dbt_updated_at", TOOL_START},
    {"_dlt_id", TOOL_ROW_ID},
    {"_dlt_load_id", TOOL_LOAD_ID},
};

bool history_table_check_options(const struct apply_options *options, struct error *err)
{
    const struct history_options *versions = &options->versions;
    if (!options->history && (versions->valid_from || versions->valid_to || versions->has_open_end)) {
        error_put(err, ERROR_USAGE, "--valid-from-column, --valid-to-column and --open-end need --history");
        return error_hint(err, "pass --history; without it, every version of a row would be overwritten");
    }
    if (versions->has_open_end && versions->open_end_ms < clock_wall_ms() + 3 * DAY_MS)
        return error_set(err, ERROR_USAGE, "--open-end must be far in the future, such as 9999-12-31");
    return true;
}

/* An end from this time on is open. The day's allowance is for one that was written in another time zone. */
static int64_t open_from_ms(const struct mapping *mapping)
{
    return mapping->destination->base.options->versions.open_end_ms - DAY_MS;
}

static const struct table_column *find_extra(const struct mapping *mapping, enum extra extra)
{
    const char *name = mapping->destination->extras[extra];
    return name ? catalog_match(&mapping->catalog, mapping->destination->connection->dialect, bytes_of(name))
                : NULL;
}

/* The caller frees it. */
static char *time_literal(struct connection *connection, const struct table_column *column, int64_t ts_ms)
{
    struct arena arena = {0};
    struct sql sql = {.connection = connection};
    struct value time = sql_time_value(connection->dialect, column, ts_ms, &arena);
    sql_add(&sql, time.kind == VALUE_NUMBER ? "%s" : "%L", arena_copy(&arena, value_bytes(&time)).data);
    arena_free(&arena);
    return buffer_string(&sql.text);
}

/* Whether the column has a time from `ts_ms` on, other than an open end. */
static bool has_later_time(const struct mapping *mapping, const struct table_column *column, int64_t ts_ms,
                           bool *found, struct error *err)
{
    struct sql sql = {.connection = mapping->destination->connection};
    char *from = time_literal(sql.connection, column, ts_ms);
    sql_add(&sql, "SELECT 1 FROM %T WHERE %N >= %s", &mapping->table, column->name, from);
    if (mapping->destination->base.options->versions.has_open_end) {
        char *until = time_literal(sql.connection, column, open_from_ms(mapping));
        sql_add(&sql, " AND %N < %s", column->name, until);
        free(until);
    }
    sql_add(&sql, " LIMIT 1");
    free(from);
    int64_t one = 0;
    bool ok = meta_number(&sql, &one, err);
    *found = one != 0;
    return ok;
}

static bool check_empty(const struct mapping *mapping, enum extra missing, struct error *err)
{
    struct db_result rows = {0};
    bool ok =
        sql_run(mapping->destination->connection, &rows, err, "SELECT 1 FROM %T LIMIT 1", &mapping->table);
    if (ok && db_result_rows(&rows)) {
        error_put(err, ERROR_USAGE,
                  "it has rows and no column %s, so --history cannot tell when they were valid",
                  mapping->destination->extras[missing]);
        ok = error_hint(err, "name its columns with --valid-from-column and --valid-to-column, or name a new "
                             "--table");
    }
    db_result_free(&rows);
    return ok;
}

static bool check_ends(const struct mapping *mapping, struct error *err)
{
    const struct table_column *end = find_extra(mapping, EXTRA_VALID_TO);
    bool found = false;
    if (!find_extra(mapping, EXTRA_VALID_FROM))
        return check_empty(mapping, EXTRA_VALID_FROM, err);
    if (!end)
        return check_empty(mapping, EXTRA_VALID_TO, err);
    if (!has_later_time(mapping, end, clock_wall_ms() + FAR_AHEAD_MS, &found, err))
        return false;
    if (!found)
        return true;
    error_put(err, ERROR_USAGE,
              "it has rows whose %s is a far date, where --history expects %s for a current row", end->name,
              mapping->destination->base.options->versions.has_open_end ? "--open-end" : "null");
    return error_hint(err, "give that date as --open-end, or name a new --table");
}

/* An open end of less than ten years ahead would escape check_ends() once it was left out. */
static bool check_open_end_kept(const struct mapping *mapping, struct error *err)
{
    const struct history_options *versions = &mapping->destination->base.options->versions;
    const struct table_column *end = find_extra(mapping, EXTRA_VALID_TO);
    bool found = false;
    if (end && mapping->layout->open_end_ms &&
        !has_later_time(mapping, end, mapping->layout->open_end_ms - DAY_MS, &found, err))
        return false;
    mapping->layout->open_end_ms = versions->has_open_end ? versions->open_end_ms : 0;
    if (!found)
        return true;
    error_put(err, ERROR_USAGE, "it has been kept with another --open-end");
    return error_hint(err, "give that one, or first update %s in the current versions", end->name);
}

static bool check_before_open_end(const struct mapping *mapping, struct error *err)
{
    const struct edits *edits = mapping->edits;
    for (size_t i = 0; mapping->destination->base.options->versions.has_open_end && i < edits->count; i++)
        if (edits->items[i].stamp->ts_ms >= open_from_ms(mapping))
            return error_set(err, ERROR_USAGE, "snapshot %s is not dated before --open-end",
                             edits->items[i].stamp->snapshot);
    return true;
}

static void warn_of_untracked(const struct mapping *mapping)
{
    const struct strings *names = &mapping->destination->untracked;
    const struct table_layout *layout = mapping->layout;
    for (size_t n = 0; mapping->binds && n < names->count; n++) {
        size_t i = layout->key_count;
        while (i < layout->count && !mapping_is_named(&layout->items[i], names->items[n]))
            i++;
        if (i == layout->count)
            log_warning(
                "table %s: --untracked names %s, which is not among the rows' columns outside the key",
                mapping->table.name, names->items[n]);
    }
}

/* 0 for the defaults, which is what a layout without it was checked for. */
static int64_t options_digest(const struct sql_destination *destination)
{
    const struct history_options *versions = &destination->base.options->versions;
    struct buffer text = {0};
    if (versions->valid_from || versions->valid_to || versions->has_open_end)
        buffer_format(&text, "%s,%s,%" PRId64, destination->extras[EXTRA_VALID_FROM],
                      destination->extras[EXTRA_VALID_TO], versions->open_end_ms);
    for (size_t i = 0; i < destination->untracked.count; i++)
        buffer_format(&text, ",%s", destination->untracked.items[i]);
    int64_t digest = text.size ? (int64_t)(digest_quick(buffer_bytes(&text), 0) >> 1) : 0;
    buffer_free(&text);
    return digest;
}

bool history_table_check(struct mapping *mapping, struct error *err)
{
    struct table_layout *layout = mapping->layout;
    int64_t digest = options_digest(mapping->destination);
    if (!check_before_open_end(mapping, err))
        return false;
    if (layout->ends_checked && layout->checked_options == digest)
        return true;
    warn_of_untracked(mapping);
    layout->ends_checked = true;
    layout->checked_options = digest;
    return (!mapping->catalog.count || check_ends(mapping, err)) && check_open_end_kept(mapping, err);
}

/* Where times are text, queries compare with the open end as the table spells it, so that spelling stays. */
static bool adopt_open_end(struct mapping *mapping, struct error *err)
{
    struct sql sql = {.connection = mapping->destination->connection};
    struct db_result row = {0};
    bool ok = sql_run(sql.connection, &row, err, "SELECT %N FROM %T WHERE %N >= %s LIMIT 1",
                      mapping->valid_to, &mapping->table, mapping->valid_to, mapping->open_from);
    if (ok && db_result_rows(&row)) {
        sql_add(&sql, "%L", db_result_text(&row, 0, 0));
        free(mapping->open_end);
        mapping->open_end = buffer_string(&sql.text);
    }
    db_result_free(&row);
    return ok;
}

bool history_table_place(struct mapping *mapping, struct error *err)
{
    struct connection *connection = mapping->destination->connection;
    const struct history_options *versions = &mapping->destination->base.options->versions;
    const struct table_column *start = find_extra(mapping, EXTRA_VALID_FROM);
    const struct table_column *end = find_extra(mapping, EXTRA_VALID_TO);
    if (!start || !end)
        return true;
    mapping->valid_from = start->name;
    mapping->valid_to = end->name;
    if (!versions->has_open_end)
        return true;
    mapping->open_end = time_literal(connection, end, versions->open_end_ms);
    mapping->open_from = time_literal(connection, end, open_from_ms(mapping));
    return end->form == FORM_TIME || end->form == FORM_NUMBER || adopt_open_end(mapping, err);
}

void history_table_add_is_current(const struct mapping *mapping, struct sql *sql)
{
    sql_add(sql, mapping->open_from ? " AND (t.%N IS NULL OR t.%N >= %s)" : " AND t.%N IS NULL",
            mapping->valid_to, mapping->valid_to, mapping->open_from);
}

bool history_table_is_tool_column(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tool_columns); i++)
        if (strcasecmp(name, tool_columns[i].name) == 0)
            return true;
    return false;
}

static bool is_written(const struct mapping *mapping, const struct table_column *column)
{
    for (size_t i = 0; i < mapping->count; i++)
        if (strcmp(mapping->columns[i].name, column->name) == 0)
            return true;
    return column->access != ACCESS_FREE;
}

void history_table_add_tool_columns(const struct mapping *mapping, const char *start, struct sql *names,
                                    struct sql *values)
{
    const struct dialect *dialect = names->connection->dialect;
    for (size_t i = 0; i < COUNT_OF(tool_columns); i++) {
        const struct table_column *column =
            catalog_match(&mapping->catalog, dialect, bytes_of(tool_columns[i].name));
        if (!column || is_written(mapping, column))
            continue;
        sql_add(names, ", %N", column->name);
        if (tool_columns[i].value == TOOL_ROW_ID)
            sql_add(values, ", %s", dialect->random_hex);
        else if (tool_columns[i].value == TOOL_START)
            sql_add(values, ", s.%N", start);
        else /* seconds since 1970, as dlt writes them */
            buffer_format(&values->text, ", '%.3f'", (double)clock_wall_ms() / 1000);
    }
}

bool history_table_changed_since(const struct sql_destination *destination, struct table_name table,
                                 int64_t ts_ms, bool *changed, struct error *err)
{
    struct mapping mapping = {.destination = destination, .table = table};
    bool ok = catalog_read(destination->connection, table, &mapping.catalog, err);
    *changed = false;
    for (enum extra extra = EXTRA_VALID_FROM; ok && !*changed && extra <= EXTRA_VALID_TO; extra++) {
        const struct table_column *column = find_extra(&mapping, extra);
        ok = !column || has_later_time(&mapping, column, ts_ms, changed, err);
    }
    mapping_free(&mapping);
    return ok;
}

bool history_table_count_live(const struct sql_destination *destination, struct table_name table,
                              int64_t *count, struct error *err)
{
    struct mapping mapping = {.destination = destination, .table = table};
    bool ok = catalog_read(destination->connection, table, &mapping.catalog, err) &&
              history_table_place(&mapping, err);
    *count = 0;
    if (ok && mapping.valid_to) {
        struct sql sql = {.connection = destination->connection};
        sql_add(&sql, "SELECT count(*) FROM %T AS t WHERE TRUE", &table);
        history_table_add_is_current(&mapping, &sql);
        deleted_column_add_is_live(find_extra(&mapping, EXTRA_DELETED), &sql);
        ok = meta_number(&sql, count, err);
    }
    mapping_free(&mapping);
    return ok;
}

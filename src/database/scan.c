#include "database/driver.h"

#include <stdlib.h>

#include "json/parse.h"

bool db_refuse_statement(struct error *err)
{
    error_put(err, ERROR_USAGE, "the query returns no columns");
    return error_hint(err, "give one SELECT statement");
}

static bool check_columns(const struct columns *columns, struct error *err)
{
    if (columns->count > LIMIT_COLUMNS)
        return error_set(err, ERROR_INPUT, "there are more than %d columns, which is the limit",
                         LIMIT_COLUMNS);
    for (const struct column *column = columns->items; column < columns->items + columns->count; column++) {
        if (!json_valid_utf8(column->name))
            return error_set(err, ERROR_INPUT, "the name of column %s is not valid UTF-8", column->name.data);
        if (columns_find(columns, column->name) != column) {
            error_put(err, ERROR_USAGE, "two columns are named %s", column->name.data);
            return error_hint(err, "give one of them another name with AS");
        }
    }
    return columns->count || db_refuse_statement(err);
}

/* Without the semicolon that people end it with, so that it can stand inside another statement. */
static struct bytes bare_statement(const char *query)
{
    struct bytes text = text_trim(bytes_of(query));
    while (text.size && text.data[text.size - 1] == ';')
        text = text_trim((struct bytes){text.data, text.size - 1});
    return text;
}

void db_scan_add_relation(const struct db *db, const struct db_scan *scan, struct buffer *sql)
{
    if (scan->query)
        buffer_format(sql, "(%.*s\n)", BYTES_ARGS(bare_statement(scan->query)));
    else
        db_add_table(db, sql, scan->schema, scan->table);
}

bool db_scan_roll_back(struct db *db, struct error *err)
{
    db->is_reading = false;
    return db_query(db, "ROLLBACK", NULL, err);
}

bool db_scan_begin(struct db *db, const struct db_scan *scan, struct db_layout *out, struct error *err)
{
    struct buffer select = {0};
    if (scan->query) {
        buffer_add_bytes(&select, bare_statement(scan->query));
    } else {
        buffer_add_string(&select, "SELECT * FROM ");
        db_add_table(db, &select, scan->schema, scan->table);
    }
    db->packed.last_number = 0;
    bool ok = db->driver->scan_begin(db, scan, buffer_string(&select), out, err) &&
              check_columns(&out->columns, err);
    db->is_reading = true;
    buffer_free(&select);
    return ok;
}

void db_layout_free(struct db_layout *layout)
{
    columns_free(&layout->columns);
    free(layout->copy_types);
    *layout = (struct db_layout){0};
}

struct packed_writer *db_begin_row(struct db *db, struct buffer *rows)
{
    packed_begin_row(&db->packed, rows, db->packed.last_number + 1);
    return &db->packed;
}

bool db_scan_fetch(struct db *db, size_t wanted_bytes, struct buffer *rows, uint64_t *count, bool *ended,
                   struct error *err)
{
    enum db_fetched fetched = DB_FETCHED_ROW;
    while (rows->size < wanted_bytes && (fetched = db->driver->scan_row(db, rows, err)) == DB_FETCHED_ROW)
        ++*count;
    *ended = fetched == DB_FETCHED_END;
    return fetched != DB_FETCH_FAILED && db_check_interrupt(db, err);
}

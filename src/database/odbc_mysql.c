/* MySQL and MariaDB through ODBC.
 *
 * Debian's driver for MariaDB holds the whole of every result. So an InnoDB table is read in pages, which
 * are ranges of its primary key within one snapshot. Their bounds stay on the server, in the variables
 * @low0, @high0 and so on, so that no value has to be written as SQL. */
#include "database/odbc.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "database/mysql.h"

enum { PAGE_ROWS = 2000, UINT64_DIGITS = 20 };

static void refine_type(const char *type_name, struct type *type)
{
    if (strcasecmp(type_name, "timestamp") == 0)
        type->kind = TYPE_TIMESTAMP;
    if (strcasecmp(type_name, "bit") == 0 && type->kind == TYPE_BYTES)
        *type = (struct type){.kind = TYPE_DECIMAL, .precision = UINT64_DIGITS};
}

void odbc_add_mysql_cell(struct odbc *odbc, size_t column, struct buffer *text, struct packed_writer *row)
{
    const struct odbc_column *own = &odbc->columns[column];
    if (own->kind == TYPE_DECIMAL && own->c_type == SQL_C_BINARY)
        mysql_add_bits(row, own->kind, buffer_bytes(text));
    else
        odbc_add_cell(odbc, column, text, row);
}

/* Only a prepared statement gives a FLOAT in full. */
static bool execute_prepared(struct odbc *odbc, const char *sql, struct error *err)
{
    odbc->call.SQLFreeStmt(odbc->statement, SQL_CLOSE);
    return db_check_interrupt(&odbc->db, err) &&
           odbc_check(odbc, odbc->call.SQLPrepare(odbc->statement, (SQLCHAR *)sql, SQL_NTS), err) &&
           odbc_check(odbc, odbc->call.SQLExecute(odbc->statement), err);
}

/* " AND (a > @low0 OR a = @low0 AND (b >= @low1))". The optimizer uses no index for (a, b) >= (...). */
static void add_bound(const struct odbc *odbc, const char *variable, const char *order,
                      const char *last_order, struct buffer *sql)
{
    const struct strings *key = &odbc->pages.key;
    for (size_t i = 0; i < key->count; i++) {
        bool is_last = i + 1 == key->count;
        buffer_add_string(sql, " AND (");
        db_add_name(&odbc->db, sql, key->items[i]);
        buffer_format(sql, " %s @%s%zu", is_last ? last_order : order, variable, i);
        if (is_last)
            break;
        buffer_add_string(sql, " OR ");
        db_add_name(&odbc->db, sql, key->items[i]);
        buffer_format(sql, " = @%s%zu", variable, i);
    }
    for (size_t i = 0; i < key->count; i++)
        buffer_add_char(sql, ')');
}

/* Sets @high to the key at which the next page will start, or finds that this one is the last. */
static bool find_page_end(struct odbc *odbc, const char *from, struct error *err)
{
    struct odbc_pages *pages = &odbc->pages;
    struct buffer sql = {0}, names = {0};
    struct db_result found = {0};
    for (size_t i = 0; i < pages->key.count; i++) {
        buffer_add_string(&names, i ? ", " : "");
        db_add_name(&odbc->db, &names, pages->key.items[i]);
        buffer_format(&sql, "%s @high%zu := ", i ? "," : "SELECT", i);
        db_add_name(&odbc->db, &sql, pages->key.items[i]);
    }
    buffer_format(&sql, " FROM (SELECT %s %s ORDER BY %s LIMIT 1 OFFSET %d) AS bound", buffer_string(&names),
                  from, buffer_string(&names), PAGE_ROWS);
    bool ok = db_query_buffer(&odbc->db, &sql, &found, err);
    pages->is_last = !found.cells.count;
    db_result_free(&found);
    buffer_free(&names);
    return ok;
}

static bool start_page(struct odbc *odbc, struct error *err)
{
    struct odbc_pages *pages = &odbc->pages;
    struct buffer advance = {0}, from = {0}, select = {0};
    for (size_t i = 0; i < pages->key.count; i++)
        buffer_format(&advance, "%s @low%zu = @high%zu", i ? "," : "SET", i, i);
    buffer_format(&from, "FROM %s WHERE TRUE", buffer_string(&pages->table));
    if (pages->count++)
        add_bound(odbc, "low", ">", ">=", &from);
    bool ok =
        db_query_buffer(&odbc->db, &advance, NULL, err) && find_page_end(odbc, buffer_string(&from), err);
    buffer_format(&select, "SELECT * %s", buffer_string(&from));
    if (!pages->is_last)
        add_bound(odbc, "high", "<", "<", &select);
    ok = ok && execute_prepared(odbc, buffer_string(&select), err);
    buffer_free(&select);
    buffer_free(&from);
    return ok;
}

/* Leaves the key empty for what cannot be read in pages: another engine has no snapshot, and the order of
 * some types is not that in which they compare with a variable. */
static bool plan_pages(struct odbc *odbc, const struct db_scan *scan, struct error *err)
{
    struct odbc_pages *pages = &odbc->pages;
    struct buffer sql = {0}, filter = {0};
    struct db_result found = {0};
    db_add_table(&odbc->db, &pages->table, scan->schema, scan->table);
    mysql_add_table_filter(&filter, scan);
    buffer_format(&sql,
                  "SELECT COUNT(*) FROM %s HAVING EXISTS (SELECT 1 FROM information_schema.tables WHERE %s"
                  " AND engine = 'InnoDB') AND NOT EXISTS (SELECT 1 FROM information_schema.columns WHERE %s"
                  " AND column_key = 'PRI' AND data_type IN ('enum', 'set', 'bit', 'float'))",
                  buffer_string(&pages->table), buffer_string(&filter), buffer_string(&filter));
    const struct db_table table = {.schema = (char *)scan->schema, .name = (char *)scan->table};
    bool ok = db_query_buffer(&odbc->db, &sql, &found, err) &&
              (!found.cells.count || db_primary_key(&odbc->db, &table, &pages->key, err));
    if (found.cells.count)
        pages->expected_rows = strtoull(found.cells.items[0], NULL, 10);
    db_result_free(&found);
    buffer_free(&filter);
    return ok;
}

bool odbc_begin_mariadb(struct odbc *odbc, const struct db_scan *scan, const char *select,
                        struct db_layout *out, struct error *err)
{
    if (!mysql_begin_reading(&odbc->db, err) || (scan->table && !plan_pages(odbc, scan, err)))
        return false;
    if (!odbc->pages.key.count && !scan->has_few_rows)
        log_warning("this ODBC driver holds all the rows of anything but an InnoDB table with a primary key, "
                    "whatever --memory says; a mysql:// URL does not");
    return (odbc->pages.key.count ? start_page(odbc, err) : execute_prepared(odbc, select, err)) &&
           odbc_describe(odbc, refine_type, &out->columns, err);
}

bool odbc_begin_mysql(struct odbc *odbc, const struct db_scan *scan, const char *select,
                      struct db_layout *out, struct error *err)
{
    (void)scan;
    return mysql_begin_reading(&odbc->db, err) && execute_prepared(odbc, select, err) &&
           odbc_describe(odbc, refine_type, &out->columns, err);
}

bool odbc_turn_mysql_page(struct odbc *odbc, bool *has_more, struct error *err)
{
    const struct odbc_pages *pages = &odbc->pages;
    uint64_t rows = odbc->db.packed.last_number;
    if (!pages->key.count)
        return mysql_check_warnings(&odbc->db, err);
    *has_more = !pages->is_last && pages->count <= pages->expected_rows / PAGE_ROWS;
    if (*has_more)
        return start_page(odbc, err);
    if (rows == pages->expected_rows)
        return true;
    error_put(err, ERROR_SYSTEM, "the table has %" PRIu64 " rows, but its pages had %" PRIu64,
              pages->expected_rows, rows);
    return error_hint(err, "nothing was published; use a mysql:// URL");
}

#include "database/driver.h"

#include <stdlib.h>

#include "base/memory.h"

/* How well a name fits a table; the better fit wins. */
enum fit { FIT_NONE, FIT_NOT_VISIBLE, FIT_CASELESS, FIT_EXACT };

/* Where `apply` keeps its own records. */
static const char *const own_tables[] = {"snapcdc_tables",
                                         "snapcdc_positions",
                                         "snapcdc_passages",
                                         "snapcdc_failed",
                                         "snapcdc_last_records",
                                         "snapcdc_versions",
                                         NULL};

void db_tables_add(struct db_tables *tables, struct db_table table)
{
    table.schema = memory_string(table.schema);
    table.name = memory_string(table.name);
    table.is_system |= text_find(own_tables, bytes_of(table.name)) >= 0 ||
                       (!*table.schema && strncmp(table.name, "sqlite_", strlen("sqlite_")) == 0);
    tables->items = memory_grow(tables->items, &tables->capacity, tables->count + 1, sizeof table);
    tables->items[tables->count++] = table;
}

void db_tables_free(struct db_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        free(tables->items[i].schema);
        free(tables->items[i].name);
    }
    free(tables->items);
    *tables = (struct db_tables){0};
}

bool db_query_tables(struct db *db, const char *sql, struct db_tables *out, struct error *err)
{
    struct db_result result = {0};
    bool ok = db_query(db, sql, &result, err);
    for (size_t row = 0; ok && row < db_result_rows(&result); row++) {
        char **cells = result.cells.items + row * result.width;
        db_tables_add(out, (struct db_table){cells[0], cells[1], *cells[2] == '1', *cells[3] == '1',
                                             *cells[4] == '1', *cells[5] == '1'});
    }
    db_result_free(&result);
    return ok;
}

static int compare_tables(const void *a, const void *b)
{
    const struct db_table *first = a, *second = b;
    int order = strcmp(first->schema, second->schema);
    return order ? order : strcmp(first->name, second->name);
}

bool db_list_tables(struct db *db, struct db_tables *out, struct error *err)
{
    bool ok = db->driver->list_tables(db, out, err);
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, compare_tables);
    return ok;
}

bool db_primary_key(struct db *db, const struct db_table *table, struct strings *out, struct error *err)
{
    return table->is_view || db->driver->primary_key(db, table, out, err);
}

char *db_table_label(const struct db_table *table)
{
    return memory_format("%s%s%s", table->schema, *table->schema ? "." : "", table->name);
}

/* Splits at dots outside double quotes, and takes the quotes off. */
static void split_name(const char *name, struct strings *parts)
{
    struct buffer part = {0};
    for (bool is_quoted = false;; name++) {
        if (!*name || (*name == '.' && !is_quoted)) {
            strings_add(parts, buffer_bytes(&part));
            part.size = 0;
        } else if (*name != '"' || (is_quoted && name[1] == '"' && name++)) {
            buffer_add_char(&part, *name);
        } else {
            is_quoted = !is_quoted;
        }
        if (!*name)
            break;
    }
    buffer_free(&part);
}

static enum fit fit_word(const char *given, const char *own)
{
    if (strcmp(given, own) == 0)
        return FIT_EXACT;
    return text_equal_caseless(bytes_of(given), bytes_of(own)) ? FIT_CASELESS : FIT_NONE;
}

static enum fit fit_table(const struct db_table *table, const char *whole, const struct strings *parts)
{
    enum fit bare = fit_word(whole, table->name), qualified = FIT_NONE;
    if (parts->count == 1)
        bare = MAX_OF(bare, fit_word(parts->items[0], table->name));
    if (parts->count == 2)
        qualified = MIN_OF(fit_word(parts->items[0], table->schema), fit_word(parts->items[1], table->name));
    return MAX_OF(qualified, table->is_visible ? bare : MIN_OF(bare, FIT_NOT_VISIBLE));
}

static bool refuse_name(const char *name, const struct db_table *near, struct error *err)
{
    char *label = near ? db_table_label(near) : NULL;
    error_put(err, ERROR_SYSTEM, "there is no table or view %s", name);
    if (label)
        error_put_hint(err, "the nearest is %s", label);
    else
        error_put_hint(err, "check the database in the URL, and that its user may read the table");
    free(label);
    return false;
}

static const struct db_table *find_nearest(const struct db_tables *tables, const char *name)
{
    const struct db_table *nearest = NULL;
    size_t least = 3;
    for (const struct db_table *table = tables->items; table < tables->items + tables->count; table++) {
        size_t distance = text_distance(bytes_of(name), bytes_of(table->name));
        if (distance < least && !table->is_system) {
            least = distance;
            nearest = table;
        }
    }
    return nearest;
}

bool db_find_table(const struct db_tables *tables, const char *name, const struct db_table **out,
                   struct error *err)
{
    struct strings parts = {0};
    const struct db_table *rival = NULL;
    enum fit best = FIT_NONE;
    split_name(name, &parts);
    *out = NULL;
    for (size_t i = 0; i < tables->count; i++) {
        enum fit fit = fit_table(&tables->items[i], name, &parts);
        if (fit > best) {
            best = fit;
            *out = &tables->items[i];
            rival = NULL;
        } else if (fit == best) {
            rival = &tables->items[i];
        }
    }
    if (!*out)
        *out = find_nearest(tables, parts.items[parts.count - 1]);
    strings_free(&parts);
    if (best <= FIT_NOT_VISIBLE)
        return refuse_name(name, *out, err);
    if (!rival)
        return true;
    error_put(err, ERROR_USAGE, "%s could be %s.%s or %s.%s", name, (*out)->schema, (*out)->name,
              rival->schema, rival->name);
    return error_hint(err, "give the schema too, in the letter case shown");
}

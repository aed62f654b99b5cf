#include "row/filter_table.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"

enum { EXACT_DIGITS = 15, NUMBER_LIMIT_BYTES = 512 };

struct table {
    sqlite3_vtab base;
    const struct filter_row *row;
};

static int connect_table(sqlite3 *db, void *row, int argument_count, const char *const *arguments,
                         sqlite3_vtab **out, char **message)
{
    struct buffer sql = {0};
    (void)argument_count;
    (void)arguments;
    (void)message;
    /* TEXT makes the 7 of `code in ('A', 7)` text too. */
    buffer_add_string(&sql, "CREATE TABLE x (");
    for (size_t i = 0; i < ((const struct filter_row *)row)->count; i++)
        buffer_format(&sql, "number_%zu, text_%zu TEXT, ", i, i);
    buffer_add_string(&sql, "unused)"); /* a table needs a column */
    int status = sqlite3_declare_vtab(db, buffer_string(&sql));
    buffer_free(&sql);
    if (status == SQLITE_OK) {
        struct table *table = memory_new(1, sizeof *table);
        table->row = row;
        *out = &table->base;
    }
    return status;
}

static int disconnect_table(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

static int choose_index(sqlite3_vtab *table, sqlite3_index_info *info)
{
    (void)table;
    (void)info;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **out)
{
    (void)table;
    *out = memory_new(1, sizeof **out);
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    free(cursor);
    return SQLITE_OK;
}

static int start_cursor(sqlite3_vtab_cursor *cursor, int index, const char *index_name, int count,
                        sqlite3_value **values)
{
    (void)cursor;
    (void)index;
    (void)index_name;
    (void)count;
    (void)values;
    return SQLITE_OK;
}

/* Moving on always succeeds, and the cursor is never at the end. Both answers are 0. */
static int answer_zero(sqlite3_vtab_cursor *cursor)
{
    (void)cursor;
    return 0;
}

/* The usual case, which strtod() is slow for. Up to 15 digits and their power of ten are exact as
 * doubles, so one division rounds correctly. */
static bool give_short_number(sqlite3_context *result, struct bytes text)
{
    int64_t digits = 0, divisor = 0;
    bool is_negative = text.data[0] == '-';
    if (text.size > EXACT_DIGITS || !isdigit((unsigned char)text.data[text.size - 1]))
        return false;
    for (size_t i = is_negative; i < text.size; i++) {
        unsigned digit = (unsigned)text.data[i] - '0';
        if (digit > 9 && (text.data[i] != '.' || divisor))
            return false;
        digits = digit > 9 ? digits : digits * 10 + digit;
        divisor = digit > 9 ? 1 : divisor * 10;
    }
    digits = is_negative ? -digits : digits;
    if (divisor)
        sqlite3_result_double(result, (double)digits / (double)divisor);
    else
        sqlite3_result_int64(result, digits);
    return true;
}

/* For text that is a decimal number, or true or false. */
static bool give_number(sqlite3_context *result, struct bytes text)
{
    char copy[NUMBER_LIMIT_BYTES], *end;
    int64_t whole;
    if (text.size && give_short_number(result, text))
        return true;
    text = text_trim(text);
    if (!text.size || text.size >= sizeof copy)
        return false;
    if (isalpha((unsigned char)text.data[0])) {
        whole = text.size == 4 && strncasecmp(text.data, "true", 4) == 0;
        if (!whole && !(text.size == 5 && strncasecmp(text.data, "false", 5) == 0))
            return false;
    } else if (!text_to_int64(text, &whole)) {
        *(char *)mempcpy(copy, text.data, text.size) = '\0';
        double real = strtod(copy, &end);
        /* strtod() also reads hex and infinity. */
        if (end != copy + text.size || strpbrk(copy, "xXnN"))
            return false;
        sqlite3_result_double(result, real);
        return true;
    }
    sqlite3_result_int64(result, whole);
    return true;
}

static int read_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column)
{
    const struct filter_row *row = ((struct table *)cursor->pVtab)->row;
    struct bytes text = (size_t)column / 2 < row->count ? row->values[column / 2] : (struct bytes){0};
    if (text.data && (column % 2 || !give_number(result, text)))
        sqlite3_result_text(result, text.data, (int)text.size, SQLITE_STATIC);
    return SQLITE_OK;
}

static int read_rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *rowid)
{
    (void)cursor;
    *rowid = 0;
    return SQLITE_OK;
}

int filter_table_create(sqlite3 *db, const struct filter_row *row)
{
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = choose_index,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start_cursor,
                                          .xNext = answer_zero,
                                          .xEof = answer_zero,
                                          .xColumn = read_column,
                                          .xRowid = read_rowid};
    int status = sqlite3_create_module(db, FILTER_TABLE, &module, (void *)row);
    return status ? status : sqlite3_exec(db, "SELECT 1 FROM " FILTER_TABLE " LIMIT 0", NULL, NULL, NULL);
}

#include "apply/sql/sql.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/memory.h"
#include "row/calendar.h"
#include "json/number.h"

void sql_add_string(struct sql *sql, struct bytes text)
{
    const char *prefix = sql->connection->dialect->string_prefix;
    buffer_add_string(&sql->text, prefix ? prefix : "");
    char *to = buffer_reserve(&sql->text, 2 * text.size + 2);
    *to++ = '\'';
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '\'')
            *to++ = '\'';
        else if (prefix && (c == '\\' || !c))
            *to++ = '\\';
        *to++ = (char)(c ? c : '0');
    }
    *to++ = '\'';
    sql->text.size = (size_t)(to - sql->text.data);
}

static void add_list(struct sql *sql, const char *format, va_list arguments)
{
    const struct db *db = sql->connection->db;
    for (const char *at = format; *at; at++) {
        if (*at != '%') {
            buffer_add_char(&sql->text, (char)(*at == ';' ? '\0' : *at));
        } else if (*++at == 's') {
            buffer_add_string(&sql->text, va_arg(arguments, const char *));
        } else if (*at == 'N') {
            db_add_name(db, &sql->text, va_arg(arguments, const char *));
        } else if (*at == 'L') {
            sql_add_string(sql, bytes_of(va_arg(arguments, const char *)));
        } else if (*at == 'd') {
            text_add_int64(&sql->text, va_arg(arguments, int64_t));
        } else {
            const struct table_name *table = va_arg(arguments, const struct table_name *);
            db_add_table(db, &sql->text, table->schema, table->name);
        }
    }
}

void sql_add(struct sql *sql, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_list(sql, format, arguments);
    va_end(arguments);
}

void sql_add_columns(struct sql *sql, const struct table_column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sql_add(sql, i ? ", %N" : "%N", columns[i].name);
}

void sql_end_table(struct sql *sql)
{
    sql_add(sql, ")");
    if (sql->connection->dialect->add_table_options)
        sql->connection->dialect->add_table_options(sql);
    sql_add(sql, ";");
}

bool sql_execute(struct sql *sql, struct db_result *out, struct error *err)
{
    const char *text = buffer_string(&sql->text);
    for (const char *at = text; at < text + sql->text.size; at += strlen(at) + 1)
        if (at[strspn(at, " ")] && !connection_query(sql->connection, at, out, err))
            return false;
    return true;
}

bool sql_finish(struct sql *sql, struct db_result *out, struct error *err)
{
    bool ok = sql_execute(sql, out, err);
    buffer_free(&sql->text);
    return ok;
}

bool sql_run(struct connection *connection, struct db_result *out, struct error *err, const char *format, ...)
{
    struct sql sql = {.connection = connection};
    va_list arguments;
    va_start(arguments, format);
    add_list(&sql, format, arguments);
    va_end(arguments);
    return sql_finish(&sql, out, err);
}

bool sql_decode_binary(struct buffer *out, const struct value *value)
{
    size_t size = out->size;
    if (value->kind == VALUE_TEXT && text_from_base64(out, value_bytes(value)))
        return true;
    out->size = size;
    return false;
}

struct value sql_time_value(const struct dialect *dialect, const struct table_column *column, int64_t ts_ms,
                            struct arena *arena)
{
    if (column->form == FORM_NUMBER)
        return number_from_int64(ts_ms, arena);
    int fraction = (int)((ts_ms % 1000 + 1000) % 1000);
    struct value whole = calendar_text((struct type){.kind = TYPE_LOCAL_TIMESTAMP, .scale = 3}, ts_ms, arena);
    const char *dot = memchr(whole.text, '.', whole.size);
    char *text =
        memory_format("%.*s.%03dZ", dot ? (int)(dot - whole.text) : (int)whole.size, whole.text, fraction);
    struct bytes time = bytes_of(text);
    if (column->form == FORM_TIME && dialect->time_size)
        time.size = MIN_OF(time.size, dialect->time_size(column));
    time = arena_copy(arena, time);
    free(text);
    return value_of(VALUE_TEXT, time);
}

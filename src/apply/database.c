#include "apply/database.h"

#include <stdarg.h>
#include <stdlib.h>

static bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

bool database_from_url(const char *url, enum database_use use, struct database **out, struct error *err)
{
    if (starts_with(url, "postgresql://") || starts_with(url, "postgres://"))
        return postgres_open(url, out, err);
    const char *path = starts_with(url, "sqlite:") ? url + strlen("sqlite:") : "";
    if (!*path) {
        error_put(err, ERROR_USAGE, "--to names neither a PostgreSQL database nor a SQLite file");
        return error_hint(err, "write postgresql://USER@HOST/DATABASE or sqlite:FILE");
    }
    *out = sqlite_open(path, use);
    return true;
}

int64_t answer_number(const struct answer *answer, size_t row, size_t column)
{
    return strtoll(answer_text(answer, row, column), NULL, 10);
}

void answer_free(struct answer *answer)
{
    strings_free(&answer->cells);
    *answer = (struct answer){0};
}

static void add_name(struct buffer *sql, const char *name)
{
    buffer_add_char(sql, '"');
    text_add_expanded(sql, name, "\"", "\"\"");
    buffer_add_char(sql, '"');
}

void sql_add(struct buffer *sql, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%') {
            buffer_add_char(sql, *at);
        } else if (*++at == 's') {
            buffer_add_string(sql, va_arg(arguments, const char *));
        } else if (*at == 'N') {
            add_name(sql, va_arg(arguments, const char *));
        } else {
            const struct table_name *table = va_arg(arguments, const struct table_name *);
            add_name(sql, table->schema);
            buffer_add_char(sql, '.');
            add_name(sql, table->name);
        }
    }
    va_end(arguments);
}

void sql_add_columns(struct buffer *sql, const struct table_column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sql_add(sql, i ? ", %N" : "%N", columns[i].name);
}

bool sql_run(struct database *db, struct buffer *sql, struct error *err)
{
    bool ok = db->run(db, buffer_string(sql), err);
    buffer_free(sql);
    return ok;
}

bool database_add_binary(struct buffer *out, const struct value *value)
{
    size_t size = out->size;
    if (value->kind == VALUE_TEXT && text_from_base64(out, value_bytes(value)))
        return true;
    out->size = size;
    return false;
}

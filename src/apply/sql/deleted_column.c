#include "apply/sql/deleted_column.h"

static bool is_text(const struct table_column *column)
{
    return column->form == FORM_TEXT || strstr(column->type, "text") || strstr(column->type, "char");
}

struct value deleted_column_value(const struct table_column *column, bool is_deleted)
{
    if (is_text(column))
        return value_of(VALUE_TEXT, bytes_of(is_deleted ? "True" : "False"));
    if (column->form == FORM_NUMBER)
        return value_of(VALUE_NUMBER, bytes_of(is_deleted ? "1" : "0"));
    return (struct value){.kind = is_deleted ? VALUE_TRUE : VALUE_FALSE};
}

const char *deleted_column_literal(const struct table_column *column, bool is_deleted)
{
    if (is_text(column))
        return is_deleted ? "'True'" : "'False'";
    if (column->form == FORM_NUMBER)
        return is_deleted ? "1" : "0";
    return is_deleted ? "TRUE" : "FALSE";
}

void deleted_column_add_is_live(const struct table_column *column, struct sql *sql)
{
    if (!column)
        return;
    const char *live = deleted_column_literal(column, false);
    if (is_text(column))
        sql_add(sql, " AND lower(coalesce(t.%N, '')) NOT IN ('true', 't', '1', 'y', 'yes')", column->name);
    else
        sql_add(sql, " AND coalesce(t.%N, %s) = %s", column->name, live, live);
}

#include "apply/sql/connection.h"

#include <stdlib.h>

#include "apply/sql/sql.h"
#include "base/memory.h"

const struct dialect *connection_dialect(const char *url)
{
    static const struct dialect *const dialects[] = {&postgres_dialect, &mysql_dialect, &sqlite_dialect};
    for (size_t i = 0; i < COUNT_OF(dialects); i++)
        for (const char *const *scheme = dialects[i]->schemes; *scheme; scheme++)
            if (strncasecmp(url, *scheme, strlen(*scheme)) == 0)
                return dialects[i];
    return NULL;
}

bool connection_new(const char *url, enum db_access access, struct connection **out, struct error *err)
{
    const struct dialect *dialect = connection_dialect(url);
    struct db *db = NULL;
    if (!db_open(url, access, &db, err))
        return false;
    *out = memory_new(1, dialect->size);
    **out = (struct connection){.dialect = dialect, .url = url, .access = access, .db = db};
    return true;
}

void connection_close(struct connection *connection)
{
    connection->dialect->free(connection);
    db_close(connection->db);
    free(connection);
}

bool connection_connect(struct connection *connection, struct error *err)
{
    if (connection->is_connected)
        return true;
    connection->is_connected =
        (connection->db || db_open(connection->url, connection->access, &connection->db, err)) &&
        connection->dialect->connect(connection, err);
    connection->was_connected |= connection->is_connected;
    if (!connection->is_connected)
        connection_disconnect(connection);
    return connection->is_connected;
}

void connection_disconnect(struct connection *connection)
{
    db_close(connection->db);
    connection->db = NULL;
    connection->is_connected = false;
}

bool connection_query(struct connection *connection, const char *text, struct db_result *out,
                      struct error *err)
{
    connection->timed_out = connection->refused_duplicate = false;
    return connection->dialect->check(connection, db_query(connection->db, text, out, err), err);
}

bool connection_describe(struct connection *connection, const char *query, struct table_name table,
                         struct db_result *out, struct error *err)
{
    struct sql sql = {.connection = connection};
    for (const char *at = query; at && *at; at++) {
        if (*at == '$')
            sql_add(&sql, "%L", *++at == '1' ? table.schema : table.name);
        else
            buffer_add_char(&sql.text, *at);
    }
    return sql_finish(&sql, out, err);
}

bool connection_load_begin(struct connection *connection, struct table_name table,
                           const struct table_column *columns, size_t count, struct error *err)
{
    connection->load_columns = columns;
    connection->load_width = count;
    connection->refused_row = 0;
    connection->refused_duplicate = false;
    return connection->dialect->load_begin(connection, table, err);
}

int64_t result_number(const struct db_result *result, size_t row, size_t column)
{
    return strtoll(db_result_text(result, row, column), NULL, 10);
}

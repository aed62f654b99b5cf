/* Rows are written as the VALUES of an INSERT. LOAD DATA LOCAL reads the same text faster, so a long list is
 * tried that way first, if the server allows it. But it turns errors in the data into warnings and goes on,
 * so after any warning it is undone, and the INSERT decides. */
#include "apply/sql/mysql.h"

#include <stdlib.h>

#include "base/memory.h"
#include "database/mysql.h"

enum { STATEMENT_BYTES = 512 * 1024, PACKET_HEADER_BYTES = 16, LOAD_DATA_ROWS = 100 };

/* It has no spelling for X'00' or for a bare number. */
static void write_load_data(struct mysql_connection *my, struct table_name table)
{
    const struct connection *connection = &my->base;
    bool usable = my->local_infile;
    for (size_t i = 0; i < connection->load_width; i++)
        usable = usable && connection->load_columns[i].form != FORM_BINARY &&
                 my->types[i].family != FAMILY_BIT && my->types[i].family != FAMILY_YEAR;
    my->load_data.connection = &my->base;
    my->load_data.text.size = 0;
    if (!usable)
        return;
    sql_add(&my->load_data,
            "SAVEPOINT load_data; LOAD DATA LOCAL INFILE 'rows' INTO TABLE %T CHARACTER SET utf8mb4"
            " FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY %L ESCAPED BY %L"
            " LINES STARTING BY '(' TERMINATED BY '),' (",
            &table, "'", "\\");
    sql_add_columns(&my->load_data, connection->load_columns, connection->load_width);
    sql_add(&my->load_data, "); SELECT row_count(), @@warning_count");
}

bool mysql_load_begin(struct connection *connection, struct table_name table, struct error *err)
{
    struct mysql_connection *my = (struct mysql_connection *)connection;
    (void)err;
    my->types = memory_resize(my->types, connection->load_width + 1, sizeof *my->types);
    for (size_t i = 0; i < connection->load_width; i++)
        my->types[i] = mysql_parse_type(connection->load_columns[i].type);
    my->insert.connection = connection;
    my->insert.text.size = my->rows = my->sent_rows = 0;
    my->failed = false;
    sql_add(&my->insert, "INSERT INTO %T (", &table);
    sql_add_columns(&my->insert, connection->load_columns, connection->load_width);
    sql_add(&my->insert, ") VALUES ");
    my->head_bytes = my->insert.text.size;
    write_load_data(my, table);
    return true;
}

/* Even in strict mode, a decimal that is rounded or text that loses trailing spaces earns only a note. */
static bool check_warnings(struct connection *connection, struct error *err)
{
    enum { CODE = 1, MESSAGE };
    static const char *const changed_data[] = {"1264", "1265", "1292", "1299", "1300", "1366", "1406", NULL};
    struct db_result warnings = {0};
    bool ok = connection_query(connection, "SHOW WARNINGS", &warnings, err);
    for (size_t i = 0; ok && i < db_result_rows(&warnings); i++)
        if (text_find(changed_data, bytes_of(db_result_text(&warnings, i, CODE))) >= 0)
            ok = error_set(err, ERROR_INPUT, "MySQL: %s", db_result_text(&warnings, i, MESSAGE));
    db_result_free(&warnings);
    return ok;
}

/* Unless *loaded, it has changed nothing. */
static bool try_load_data(struct mysql_connection *my, bool *loaded, struct error *err)
{
    enum { ROWS, WARNINGS };
    struct mysql *driver = (struct mysql *)my->base.db;
    struct buffer *text = &my->insert.text;
    struct db_result counts = {0};
    buffer_add_char(text, ',');
    driver->infile = bytes_from(buffer_bytes(text), my->head_bytes);
    bool ran = sql_execute(&my->load_data, &counts, err);
    driver->infile = (struct bytes){0};
    text->size--;
    *loaded = ran && (size_t)result_number(&counts, 0, ROWS) == my->rows - my->sent_rows &&
              !result_number(&counts, 0, WARNINGS);
    db_result_free(&counts);
    if (*loaded || (!ran && err->kind == ERROR_RETRY))
        return *loaded;
    return sql_run(&my->base, NULL, err, "ROLLBACK TO SAVEPOINT load_data");
}

static bool send_rows(struct mysql_connection *my, struct error *err)
{
    struct connection *connection = &my->base;
    bool loaded = false;
    if (my->load_data.text.size && my->rows - my->sent_rows >= LOAD_DATA_ROWS &&
        !try_load_data(my, &loaded, err))
        return false;
    bool ok = loaded || (connection_query(connection, buffer_string(&my->insert.text), NULL, err) &&
                         check_warnings(connection, err));

    /* The number counts within the statement, and would mislead whoever reads the error later. */
    char *place = ok ? NULL : strstr(err->message, " at row ");
    if (place) {
        char *end = NULL;
        connection->refused_row = my->sent_rows + strtoul(place + strlen(" at row "), &end, 10);
        memmove(place, end, strlen(end) + 1);
    }
    my->sent_rows = my->rows;
    my->insert.text.size = my->head_bytes;
    return ok;
}

static bool add_row(struct mysql_connection *my, const struct value *values, struct error *err)
{
    struct buffer *text = &my->insert.text;
    arena_reset(&my->arena);
    buffer_add_string(text, my->rows > my->sent_rows ? ",(" : "(");
    for (size_t i = 0; i < my->base.load_width; i++) {
        if (!mysql_add_value(my, i, &values[i], err)) {
            my->base.refused_row = my->rows + 1;
            return false;
        }
        buffer_add_char(text, i + 1 < my->base.load_width ? ',' : ')');
    }
    return true;
}

/* The server would drop the connection at a longer statement, every time it came. */
static bool load_row(struct mysql_connection *my, const struct value *values, struct error *err)
{
    struct buffer *text = &my->insert.text;
    size_t start = text->size;
    if (!add_row(my, values, err))
        return false;
    if (text->size + PACKET_HEADER_BYTES <= my->packet_bytes) {
        my->rows++;
        return text->size < STATEMENT_BYTES || send_rows(my, err);
    }
    if (my->rows > my->sent_rows) {
        text->size = start;
        return send_rows(my, err) && load_row(my, values, err);
    }
    error_put(err, ERROR_SYSTEM, "a row takes %zu bytes as SQL, and the server's max_allowed_packet is %zu",
              text->size, my->packet_bytes);
    return error_hint(err, "nothing is lost: raise max_allowed_packet, and run the command again");
}

void mysql_load_row(struct connection *connection, const struct value *values)
{
    struct mysql_connection *my = (struct mysql_connection *)connection;
    my->failed = my->failed || !load_row(my, values, &my->error);
}

bool mysql_load_end(struct connection *connection, struct error *err)
{
    struct mysql_connection *my = (struct mysql_connection *)connection;
    if (!my->failed)
        return my->rows == my->sent_rows || send_rows(my, err);
    *err = my->error;
    return false;
}

/* A scan is a prepared statement, whose rows are read from the socket one by one. Its binary results are
 * exact, where the text ones round a FLOAT to six digits. */
#include "database/mysql.h"

#include <stdlib.h>

#include "base/memory.h"
#include "row/type_limits.h"

enum { BINARY_CHARSET = 63, MICROSECOND_DIGITS = 6, UINT64_DIGITS = 20, FIRST_ROOM_BYTES = 256 };

struct cell {
    struct type type;
    bool is_bits;
    union {
        int64_t integer;
        float single;
        double real;
    } number;
    struct buffer text;
    unsigned long size;
    my_bool is_null;
};

struct mysql_scan {
    MYSQL_STMT *statement;
    size_t width;
    struct cell *cells;
    MYSQL_BIND *binds;
    bool needs_binding; /* the statement does not know the buffers as they are now */
};

/* Hex means the same under every sql_mode. */
void mysql_add_table_filter(struct buffer *sql, const struct db_scan *scan)
{
    buffer_add_string(sql, "table_schema = _utf8mb4 x'");
    text_add_hex(sql, bytes_of(scan->schema));
    buffer_add_string(sql, "' AND table_name = _utf8mb4 x'");
    text_add_hex(sql, bytes_of(scan->table));
    buffer_add_char(sql, '\'');
}

bool mysql_begin_reading(struct db *db, struct error *err)
{
    if (db->is_reading)
        return true;
    /* The server gives up on a reader that pauses for net_write_timeout. The snapshot is taken by the
     * query itself, once it has its locks, and so after any ALTER that it waits for. */
    return db_query(
               db,
               "SET time_zone = '+00:00', sql_select_limit = 18446744073709551615, net_write_timeout = 3600,"
               " sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', '')",
               NULL, err) &&
           db_query(db, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", NULL, err) &&
           db_query(db, "START TRANSACTION READ ONLY", NULL, err);
}

static bool fail(struct mysql *my, struct error *err)
{
    MYSQL_STMT *statement = my->scan->statement;
    return mysql_fail(my, my->call.mysql_stmt_errno(statement), my->call.mysql_stmt_sqlstate(statement),
                      my->call.mysql_stmt_error(statement), err);
}

/* MariaDB sends its JSON and UUID as text, with a note. */
static bool has_attribute(const struct mysql *my, const MYSQL_FIELD *field, enum mariadb_field_attr_t kind,
                          const char *word)
{
    MARIADB_CONST_STRING text = {0};
    return my->call.mariadb_field_attr(&text, field, kind) == 0 &&
           bytes_equal((struct bytes){text.str, text.length}, bytes_of(word));
}

static struct type field_type(const struct mysql *my, const MYSQL_FIELD *field)
{
    const struct type uint64 = {.kind = TYPE_DECIMAL, .precision = UINT64_DIGITS};
    bool is_unsigned = field->flags & UNSIGNED_FLAG;
    int32_t scale = (int32_t)field->decimals;
    switch (field->type) {
    case MYSQL_TYPE_TINY:
        return (struct type){.kind = TYPE_INT32, .precision = SMALLINT_DIGITS};
    case MYSQL_TYPE_SHORT:
        return (struct type){.kind = TYPE_INT32, .precision = is_unsigned ? 0 : SMALLINT_DIGITS};
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_YEAR:
        return (struct type){.kind = TYPE_INT32};
    case MYSQL_TYPE_LONG:
        return (struct type){.kind = is_unsigned ? TYPE_INT64 : TYPE_INT32};
    case MYSQL_TYPE_LONGLONG:
        return is_unsigned ? uint64 : (struct type){.kind = TYPE_INT64};
    case MYSQL_TYPE_BIT:
        return field->length == 64 ? uint64
                                   : (struct type){.kind = field->length == 1 ? TYPE_BOOLEAN : TYPE_INT64};
    case MYSQL_TYPE_FLOAT:
        return (struct type){.kind = TYPE_FLOAT};
    case MYSQL_TYPE_DOUBLE:
        return (struct type){.kind = TYPE_DOUBLE};
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL: /* the length counts the point and the sign */
        return (struct type){.kind = TYPE_DECIMAL,
                             .precision = MAX_OF((int32_t)field->length - (scale > 0) - !is_unsigned, scale),
                             .scale = scale};
    case MYSQL_TYPE_DATE:
        return (struct type){.kind = TYPE_DATE};
    case MYSQL_TYPE_TIME:
        return (struct type){.kind = TYPE_TIME, .scale = MICROSECOND_DIGITS};
    case MYSQL_TYPE_DATETIME:
        return (struct type){.kind = TYPE_LOCAL_TIMESTAMP, .scale = MICROSECOND_DIGITS};
    case MYSQL_TYPE_TIMESTAMP:
        return (struct type){.kind = TYPE_TIMESTAMP, .scale = MICROSECOND_DIGITS};
    case MYSQL_TYPE_NULL:
        return (struct type){.kind = TYPE_UNKNOWN};
    default:
        break;
    }
    if (field->type == MYSQL_TYPE_JSON || has_attribute(my, field, MARIADB_FIELD_ATTR_FORMAT_NAME, "json"))
        return (struct type){.kind = TYPE_JSON};
    if (has_attribute(my, field, MARIADB_FIELD_ATTR_DATA_TYPE_NAME, "uuid"))
        return (struct type){.kind = TYPE_UUID};
    return (struct type){.kind = field->charsetnr == BINARY_CHARSET ? TYPE_BYTES : TYPE_TEXT};
}

static void bind_text(struct cell *cell, MYSQL_BIND *bind, size_t size)
{
    bind->buffer = buffer_reserve(&cell->text, size);
    bind->buffer_length = cell->text.capacity;
}

/* Floats and most integers come as they are, and the rest as text. */
static void bind_cell(struct cell *cell, MYSQL_BIND *bind)
{
    enum type_kind kind = cell->type.kind;
    *bind = (MYSQL_BIND){.buffer = &cell->number, .length = &cell->size, .is_null = &cell->is_null};
    if (kind == TYPE_FLOAT || kind == TYPE_DOUBLE) {
        bind->buffer_type = kind == TYPE_FLOAT ? MYSQL_TYPE_FLOAT : MYSQL_TYPE_DOUBLE;
    } else if ((kind == TYPE_INT32 || kind == TYPE_INT64) && !cell->is_bits) {
        bind->buffer_type = MYSQL_TYPE_LONGLONG;
    } else {
        bind->buffer_type = MYSQL_TYPE_BLOB;
        bind_text(cell, bind, FIRST_ROOM_BYTES);
    }
}

static bool describe(struct mysql *my, struct db_layout *out, struct error *err)
{
    struct mysql_scan *scan = my->scan;
    MYSQL_RES *metadata = my->call.mysql_stmt_result_metadata(scan->statement);
    if (!metadata)
        return db_refuse_statement(err);
    const MYSQL_FIELD *fields = my->call.mysql_fetch_fields(metadata);
    scan->width = my->call.mysql_num_fields(metadata);
    scan->cells = memory_new(scan->width, sizeof *scan->cells);
    scan->binds = memory_new(scan->width, sizeof *scan->binds);
    for (size_t i = 0; i < scan->width; i++) {
        struct cell *cell = &scan->cells[i];
        *cell =
            (struct cell){.type = field_type(my, &fields[i]), .is_bits = fields[i].type == MYSQL_TYPE_BIT};
        bind_cell(cell, &scan->binds[i]);
        columns_add(&out->columns, &(struct column){bytes_of(fields[i].name), cell->type, .declared = true});
    }
    my->call.mysql_free_result(metadata);
    scan->needs_binding = true;
    return true;
}

bool mysql_scan_begin(struct db *db, const struct db_scan *scan, const char *select, struct db_layout *out,
                      struct error *err)
{
    struct mysql *my = (struct mysql *)db;
    (void)scan;
    if (!mysql_begin_reading(db, err))
        return false;
    mysql_scan_free(my);
    my->scan = memory_new(1, sizeof *my->scan);
    MYSQL_STMT *statement = my->scan->statement = my->call.mysql_stmt_init(my->connection);
    if (my->call.mysql_stmt_prepare(statement, select, strlen(select)) != 0)
        return fail(my, err);
    if (!my->call.mysql_stmt_field_count(statement))
        return db_refuse_statement(err);
    return my->call.mysql_stmt_execute(statement) == 0 ? describe(my, out, err) : fail(my, err);
}

/* Fetches again a value that its buffer could not hold. */
static bool fetch_long(struct mysql *my, size_t column, struct error *err)
{
    struct mysql_scan *scan = my->scan;
    bind_text(&scan->cells[column], &scan->binds[column], scan->cells[column].size + 1);
    scan->needs_binding = true;
    return my->call.mysql_stmt_fetch_column(scan->statement, &scan->binds[column], (unsigned)column, 0) ==
               0 ||
           fail(my, err);
}

void mysql_add_bits(struct packed_writer *row, enum type_kind kind, struct bytes bits)
{
    uint64_t number = 0;
    for (size_t i = 0; i < bits.size; i++)
        number = number << 8 | (unsigned char)bits.data[i];
    if (kind == TYPE_BOOLEAN)
        packed_add_boolean(row, number);
    else
        packed_add_uint64(row, number);
}

static void add_cell(struct packed_writer *row, struct cell *cell)
{
    enum type_kind kind = cell->type.kind;
    cell->text.size = cell->text.data ? cell->size : 0;
    if (cell->is_bits)
        mysql_add_bits(row, kind, buffer_bytes(&cell->text));
    else if (kind == TYPE_INT32 || kind == TYPE_INT64)
        packed_add_int64(row, cell->number.integer);
    else if (kind == TYPE_FLOAT)
        packed_add_float(row, cell->number.single);
    else if (kind == TYPE_DOUBLE)
        packed_add_double(row, cell->number.real);
    else
        db_add_sql_text(row, kind, &cell->text);
    cell->text.size = 0;
}

bool mysql_check_warnings(struct db *db, struct error *err)
{
    enum { CODE = 1, MESSAGE };
    struct db_result warnings = {0};
    bool ok = db_query(db, "SHOW WARNINGS", &warnings, err);
    for (size_t row = 0; ok && row < db_result_rows(&warnings); row++)
        if (strcmp(db_result_text(&warnings, row, CODE), "1931") == 0)
            ok = db_fail(db, ERROR_SYSTEM, NULL, db_result_text(&warnings, row, MESSAGE), err);
    db_result_free(&warnings);
    return ok;
}

enum db_fetched mysql_scan_row(struct db *db, struct buffer *rows, struct error *err)
{
    struct mysql *my = (struct mysql *)db;
    struct mysql_scan *scan = my->scan;
    /* Only between rows: in some releases of libmariadb, binding sets every cell's size to 0. */
    if (scan->needs_binding && my->call.mysql_stmt_bind_result(scan->statement, scan->binds)) {
        fail(my, err);
        return DB_FETCH_FAILED;
    }
    scan->needs_binding = false;
    int status = my->call.mysql_stmt_fetch(scan->statement);
    if (status != 0 && status != MYSQL_DATA_TRUNCATED)
        return (status == MYSQL_NO_DATA ? mysql_check_warnings(db, err) : fail(my, err)) ? DB_FETCHED_END
                                                                                         : DB_FETCH_FAILED;
    struct packed_writer *row = db_begin_row(db, rows);
    for (size_t i = 0; i < scan->width; i++) {
        struct cell *cell = &scan->cells[i];
        if (cell->is_null)
            packed_add_null(row);
        else if (cell->size > LIMIT_ROW_BYTES)
            packed_refuse_size(row);
        else if (cell->text.data && cell->size >= cell->text.capacity && !fetch_long(my, i, err))
            return DB_FETCH_FAILED;
        else
            add_cell(row, cell);
    }
    packed_end_row(row);
    return DB_FETCHED_ROW;
}

void mysql_scan_free(struct mysql *my)
{
    struct mysql_scan *scan = my->scan;
    if (!scan)
        return;
    my->call.mysql_stmt_close(scan->statement);
    for (size_t i = 0; i < scan->width; i++)
        buffer_free(&scan->cells[i].text);
    free(scan->cells);
    free(scan->binds);
    free(scan);
}

#include "database/sqlite.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/stop.h"
#include "database/driver.h"

enum { STEPS_BETWEEN_CHECKS = 10000 };

struct sqlite {
    struct db db;
    char *path;
    sqlite3 *connection;
    sqlite3_stmt *scan;
    enum type_kind *kinds; /* of the scan's columns */
};

static bool parse_url(struct db *db, const char *url, struct error *err)
{
    const char *path = strchr(url, ':') + 1;
    ((struct sqlite *)db)->path = memory_string(path);
    return *path || error_set(err, ERROR_USAGE, "the URL names no file; write sqlite:FILE");
}

static bool check(struct sqlite *lite, int status, struct error *err)
{
    if (status == SQLITE_OK || status == SQLITE_DONE)
        return true;
    char *message = memory_format("%s: %s", lite->path, sqlite3_errmsg(lite->connection));
    db_fail(&lite->db, ERROR_SYSTEM, NULL, message, err);
    free(message);
    return false;
}

sqlite3 *sqlite_handle(const struct db *db)
{
    return ((const struct sqlite *)db)->connection;
}

bool sqlite_check(struct db *db, int status, struct error *err)
{
    return check((struct sqlite *)db, status, err);
}

static int is_interrupted(void *context)
{
    return ((struct db *)context)->is_interrupted;
}

static int wait_for_writer(void *context, int tries)
{
    sqlite3_sleep(MIN_OF(tries + 1, STOP_CHECK_MS));
    return !is_interrupted(context);
}

static bool open_file(struct db *db, struct error *err)
{
    struct sqlite *lite = (struct sqlite *)db;
    int flags = (db->access == DB_READ_ONLY ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE) |
                (db->access == DB_CREATE ? SQLITE_OPEN_CREATE : 0);
    if (!check(lite, sqlite3_open_v2(lite->path, &lite->connection, flags | SQLITE_OPEN_NOMUTEX, NULL), err))
        return false;
    sqlite3_progress_handler(lite->connection, STEPS_BETWEEN_CHECKS, is_interrupted, db);
    return check(lite, sqlite3_busy_handler(lite->connection, wait_for_writer, db), err);
}

static void close_file(struct db *db)
{
    struct sqlite *lite = (struct sqlite *)db;
    sqlite3_finalize(lite->scan);
    sqlite3_close(lite->connection);
    free(lite->kinds);
    free(lite->path);
}

static bool query(struct db *db, const char *sql, struct db_result *out, struct error *err)
{
    struct sqlite *lite = (struct sqlite *)db;
    sqlite3_stmt *statement = NULL;
    if (!check(lite, sqlite3_prepare_v2(lite->connection, sql, -1, &statement, NULL), err))
        return false;
    int status, width = sqlite3_column_count(statement);
    out->width = (size_t)width;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW)
        for (int i = 0; i < width; i++)
            strings_add(&out->cells, bytes_of((const char *)sqlite3_column_text(statement, i)));
    bool ok = check(lite, status, err);
    sqlite3_finalize(statement);
    return ok;
}

static bool list_tables(struct db *db, struct db_tables *out, struct error *err)
{
    return db_query_tables(db,
                           "SELECT schema, name, type = 'view', 0, type = 'shadow' OR name GLOB 'sqlite_*', 1"
                           " FROM pragma_table_list WHERE schema = 'main'",
                           out, err);
}

static bool primary_key(struct db *db, const struct db_table *table, struct strings *out, struct error *err)
{
    struct buffer sql = {0};
    buffer_add_string(&sql, "SELECT name FROM pragma_table_info('");
    text_add_expanded(&sql, table->name, "'", "''");
    buffer_add_string(&sql, "') WHERE pk ORDER BY pk");
    return db_query_column(db, &sql, out, err);
}

/* The first word that it contains decides, as it does for SQLite's affinities. */
struct type sqlite_declared_type(const char *declared)
{
    static const struct {
        const char *word;
        enum type_kind kind;
    } words[] = {
        {"INT", TYPE_INT64},   {"JSON", TYPE_JSON},    {"CHAR", TYPE_TEXT},    {"CLOB", TYPE_TEXT},
        {"TEXT", TYPE_TEXT},   {"BLOB", TYPE_BYTES},   {"REAL", TYPE_DOUBLE},  {"FLOA", TYPE_DOUBLE},
        {"DOUB", TYPE_DOUBLE}, {"BOOL", TYPE_BOOLEAN}, {"TIME", TYPE_UNKNOWN}, {"DATE", TYPE_DATE},
        {"DEC", TYPE_NUMBER},  {"NUM", TYPE_NUMBER},
    };
    for (size_t i = 0; declared && i < COUNT_OF(words); i++)
        if (strcasestr(declared, words[i].word))
            return words[i].kind == TYPE_NUMBER ? TYPE_OF_ANY_SCALE : (struct type){.kind = words[i].kind};
    return (struct type){.kind = TYPE_UNKNOWN};
}

static bool check_statement(struct sqlite *lite, const char *tail, struct error *err)
{
    sqlite3_stmt *second = NULL;
    bool is_alone = sqlite3_prepare_v2(lite->connection, tail, -1, &second, NULL) == SQLITE_OK && !second;
    sqlite3_finalize(second);
    if (!is_alone)
        return error_set(err, ERROR_USAGE, "the query has more than one statement");
    return sqlite3_stmt_readonly(lite->scan) ||
           db_fail(&lite->db, ERROR_SYSTEM, NULL, "the query would write to the database", err);
}

static bool scan_begin(struct db *db, const struct db_scan *scan, const char *select, struct db_layout *out,
                       struct error *err)
{
    struct sqlite *lite = (struct sqlite *)db;
    const char *tail = NULL;
    (void)scan;
    sqlite3_finalize(lite->scan);
    lite->scan = NULL;
    /* Reading first fixes the schema, so that the statement is not prepared again with other columns. */
    if ((!db->is_reading && !db_query(db, "BEGIN", NULL, err)) ||
        !db_query(db, "SELECT 1 FROM sqlite_master LIMIT 1", NULL, err) ||
        !check(lite, sqlite3_prepare_v2(lite->connection, select, -1, &lite->scan, &tail), err) ||
        !check_statement(lite, tail, err))
        return false;
    int width = sqlite3_column_count(lite->scan);
    free(lite->kinds);
    lite->kinds = memory_new((size_t)width, sizeof *lite->kinds);
    for (int i = 0; i < width; i++) {
        struct type type = sqlite_declared_type(sqlite3_column_decltype(lite->scan, i));
        lite->kinds[i] = type.kind;
        columns_add(&out->columns, &(struct column){.name = bytes_of(sqlite3_column_name(lite->scan, i)),
                                                    .type = type,
                                                    .declared = true});
    }
    return true;
}

void sqlite_add_integer(struct packed_writer *row, enum type_kind kind, int64_t number)
{
    if (kind == TYPE_BOOLEAN && (number == 0 || number == 1))
        packed_add_boolean(row, number);
    else
        packed_add_int64(row, number);
}

static void add_cell(struct packed_writer *row, enum type_kind kind, sqlite3_value *cell)
{
    int storage = sqlite3_value_type(cell);
    if (storage == SQLITE_INTEGER) {
        sqlite_add_integer(row, kind, sqlite3_value_int64(cell));
    } else if (storage == SQLITE_FLOAT) {
        packed_add_double(row, sqlite3_value_double(cell));
    } else if (storage == SQLITE_BLOB) {
        const char *data = sqlite3_value_blob(cell);
        packed_add_bytes(row, (struct bytes){data, (size_t)sqlite3_value_bytes(cell)});
    } else if (storage == SQLITE_TEXT) {
        const char *text = (const char *)sqlite3_value_text(cell);
        (kind == TYPE_JSON ? packed_add_json
                           : packed_add_text)(row, (struct bytes){text, (size_t)sqlite3_value_bytes(cell)});
    } else {
        packed_add_null(row);
    }
}

static enum db_fetched scan_row(struct db *db, struct buffer *rows, struct error *err)
{
    struct sqlite *lite = (struct sqlite *)db;
    int status = sqlite3_step(lite->scan);
    if (status != SQLITE_ROW)
        return check(lite, status, err) ? DB_FETCHED_END : DB_FETCH_FAILED;
    struct packed_writer *row = db_begin_row(db, rows);
    for (int i = 0, width = sqlite3_column_count(lite->scan); i < width; i++)
        add_cell(row, lite->kinds[i], sqlite3_column_value(lite->scan, i));
    packed_end_row(row);
    return DB_FETCHED_ROW;
}

/* A file that was replaced has another inode, or else is likely to have another count of schema changes. */
static bool identify(struct db *db, struct buffer *out, struct error *err)
{
    struct stat file = {0};
    struct db_result schema = {0};
    stat(((struct sqlite *)db)->path, &file);
    buffer_add_varint(out, file.st_ino);
    bool ok =
        db_query(db, "SELECT schema_version, group_concat(sql) FROM pragma_schema_version, sqlite_master",
                 &schema, err);
    for (size_t i = 0; i < schema.cells.count; i++)
        buffer_add_sized(out, bytes_of(schema.cells.items[i]));
    db_result_free(&schema);
    return ok;
}

const struct db_driver sqlite_driver = {
    .name = "SQLite",
    .size = sizeof(struct sqlite),
    .parse_url = parse_url,
    .connect = open_file,
    .close = close_file,
    .query = query,
    .list_tables = list_tables,
    .primary_key = primary_key,
    .scan_begin = scan_begin,
    .scan_row = scan_row,
    .pushdown = &client_pushdown,
    .identify = identify,
};

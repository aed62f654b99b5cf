#include "row/filter.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "row/filter_table.h"
#include "row/mask.h"
#include "row/sql_tokens.h"
#include "json/parse.h"
#include "json/write.h"

/* Steps are instructions of SQLite's virtual machine. A comparison takes about three. */
enum { COLUMN_LIMIT = 500, STEP_LIMIT = 100000, STEPS_PER_CHECK = 1000, PATTERN_LIMIT_BYTES = 1000 };

#define VFS_NAME "snapcdc-filter"
#define NO_SUCH_COLUMN "no such column: "
#define DATE_FUNCTIONS "date time datetime julianday unixepoch strftime timediff"

struct filter {
    const struct filter_program *program;
    sqlite3 *db;
    sqlite3_stmt *statement;
    struct filter_row row;
    unsigned steps;       /* for the row at hand */
    struct error refusal; /* from the authorizer */
    struct buffer json;
};

/* The date functions can be handed 'now' by an expression or a row. The only way in which SQLite then reads
 * the clock is its VFS, whose callback has no room for a context. */
static _Thread_local bool asked_for_time;

static int refuse_time(sqlite3_vfs *vfs, sqlite3_int64 *now)
{
    (void)vfs;
    *now = 0;
    asked_for_time = true;
    return SQLITE_ERROR;
}

static void register_vfs(void)
{
    static sqlite3_vfs vfs;
    vfs = *sqlite3_vfs_find(NULL);
    vfs.zName = VFS_NAME;
    vfs.xCurrentTimeInt64 = refuse_time;
    sqlite3_vfs_register(&vfs, 0);
}

static bool refuse_unstable(const char *what, struct error *err)
{
    error_set(err, ERROR_USAGE,
              "%s reads the clock, chance or the machine, so an unchanged row could come and go", what);
    return error_hint(err, "write the date or number out in the expression");
}

static bool is_unstable(const char *function)
{
    static const char *const prefixes[] = {"random",         "current_",      "sqlite_",
                                           "changes",        "total_changes", "last_insert_rowid",
                                           "load_extension", "fts",           "rtree"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncasecmp(function, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static int authorize(void *context, int action, const char *table, const char *name, const char *database,
                     const char *view)
{
    struct error *refusal = &((struct filter *)context)->refusal;
    (void)database;
    (void)view;
    if (action == SQLITE_FUNCTION && is_unstable(name))
        refuse_unstable(name, refusal);
    else if (action == SQLITE_RECURSIVE)
        error_put(refusal, ERROR_USAGE, "a recursive query could run too long");
    else if (action == SQLITE_SELECT || action == SQLITE_FUNCTION ||
             (action == SQLITE_READ &&
              (strcmp(table, FILTER_TABLE) == 0 || strcasecmp(table, "json_each") == 0 ||
               strcasecmp(table, "json_tree") == 0)))
        return SQLITE_OK;
    else if (!refusal->kind)
        error_put(refusal, ERROR_USAGE, "an expression can read only the row");
    /* prepare() fails either way. Going on finds whether what is read is a recursive query. */
    return action == SQLITE_READ ? SQLITE_IGNORE : SQLITE_DENY;
}

static int count_steps(void *context)
{
    struct filter *filter = context;
    return (filter->steps += STEPS_PER_CHECK) > STEP_LIMIT;
}

/* A database with nothing in it but the row. */
static struct filter *filter_new(const struct filter_program *program)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct filter *filter = memory_new(1, sizeof *filter);
    filter->program = program;
    filter->row = (struct filter_row){memory_new(program->columns.count + 1, sizeof(struct bytes)),
                                      program->columns.count};
    pthread_once(&once, register_vfs);
    /* The first use of a virtual table declares it, which the authorizer would refuse. */
    if (sqlite3_open_v2(":memory:", &filter->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, VFS_NAME) ||
        filter_table_create(filter->db, &filter->row) ||
        sqlite3_exec(filter->db, "PRAGMA temp_store = MEMORY; SELECT 1 FROM json_each('[]'), json_tree('[]')",
                     NULL, NULL, NULL))
        memory_exhausted();
    /* Otherwise a misspelt name in double quotes is taken for text. */
    sqlite3_db_config(filter->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_limit(filter->db, SQLITE_LIMIT_LENGTH, LIMIT_ROW_BYTES);
    sqlite3_limit(filter->db, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, PATTERN_LIMIT_BYTES);
    sqlite3_set_authorizer(filter->db, authorize, filter);
    sqlite3_progress_handler(filter->db, STEPS_PER_CHECK, count_steps, filter);
    return filter;
}

void filter_close(struct filter *filter)
{
    if (!filter)
        return;
    sqlite3_finalize(filter->statement);
    sqlite3_close(filter->db);
    buffer_free(&filter->json);
    free(filter->row.values);
    free(filter);
}

static bool prepare(struct filter *filter, struct error *err)
{
    if (sqlite3_prepare_v2(filter->db, filter->program->sql, -1, &filter->statement, NULL) == SQLITE_OK &&
        !filter->refusal.kind)
        return true;
    if (!filter->refusal.kind)
        return error_set(err, ERROR_USAGE, "%s", sqlite3_errmsg(filter->db));
    *err = filter->refusal;
    return false;
}

bool filter_open(const struct filter_program *program, struct filter **out, struct error *err)
{
    struct filter *filter = filter_new(program);
    if (!prepare(filter, err)) {
        filter_close(filter);
        return error_wrap(err, "--where");
    }
    *out = filter;
    return true;
}

void filter_bind(struct filter *filter, size_t column, const struct value *value, struct arena *arena)
{
    struct bytes *text = &filter->row.values[column];
    if (value->kind == VALUE_NULL) {
        *text = (struct bytes){0};
    } else if (value->kind == VALUE_TEXT || value->kind == VALUE_NUMBER) {
        *text = value->size ? value_bytes(value) : BYTES("");
    } else {
        filter->json.size = 0;
        json_write(&filter->json, value);
        *text = arena_copy(arena, buffer_bytes(&filter->json));
    }
}

bool filter_run(struct filter *filter, bool *keeps, struct error *err)
{
    filter->steps = 0;
    asked_for_time = false;
    int status = sqlite3_step(filter->statement);
    bool ok = status == SQLITE_ROW && !asked_for_time;
    *keeps = ok && sqlite3_column_int(filter->statement, 0);
    if (status == SQLITE_INTERRUPT) {
        error_put(err, ERROR_USAGE, "--where runs too long: over %d steps for one row", STEP_LIMIT);
        error_put_hint(err, "nothing was published; use a simpler expression");
    } else if (!ok) {
        error_put(err, ERROR_INPUT, "--where: %s",
                  asked_for_time ? "a date function would read the clock" : sqlite3_errmsg(filter->db));
        mask_quoted_text(err);
    }
    if (!ok)
        sqlite3_reset(filter->statement);
    return ok;
}

static bool check_date_functions(const struct sql_tokens *tokens, struct error *err)
{
    for (const struct sql_token *token = tokens->items; token < tokens->items + tokens->count; token++) {
        bool lacks_time = sql_token_is(token + 1, "(") &&
                          (sql_token_is(token, "strftime")
                               ? sql_token_is(token + 3, ")")
                               : sql_token_is(token, DATE_FUNCTIONS) && sql_token_is(token + 2, ")"));
        if (lacks_time)
            return refuse_unstable("a date function with no time", err);
        if (!sql_token_is(token, "'now' 'localtime' 'utc'"))
            continue;
        for (const struct sql_token *open = token->parenthesis; open; open = open->parenthesis)
            if (sql_token_is(open - 1, DATE_FUNCTIONS))
                return refuse_unstable(token->name.data, err);
    }
    return true;
}

/* The trial has no table, so that SQLite reports every name that is still to be resolved, and it has the
 * expression in a WHERE clause, where aggregates are errors. */
enum statement_form { STATEMENT_TRIAL, STATEMENT_FINAL };

static void write_sql(const struct sql_tokens *tokens, enum statement_form form,
                      struct filter_program *program)
{
    struct buffer sql = {0};
    buffer_add_string(&sql, form == STATEMENT_TRIAL ? "SELECT 1 WHERE (" : "SELECT CASE WHEN (");
    for (const struct sql_token *token = tokens->items; token < tokens->items + tokens->count; token++) {
        char *end = NULL;
        bool is_fraction = token->kind == SQL_NUMBER && memchr(token->text.data, '.', token->text.size);
        double fraction = is_fraction ? strtod(token->text.data, &end) : 0;
        if (token->column && form == STATEMENT_TRIAL)
            buffer_add_string(&sql, "? ");
        else if (token->column)
            buffer_format(&sql, FILTER_TABLE ".%s_%zu ", sql_token_wants_text(token) ? "text" : "number",
                          token->column - 1);
        else if (end == token->text.data + token->text.size)
            /* SQLite can round a short decimal otherwise than strtod() rounds the same text in a row. */
            buffer_format(&sql, "%.17e ", fraction);
        else
            buffer_format(&sql, "%.*s ", BYTES_ARGS(token->text));
    }
    buffer_add_string(&sql, form == STATEMENT_TRIAL ? ")" : ") THEN 1 ELSE 0 END FROM " FILTER_TABLE);
    free(program->sql);
    program->sql = buffer_string(&sql);
}

/* Marks the tokens that have this name as a column, and returns whether there were any. */
static bool add_column(struct sql_tokens *tokens, struct bytes name, struct filter_program *program)
{
    bool found = false, is_keyword = sqlite3_keyword_check(name.data, (int)name.size);
    /* A column "end" must not take the END of a CASE, so unquoted keywords come second. */
    for (int pass = 0; pass < 2 && !found; pass++) {
        for (struct sql_token *token = tokens->items; token < tokens->items + tokens->count; token++) {
            if (token->kind != SQL_NAME || token->column || !bytes_equal(token->name, name) ||
                sql_token_is(token + 1, "(") || sql_token_is(token - 1, "as collate") ||
                (!pass && is_keyword && !token->is_quoted))
                continue;
            token->column = program->columns.count + 1;
            found = true;
        }
    }
    if (found)
        strings_add(&program->columns, name);
    return found;
}

/* SQLite knows which words are columns: it names one that it cannot find, until all are marked. */
static bool find_columns(struct filter *filter, struct sql_tokens *tokens, struct filter_program *program,
                         struct error *err)
{
    const size_t lead = strlen(NO_SUCH_COLUMN);
    do {
        write_sql(tokens, STATEMENT_TRIAL, program);
        if (prepare(filter, err)) {
            write_sql(tokens, STATEMENT_FINAL, program);
            return true;
        }
        if (program->columns.count == COLUMN_LIMIT)
            return error_set(err, ERROR_USAGE, "an expression can read at most %d columns", COLUMN_LIMIT);
    } while (strncmp(err->message, NO_SUCH_COLUMN, lead) == 0 &&
             add_column(tokens, bytes_of(err->message + lead), program));
    if (!*err->hint)
        error_put_hint(err, "write an SQLite expression, with text in single quotes and unusual column names "
                            "in double quotes");
    return false;
}

/* A run on nulls finds, before any input is read, most expressions that are too slow or read the clock. */
static bool try_on_nulls(struct filter *filter, struct error *err)
{
    bool keeps;
    if (filter_run(filter, &keeps, err) ||
        (err->kind == ERROR_INPUT && !asked_for_time && filter->program->columns.count))
        return true;
    err->kind = ERROR_USAGE;
    return false;
}

bool filter_compile(const char *expression, struct filter_program *out, struct error *err)
{
    struct arena arena = {0};
    struct sql_tokens tokens;
    *out = (struct filter_program){0};
    struct filter *filter = filter_new(out);
    bool ok = (json_valid_utf8(bytes_of(expression)) ||
               error_set(err, ERROR_USAGE, "the expression is not UTF-8")) &&
              sql_tokenize(expression, &arena, &tokens, err) && check_date_functions(&tokens, err) &&
              find_columns(filter, &tokens, out, err);
    filter_close(filter);
    filter = NULL;
    ok = ok ? filter_open(out, &filter, err) && try_on_nulls(filter, err) : error_wrap(err, "--where");
    filter_close(filter);
    arena_free(&arena);
    return ok;
}

void filter_program_free(struct filter_program *program)
{
    free(program->sql);
    strings_free(&program->columns);
}

/* A connection to PostgreSQL or SQLite. The rest of this folder writes SQL that both accept, and
 * takes what differs from the dialect.
 *
 * Errors: ERROR_INPUT if the database refuses the rows at hand, and only then may the message
 * quote a value; ERROR_RETRY if it is down or busy; ERROR_SYSTEM for anything else. */
#pragma once

#include "base/text.h"
#include "row/columns.h"
#include "json/value.h"

/* How a column wants its values. The letters are those of the dialect's `columns` query. */
enum form {
    FORM_PLAIN = 'p',
    FORM_TEXT = 't',
    FORM_NUMBER = 'n',
    FORM_TIME = 'd',      /* a date or a timestamp */
    FORM_BINARY = 'b',    /* text is base64 */
    FORM_ARRAY = 'a',     /* an SQL array */
    FORM_JSON_TEXT = 'j', /* text that reads as JSON is that JSON, as in a CSV export */
    FORM_JSON = 'J',      /* text is a JSON string */
};

enum access { ACCESS_FREE = 'f', ACCESS_INSERT_ONLY = 'i', ACCESS_GENERATED = 'g' };

struct table_name {
    const char *schema, *name;
};

struct table_column {
    const char *name;
    const char *type; /* SQL, from the catalog */
    enum form form;
    enum access access;
};

struct dialect {
    const char *const *types; /* SQL, by enum type_kind */
    const char *const *reserved_columns;
    size_t name_limit_bytes;
    bool has_schemas;
    bool caseless_names;
    bool strict_types; /* a column must be altered to take a new kind of value */
    const char *temporary_schema;
    const char *begin;
    const char *lock_schema;  /* until the transaction ends */
    const char *empty_table;  /* before a table's name */
    const char *insert_as_is; /* after the columns of an INSERT */
    const char *same;         /* equality that holds between nulls */
    const char *comparable;   /* after a value of any type, so that `same` is exact */

    /* Queries of schema $1 and table $2. */
    const char *locate;  /* schema, name as it is spelled there or ''. $1 may be ''. No row for no schema. */
    const char *columns; /* name, type, form, access */
    const char *unique;  /* index, column; or NULL if a duplicate might go unnoticed even so */
    const char *lacks_identity; /* a row if it is replicated with no replica identity; or NULL */
};

/* A query's answer, row after row. A null is empty text. */
struct answer {
    struct strings cells;
    size_t width;
};

struct database {
    const struct dialect *dialect;

    /* Does nothing if connected. */
    bool (*connect)(struct database *db, struct error *err);

    /* Ends any transaction without committing it. */
    void (*disconnect)(struct database *db);
    void (*close)(struct database *db);

    /* Any number of statements. */
    bool (*run)(struct database *db, const char *sql, struct error *err);

    /* One statement with $1, $2 and so on, from a list that ends in NULL. Appends to *out. */
    bool (*query)(struct database *db, const char *sql, const char *const *values, struct answer *out,
                  struct error *err);

    /* Inserts in bulk. After a successful load_begin, load_end must follow; it reports any failure. */
    bool (*load_begin)(struct database *db, struct table_name table, const struct table_column *columns,
                       size_t count, struct error *err);
    void (*load_row)(struct database *db, const struct value *values);
    bool (*load_end)(struct database *db, struct error *err);

    /* Hints, after load_end has failed with ERROR_INPUT. */
    size_t refused_row; /* counted from 1; 0 if it is not known */
    bool refused_duplicate;

    /* After ERROR_RETRY: the statement took too long, and the transaction can go on from a savepoint. */
    bool timed_out;
};

enum database_use { DATABASE_READ, DATABASE_WRITE };

/* Checks the URL, and does not connect. No message ever quotes the URL. */
bool database_from_url(const char *url, enum database_use use, struct database **out, struct error *err);
bool postgres_open(const char *url, struct database **out, struct error *err);
struct database *sqlite_open(const char *path, enum database_use use);

#define SQL_VALUES(...) ((const char *const[]){__VA_ARGS__, NULL})

static inline size_t answer_rows(const struct answer *answer)
{
    return answer->width ? answer->cells.count / answer->width : 0;
}

static inline const char *answer_text(const struct answer *answer, size_t row, size_t column)
{
    return answer->cells.items[row * answer->width + column];
}

int64_t answer_number(const struct answer *answer, size_t row, size_t column);
void answer_free(struct answer *answer);

/* Appends SQL in which %s is trusted text, %N a name to quote, and %T a `const struct table_name *`. */
void sql_add(struct buffer *sql, const char *format, ...);

/* Appends the quoted names, with commas between. */
void sql_add_columns(struct buffer *sql, const struct table_column *columns, size_t count);

/* Runs the statements and frees the buffer. */
bool sql_run(struct database *db, struct buffer *sql, struct error *err);

/* Appends the bytes that a value of FORM_BINARY stands for. False, with nothing added, if it is not base64.
 */
bool database_add_binary(struct buffer *out, const struct value *value);

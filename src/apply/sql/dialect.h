/* What differs between the databases that apply writes to. The rest of this folder assumes no more than plain
 * INSERT, UPDATE and DELETE, temporary tables and savepoints. */
#pragma once

#include "apply/field.h"

struct connection;
struct sql;

/* How a column wants its values. The letters are those of the `columns` query. */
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
    bool is_key;
};

struct dialect {
    const char *const *schemes; /* of its URLs; ends in NULL */
    size_t size;                /* of its own struct, which starts with a `struct connection` and is zeroed */

    /* Names. */
    const char *const *reserved_columns;
    size_t name_limit_bytes;
    bool has_schemas;
    bool caseless_names;
    bool narrow_names; /* a name cannot end in a space, or have a character above U+FFFF */

    /* Types. */
    bool strict_types;                /* a column must be altered to take a new kind of value */
    bool sized_decimals;              /* every decimal column has a precision and a scale */
    bool transactional_ddl;           /* otherwise CREATE TABLE and ALTER TABLE commit the transaction */
    bool inline_indexes;              /* CREATE TABLE defines indexes */
    const char *key_text, *long_text; /* the types of text in apply's own tables */

    /* Appends a type as the `columns` query spells it. `key_count` is 0 for a column outside the key. */
    void (*add_type)(const struct connection *connection, struct column_type type, size_t key_count,
                     struct buffer *out);

    /* For `strict_types`: appends the part of ALTER TABLE that gives a column this SQL type. */
    void (*add_retype)(struct sql *sql, const struct table_column *column, const char *type);

    /* After that, appends an expression that spells the column's old values as events do. False if they are
     * so already. May be NULL. */
    bool (*add_respelled)(struct sql *sql, const struct table_column *column, struct column_type old);

    /* The part of 2026-03-01T12:00:00.000Z that a column of FORM_TIME takes, in bytes. NULL for all. */
    size_t (*time_size)(const struct table_column *column);

    /* Statements, and parts of them. */
    const char *begin;
    const char *lock_schema;   /* until the transaction ends; or NULL */
    const char *string_prefix; /* before a quoted string in which a backslash escapes; or NULL if none does */
    const char *stage_schema;  /* of temporary tables; NULL if they hide a table of any schema */
    const char *drop_stage, *empty_stage; /* before a temporary table's name */
    const char *insert_as_is;             /* after the columns of an INSERT */
    const char *same;                     /* equality that holds between nulls */
    const char *exact;      /* a format for sql_add(), of alias and column, whose equality is exact */
    const char *exact_json; /* the same for a JSON column, whatever its spelling; or NULL */
    const char *random_hex; /* 32 digits, others for each row */
    bool loose_text;        /* only text needs `exact`, and needs it even in keys */
    bool multi_table_dml;   /* UPDATE a, b SET and DELETE a FROM a, where others have UPDATE ... FROM */

    /* Append what follows the columns of CREATE TABLE: inside the brackets of a stage, and after them for
     * any table. Each may be NULL. */
    void (*add_stage_index)(struct sql *sql, const struct table_column *columns, size_t count);
    void (*add_table_options)(struct sql *sql);

    /* Queries of schema $1 and table $2. */
    const char *locate;  /* schema, name as it is spelled there or ''. $1 may be ''. No row for no schema. */
    const char *columns; /* name, type, form, access */
    const char *unique;  /* index, column; or NULL if a duplicate might go unnoticed even so */
    const char *lacks_identity;     /* a row if it is replicated with no replica identity; or NULL */
    const char *lacks_transactions; /* its storage engine, if that cannot roll back; or NULL */

    /* Connects `connection->db`, and sets the session up. */
    bool (*connect)(struct connection *connection, struct error *err);

    /* Follows every statement, and gives its result. It corrects the kind of an error, and sets the hints in
     * the connection. */
    bool (*check)(struct connection *connection, bool succeeded, struct error *err);

    /* Inserts in bulk, into `connection->load_columns`. See connection_load_begin(). */
    bool (*load_begin)(struct connection *connection, struct table_name table, struct error *err);
    void (*load_row)(struct connection *connection, const struct value *values);
    bool (*load_end)(struct connection *connection, struct error *err);

    /* Frees what its struct holds beyond the connection. */
    void (*free)(struct connection *connection);
};

extern const struct dialect postgres_dialect, mysql_dialect, sqlite_dialect;

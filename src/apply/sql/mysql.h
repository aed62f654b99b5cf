/* What the files of the MySQL dialect share. */
#pragma once

#include "apply/sql/sql.h"
#include "json/parse.h"

/* What MySQL would do to a column's values with no warning. */
enum mysql_family {
    FAMILY_OTHER,
    FAMILY_INTEGER,  /* rounds a fraction */
    FAMILY_YEAR,     /* takes 5 for 2005 */
    FAMILY_BIT,      /* takes a string for its bytes */
    FAMILY_CHAR,     /* drops trailing spaces */
    FAMILY_BINARY,   /* pads with NULs */
    FAMILY_ENUM,     /* takes digits for a member's number */
    FAMILY_DATE,     /* guesses at any text with digits */
    FAMILY_DATETIME, /* likewise, and cuts a fraction */
    FAMILY_TIME,     /* likewise */
};

struct mysql_type {
    enum mysql_family family;
    size_t size; /* the number in the type's brackets, or 0 */
};

struct mysql_connection {
    struct connection base;
    char collation[32];  /* of utf8mb4, in which only the very same text is equal */
    size_t packet_bytes; /* max_allowed_packet */
    bool local_infile;

    /* Of a load. */
    struct mysql_type *types;
    struct sql insert;
    struct sql load_data; /* for the same rows; empty if it cannot be used */
    size_t head_bytes;    /* of `insert`, up to its first row */
    size_t rows, sent_rows;
    bool failed;
    struct error error;
    struct buffer scratch;
    struct json_parser *parser;
    struct arena arena;
};

/* In mysql_values.c. */
struct mysql_type mysql_parse_type(const char *type);

/* Appends the value of a load's column as SQL. ERROR_INPUT if MySQL would store something else. */
bool mysql_add_value(struct mysql_connection *my, size_t column, const struct value *value,
                     struct error *err);

/* In mysql_load.c: the dialect's functions. */
bool mysql_load_begin(struct connection *connection, struct table_name table, struct error *err);
void mysql_load_row(struct connection *connection, const struct value *values);
bool mysql_load_end(struct connection *connection, struct error *err);

/* A connection of database/db.h that writes: it can be made again, inserts in bulk, and tells a refused row
 * from other failures.
 *
 * Errors: ERROR_INPUT if the database refuses the rows at hand, and only then may the message
 * quote a value; ERROR_RETRY if it is down or busy; ERROR_SYSTEM for anything else. */
#pragma once

#include "apply/options.h"
#include "apply/sql/dialect.h"
#include "database/db.h"

struct connection {
    const struct dialect *dialect;
    const char *url;
    enum db_access access;
    enum nul_handling nul;
    struct db *db;
    bool is_connected, was_connected;

    const struct table_column *load_columns;
    size_t load_width;

    /* Hints, after connection_load_end() has failed with ERROR_INPUT. */
    size_t refused_row; /* counted from 1; 0 if it is not known */
    bool refused_duplicate;

    /* After ERROR_RETRY: the statement took too long, and the transaction can go on from a savepoint. */
    bool timed_out;
};

/* NULL if apply cannot write to such a database. */
const struct dialect *connection_dialect(const char *url);

/* Checks a URL that has a dialect, and does not connect. The URL outlives *out, which the caller closes. */
bool connection_new(const char *url, enum db_access access, struct connection **out, struct error *err);
void connection_close(struct connection *connection);

/* Does nothing if connected. */
bool connection_connect(struct connection *connection, struct error *err);

/* Ends any transaction without committing it. */
void connection_disconnect(struct connection *connection);

/* Runs one statement as it stands. If `out` is not NULL, appends its rows there. */
bool connection_query(struct connection *connection, const char *text, struct db_result *out,
                      struct error *err);

/* Runs one of the dialect's queries about a table. A NULL query gives no rows. */
bool connection_describe(struct connection *connection, const char *query, struct table_name table,
                         struct db_result *out, struct error *err);

/* Inserts in bulk. Once it has begun, connection_load_end() must follow, and reports any failure. The columns
 * last until then. */
bool connection_load_begin(struct connection *connection, struct table_name table,
                           const struct table_column *columns, size_t count, struct error *err);

static inline void connection_load_row(struct connection *connection, const struct value *values)
{
    connection->dialect->load_row(connection, values);
}

static inline bool connection_load_end(struct connection *connection, struct error *err)
{
    return connection->dialect->load_end(connection, err);
}

/* 0 for a null. */
int64_t result_number(const struct db_result *result, size_t row, size_t column);

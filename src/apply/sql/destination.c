#include "apply/sql/destination.h"

#include <stdlib.h>

#include "apply/sql/history_table.h"
#include "apply/sql/meta_positions.h"
#include "apply/sql/target.h"
#include "base/memory.h"
#include "row/name.h"

struct connected_attempt {
    struct connection *connection;
    destination_attempt *attempt;
    void *context;
};

static bool connect_and_attempt(void *context, struct error *err)
{
    const struct connected_attempt *call = context;
    if (connection_connect(call->connection, err) && call->attempt(call->context, err))
        return true;
    connection_disconnect(call->connection);

    /* Refused rows are dealt with where they are written, so this is about one of apply's own. */
    if (err->kind == ERROR_INPUT)
        err->kind = ERROR_SYSTEM;
    return false;
}

bool sql_destination_retry(const struct sql_destination *destination, destination_attempt *attempt,
                           void *context, struct error *err)
{
    struct connected_attempt call = {destination->connection, attempt, context};
    return destination_retry(&destination->base, connect_and_attempt, &call, err);
}

/* The stream's name is filled in afterwards, since it may have dots of its own. */
static void split_name(struct sql_destination *destination)
{
    const struct apply_options *options = destination->base.options;
    struct buffer parts[2] = {0};
    size_t part = 0;
    for (const char *at = options->table; *at; at++) {
        if (*at == '.' && part == 0 && destination->connection->dialect->has_schemas) {
            part++;
            continue;
        }
        if (*at == '\\' && (at[1] == '.' || at[1] == '\\'))
            at++;
        buffer_add_char(&parts[part], *at);
    }
    destination->schema = destination_expand(part ? buffer_string(&parts[0]) : "", options->stream);
    destination->base.pattern = destination_expand(buffer_string(&parts[part]), options->stream);
    buffer_free(&parts[0]);
    buffer_free(&parts[1]);
}

static struct meta_tables pattern_meta(const struct sql_destination *destination)
{
    return (struct meta_tables){destination->connection, {destination->schema, destination->base.pattern}};
}

/* Takes the names as the database spells them. */
static bool locate(void *context, struct error *err)
{
    struct sql_destination *destination = context;
    struct connection *connection = destination->connection;
    struct db_result found = {0};
    bool ok = connection_describe(connection, connection->dialect->locate, pattern_meta(destination).table,
                                  &found, err);
    if (ok && !db_result_rows(&found)) {
        error_put(err, ERROR_USAGE, "the database has no schema %s",
                  *destination->schema ? destination->schema : "in its search_path");
        ok = error_hint(err, "create it; write \\. in --table for a dot in a table's name, and give --stream "
                             "for {stream} in a schema's");
    }
    if (ok) {
        free(destination->schema);
        destination->schema = memory_string(db_result_text(&found, 0, 0));
    }
    if (ok && *db_result_text(&found, 0, 1)) {
        free(destination->base.pattern);
        destination->base.pattern = memory_string(db_result_text(&found, 0, 1));
    }
    db_result_free(&found);
    return ok;
}

static bool connect_to_database(struct destination *base, struct error *err)
{
    struct sql_destination *destination = (struct sql_destination *)base;
    return sql_destination_retry(destination, locate, destination, err);
}

struct pattern_query {
    struct meta_tables meta;
    const char *topic;
    struct strings *names;
    struct offsets *offsets;
};

static bool query_names(void *context, struct error *err)
{
    const struct pattern_query *query = context;
    bool exist = false;
    return meta_check(&query->meta, &exist, err) && (!exist || meta_list(&query->meta, query->names, err));
}

static bool list(struct destination *base, struct strings *names, struct error *err)
{
    const struct sql_destination *destination = (struct sql_destination *)base;
    struct pattern_query query = {.meta = pattern_meta(destination), .names = names};
    return sql_destination_retry(destination, query_names, &query, err);
}

static bool query_offsets(void *context, struct error *err)
{
    const struct pattern_query *query = context;
    return meta_read_offsets(&query->meta, query->topic, query->offsets, err);
}

static bool read_offsets(struct destination *base, struct offsets *out, struct error *err)
{
    const struct sql_destination *destination = (struct sql_destination *)base;
    struct pattern_query query = {
        .meta = pattern_meta(destination), .topic = base->options->topic, .offsets = out};
    return sql_destination_retry(destination, query_offsets, &query, err);
}

static void close_destination(struct destination *base)
{
    struct sql_destination *destination = (struct sql_destination *)base;
    connection_close(destination->connection);
    strings_free(&destination->untracked);
    free(destination->schema);
    free(base->pattern);
    free(destination);
}

bool sql_destination_takes(const char *url)
{
    return connection_dialect(url) != NULL;
}

static bool check_extra(const struct dialect *dialect, const char *option, const char *name,
                        struct error *err)
{
    if (!name || (*name && strlen(name) <= dialect->name_limit_bytes))
        return true;
    return error_set(err, ERROR_USAGE, "%s needs a name of 1 to %zu bytes", option,
                     dialect->name_limit_bytes);
}

bool sql_destination_new(const struct apply_options *options, enum apply_access access,
                         struct destination **out, struct error *err)
{
    static const struct destination_calls calls = {connect_to_database, list, read_offsets, sql_target_open,
                                                   close_destination};
    const struct dialect *dialect = connection_dialect(options->url);
    struct connection *connection = NULL;
    if (!options->table) {
        error_put(err, ERROR_USAGE, "a database needs --table");
        return error_hint(err, "name the table to keep in step; {stream} stands for the stream's name");
    }
    /* Even a reader may have to roll back the SQLite journal of a killed writer. */
    if (!check_extra(dialect, "--hash-column", options->hash_column, err) ||
        !check_extra(dialect, "--time-column", options->time_column, err) ||
        !check_extra(dialect, "--deleted-column", options->deleted_column, err) ||
        !check_extra(dialect, "--valid-from-column", options->versions.valid_from, err) ||
        !check_extra(dialect, "--valid-to-column", options->versions.valid_to, err) ||
        (access == APPLY_WRITE && !history_table_check_options(options, err)) ||
        !connection_new(options->url, access == APPLY_WRITE ? DB_CREATE : DB_READ_WRITE, &connection, err))
        return false;
    connection->nul = options->nul;

    struct sql_destination *destination = memory_new(1, sizeof *destination);
    *destination = (struct sql_destination){
        .base =
            {.calls = &calls, .options = options, .access = access, .name = "the database", .noun = "table"},
        .connection = connection,
        .extras = {options->hash_column, options->time_column, options->deleted_column}};
    if (options->history) {
        const struct history_options *versions = &options->versions;
        destination->extras[EXTRA_VALID_FROM] = versions->valid_from ? versions->valid_from : "valid_from";
        destination->extras[EXTRA_VALID_TO] = versions->valid_to ? versions->valid_to : "valid_to";
        name_unescape_all(versions->untracked, &destination->untracked);
    }
    split_name(destination);
    *out = &destination->base;
    return true;
}

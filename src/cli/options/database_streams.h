/* From --source and the options beside it to streams, each with its table, name and key. */
#pragma once

#include "cli/options/options.h"
#include "source/query.h"
#include "source/source_tables.h"

/* A zeroed struct is empty. */
struct database_streams {
    struct options **items;
    size_t count;
    struct source_tables *found; /* what the items point into */
    size_t found_count;
    struct strings missing; /* tables that --tables names, or chose before, and that the database lacks */
};

/* Asks the database, unless there is only a --query. With --tables there is a stream for each table, with
 * its [stream] section, and one for each section that has a --source-table or --query of its own. `known`
 * is as in struct table_request. The caller frees *out, even on failure. */
bool database_streams_find(const struct invocation *invocation, const struct strings *known,
                           struct database_streams *out, struct error *err);
void database_streams_free(struct database_streams *streams);

/* Looks up the --source-table of options that options_derive() made, and gives them its name and key if
 * they have none. *found, which the caller frees, must outlive them. */
bool database_stream_resolve(struct options *options, const char *url, struct source_tables *found,
                             struct error *err);

/* The steps of database_streams_find(), for a service, which looks again and again. */

/* ERROR_USAGE if the stream's section has `tables`. */
bool database_check_tables_shared(const struct invocation *invocation, const struct options *options,
                                  struct error *err);

/* Whether it has --source-table or --query. */
bool database_reads_own_rows(const struct options *options);

/* Asks the database for the tables of --tables. The caller frees *out. */
bool database_tables_find(const struct invocation *invocation, const struct strings *known,
                          struct source_tables *out, struct error *err);

/* Whether --stream names it, or is not given. */
bool database_stream_is_picked(const struct invocation *invocation, const char *name);

/* Gives derived options the name, section and key of a table, which must outlive them. */
bool database_stream_of_table(struct options *options, const struct source_table *table, struct error *err);

/* Names derived options for their --source-table without asking the database, unless they have a name. */
bool database_stream_guess_name(struct options *options, struct error *err);

/* Fails if `count` tables is none, or if --stream names a stream that is not `found`. Warns of such a
 * section. */
bool database_check_all_found(const struct invocation *invocation, const struct strings *found, size_t count,
                              struct error *err);

/* Sets the error of a table in source_tables.missing. */
void database_table_is_missing(const char *name, struct error *out);

/* ERROR_USAGE if a database is given beside files or --exec, or as a file. */
bool database_check_only_input(const struct options *options, const struct strings *files, struct error *err);

/* ERROR_USAGE for a stream that needs a key and has none. */
bool database_stream_lacks_key(const struct options *options, struct error *err);

/* What to read for a stream that one of the above has resolved. It borrows. */
struct query_options database_stream_query(const struct options *options, const char *url);

/* The rows of such a stream, under its --pushdown. */
bool database_stream_open(const struct options *options, const char *url, struct source **out,
                          struct error *err);

/* Warns of database options where there is no database to read. */
void database_warn_if_unused(const struct options *options);

/* Warns of options for files where there is a database to read. */
void database_warn_of_file_options(const struct options *options);

/* Appends a column's name as options would give it: escaped, and after any --rename. */
void database_add_column_name(const struct options *options, struct bytes column, struct strings *out);

/* Its invocation has one stream. */
typedef bool stream_command(const struct invocation *invocation, struct error *err);

/* Runs a command for its one stream or, with --tables, for each in turn. One that fails is logged, the
 * others go on, and the gravest failure decides the exit status. */
bool database_streams_each(const struct invocation *invocation, const struct strings *known,
                           stream_command *command, struct error *err);

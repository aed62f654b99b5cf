#include "cli/options/database_streams.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "cli/options/polling.h"
#include "cli/options/pushdown_settings.h"
#include "cli/options/settings.h"
#include "row/name.h"

bool database_reads_own_rows(const struct options *options)
{
    return options_given(options, OPTION_SOURCE_TABLE) || options_given(options, OPTION_QUERY);
}

void database_add_column_name(const struct options *options, struct bytes column, struct strings *out)
{
    const struct strings *renames = options_list(options, OPTION_RENAME);
    struct arena arena = {0};
    struct buffer name = {0};
    for (size_t i = 0; i < renames->count && !name.size; i++) {
        struct bytes from, to;
        if (name_split_pair(bytes_of(renames->items[i]), &from, &to) &&
            bytes_equal(name_parse(from, &arena).whole, column))
            buffer_add_bytes(&name, to);
    }
    for (const char *c = name.size ? "" : column.data; *c; c++)
        buffer_format(&name, strchr(".,=\\", *c) ? "\\%c" : "%c", *c);
    strings_add(out, buffer_bytes(&name));
    buffer_free(&name);
    arena_free(&arena);
}

static bool expand_stream(struct options *options, enum option option, struct error *err)
{
    struct buffer text = {0};
    if (!options_given(options, option))
        return true;
    text_add_expanded(&text, options_text(options, option), STREAM_TOKEN, options_stream(options));
    bool ok = options_override(options, option, buffer_bytes(&text), err);
    buffer_free(&text);
    return ok;
}

static void take_table(struct options *options, const struct source_table *table)
{
    struct strings key = {0};
    for (size_t i = 0; settings_lack_key(options) && i < table->key.count; i++)
        database_add_column_name(options, bytes_of(table->key.items[i]), &key);
    if (key.count)
        options_override_list(options, OPTION_KEY, &key);
    options_set_table(options, table);
    strings_free(&key);
}

static bool check_selection(const struct options *options, struct error *err)
{
    if (options_given(options, OPTION_SOURCE_TABLE) && options_given(options, OPTION_QUERY))
        return error_set(err, ERROR_USAGE, "give --source-table or --query, not both");
    if (database_reads_own_rows(options))
        return true;
    error_put(err, ERROR_USAGE, "nothing says what to read from the database");
    if (options_for_command(options) == COMMAND_DIFF)
        return error_hint(err, "give --source-table NAME or --query SQL");
    return error_hint(err, "give --source-table NAME, --query SQL or --tables '*'");
}

bool database_stream_resolve(struct options *options, const char *url, struct source_tables *found,
                             struct error *err)
{
    struct table_request request = {.url = url,
                                    .timeout_ms = options_number(options, OPTION_SOURCE_TIMEOUT),
                                    .name = options_text(options, OPTION_SOURCE_TABLE)};
    if (!check_selection(options, err) || (request.name && !source_tables_find(&request, found, err)))
        return false;
    if (!request.name)
        return true;
    take_table(options, found->items);
    return options_stream(options) || options_name_stream(options, found->items->stream, err);
}

static struct options *add_stream(struct database_streams *streams, const struct options *parent)
{
    streams->items = memory_resize(streams->items, streams->count + 1, sizeof(struct options *));
    return streams->items[streams->count++] = options_derive(parent);
}

static bool add_own_stream(struct database_streams *streams, const struct options *parent, struct error *err)
{
    return database_stream_resolve(add_stream(streams, parent), options_text(parent, OPTION_SOURCE),
                                   &streams->found[streams->found_count++], err);
}

static bool has_stream(const struct database_streams *streams, const char *name)
{
    for (size_t i = 0; i < streams->count; i++)
        if (strcmp(options_stream(streams->items[i]), name) == 0)
            return true;
    return false;
}

bool database_stream_is_picked(const struct invocation *invocation, const char *name)
{
    const struct strings *picked = options_list(invocation->shared, OPTION_STREAM);
    for (size_t i = 0; i < picked->count; i++)
        if (strcmp(picked->items[i], name) == 0)
            return true;
    return !picked->count;
}

static bool expand_places(struct options *options, struct error *err)
{
    return expand_stream(options, OPTION_TOPIC, err) && expand_stream(options, OPTION_OUTPUT, err);
}

bool database_stream_of_table(struct options *options, const struct source_table *table, struct error *err)
{
    if (!options_name_stream(options, table->stream, err))
        return false;
    take_table(options, table);
    return expand_places(options, err);
}

bool database_stream_guess_name(struct options *options, struct error *err)
{
    if (options_stream(options) || !options_given(options, OPTION_SOURCE_TABLE))
        return true;
    char *name = source_tables_stream_of(options_text(options, OPTION_SOURCE_TABLE));
    bool ok = options_name_stream(options, name, err);
    free(name);
    return ok;
}

static bool has_section(const struct invocation *invocation, struct bytes stream)
{
    for (size_t i = 0; i < invocation->stream_count; i++)
        if (bytes_equal(bytes_of(options_stream(invocation->streams[i])), stream))
            return true;
    return false;
}

/* A section that misses its table by letter case, a schema or a typing error would leave its masks unused. */
static bool check_near_miss(const struct invocation *invocation, const struct options *section,
                            const struct strings *found, struct error *err)
{
    enum { TYPO_EDITS = 2 };
    const char *name = options_stream(section), *dot = strchr(name, '.');
    bool has_masks = options_given(section, OPTION_MASK);
    for (size_t i = 0; i < found->count; i++) {
        struct bytes stream = bytes_of(found->items[i]);
        if (!text_equal_caseless(stream, bytes_of(name)) &&
            !(dot && text_equal_caseless(stream, bytes_of(dot + 1))) &&
            !(has_masks && text_distance(stream, bytes_of(name)) <= TYPO_EDITS &&
              !has_section(invocation, stream)))
            continue;
        error_put(err, ERROR_USAGE, "[stream %s] would not apply to the stream %s", name, stream.data);
        return error_hint(err, "write [stream %s]", stream.data);
    }
    return true;
}

bool database_check_all_found(const struct invocation *invocation, const struct strings *found, size_t count,
                              struct error *err)
{
    for (size_t i = 0; i < invocation->stream_count; i++) {
        const char *name = options_stream(invocation->streams[i]);
        bool is_found = !name;
        for (size_t j = 0; j < found->count && !is_found; j++)
            is_found = strcmp(found->items[j], name) == 0;
        if (is_found)
            continue;
        if (options_given(invocation->shared, OPTION_STREAM))
            return error_set(err, ERROR_USAGE, "--stream %s is none of the tables that --tables matches",
                             name);
        if (!check_near_miss(invocation, invocation->streams[i], found, err))
            return false;
        log_warning("[stream %s] is none of the tables that --tables matches, and has no effect", name);
    }
    if (count)
        return true;
    error_put(err, ERROR_USAGE, "--tables matches no table");
    return error_hint(err, "write SCHEMA.NAME or NAME, with * as a wildcard; a view must be named in full");
}

bool database_tables_find(const struct invocation *invocation, const struct strings *known,
                          struct source_tables *out, struct error *err)
{
    const struct options *shared = invocation->shared;
    struct table_request request = {.url = options_text(shared, OPTION_SOURCE),
                                    .timeout_ms = options_number(shared, OPTION_SOURCE_TIMEOUT),
                                    .patterns = options_list(shared, OPTION_TABLES),
                                    .known = known};
    if (database_reads_own_rows(shared))
        return error_set(err, ERROR_USAGE, "--tables cannot go with --source-table or --query");
    return options_require(shared, OPTION_SOURCE, err) && source_tables_find(&request, out, err);
}

void database_table_is_missing(const char *name, struct error *out)
{
    error_put(out, ERROR_SYSTEM, "there is no table or view %s", name);
    error_put_hint(out, "nothing was deleted; if it has gone for good, add '!%s' to --tables", name);
}

static bool find_matching(const struct invocation *invocation, const struct strings *known,
                          struct database_streams *out, struct error *err)
{
    const struct options *shared = invocation->shared;
    struct source_tables *tables = &out->found[out->found_count++];
    struct strings names = {0};

    bool ok = database_tables_find(invocation, known, tables, err);
    for (size_t i = 0; ok && i < invocation->stream_count; i++)
        if (database_reads_own_rows(invocation->streams[i]))
            ok = add_own_stream(out, invocation->streams[i], err) &&
                 expand_places(out->items[out->count - 1], err);
    for (const struct source_table *table = tables->items; ok && table < tables->items + tables->count;
         table++)
        if (database_stream_is_picked(invocation, table->stream) && !has_stream(out, table->stream))
            ok = database_stream_of_table(add_stream(out, shared), table, err);
    for (size_t i = 0; !options_given(shared, OPTION_STREAM) && i < tables->missing.count; i++)
        strings_add(&out->missing, bytes_of(tables->missing.items[i]));
    for (size_t i = 0; ok && i < out->count; i++)
        strings_add(&names, bytes_of(options_stream(out->items[i])));
    ok = ok && database_check_all_found(invocation, &names, out->count + out->missing.count, err);
    strings_free(&names);
    return ok;
}

bool database_check_tables_shared(const struct invocation *invocation, const struct options *options,
                                  struct error *err)
{
    return !options_given(options, OPTION_TABLES) || options_given(invocation->shared, OPTION_TABLES) ||
           error_set(err, ERROR_USAGE, "`tables` makes streams, so it belongs above [stream %s]",
                     options_stream(options));
}

bool database_streams_find(const struct invocation *invocation, const struct strings *known,
                           struct database_streams *out, struct error *err)
{
    out->found = memory_new(invocation->stream_count + 1, sizeof *out->found);
    if (options_given(invocation->shared, OPTION_TABLES))
        return find_matching(invocation, known, out, err);
    for (size_t i = 0; i < invocation->stream_count; i++) {
        const struct options *options = invocation->streams[i];
        if (!database_check_tables_shared(invocation, options, err) ||
            (options_given(options, OPTION_SOURCE) && !add_own_stream(out, options, err)))
            return false;
    }
    return true;
}

void database_streams_free(struct database_streams *streams)
{
    for (size_t i = 0; i < streams->count; i++)
        options_free(streams->items[i]);
    for (size_t i = 0; i < streams->found_count; i++)
        source_tables_free(&streams->found[i]);
    free(streams->items);
    free(streams->found);
    strings_free(&streams->missing);
    *streams = (struct database_streams){0};
}

bool database_stream_lacks_key(const struct options *options, struct error *err)
{
    const struct source_table *table = options_table(options);
    if (table && table->key_failure)
        return error_set(err, ERROR_SYSTEM, "%s: %s", table->label, table->key_failure);
    error_put(err, ERROR_USAGE, "%s has no primary key", table ? table->label : "a --query");
    return error_hint(err, "give --key, the columns that identify a row, or --key-from content");
}

struct query_options database_stream_query(const struct options *options, const char *url)
{
    const struct source_table *table = options_table(options);
    struct query_options query = {
        .url = url,
        .scan = {.schema = table ? table->schema : NULL,
                 .table = table ? table->name : NULL,
                 .query = table ? NULL : options_text(options, OPTION_QUERY),
                 .allow_hidden_rows = options_flag(options, OPTION_ROW_SECURITY)},
        .timeout_ms = options_number(options, OPTION_SOURCE_TIMEOUT),
    };
    if (query.scan.allow_hidden_rows && strncasecmp(url, "postgres", 8) != 0 &&
        strncasecmp(url, "odbc:", 5) != 0)
        log_warning("--row-security has no effect, since the database is not PostgreSQL");
    return query;
}

bool database_stream_open(const struct options *options, const char *url, struct source **out,
                          struct error *err)
{
    const struct query_options query = database_stream_query(options, url);
    return pushdown_settings_open(options, &query, out, err);
}

static void warn_of(const struct options *options, const enum option *list, size_t count, const char *reason)
{
    for (size_t i = 0; i < count; i++)
        if (options_given(options, list[i]))
            log_warning("--%s has no effect %s", option_specs[list[i]].name, reason);
}

void database_warn_if_unused(const struct options *options)
{
    static const enum option list[] = {OPTION_SOURCE_TIMEOUT, OPTION_SOURCE_TABLE, OPTION_QUERY,
                                       OPTION_ROW_SECURITY};
    size_t first = options_given(options, OPTION_EXEC) && polling_has_schedule(options);
    warn_of(options, list + first, COUNT_OF(list) - first, "without a database to read");
}

void database_warn_of_file_options(const struct options *options)
{
    static const enum option list[] = {
        OPTION_INPUT_FORMAT, OPTION_INPUT_SCHEMA, OPTION_ROWS_AT,     OPTION_DELIMITER,    OPTION_SKIP_LINES,
        OPTION_COLUMNS,      OPTION_ENCODING,     OPTION_NULL_TEXT,   OPTION_QUOTED_EMPTY, OPTION_QUOTE,
        OPTION_ESCAPE,       OPTION_COMMENT,      OPTION_SKIP_FOOTER, OPTION_FOOTER_COUNT, OPTION_SHEET,
        OPTION_WIDTHS,       OPTION_MEMBERS};
    warn_of(options, list, COUNT_OF(list), "with --source");
}

/* Where a stream would replace what another wrote, or be taken for it. NULL if there is no such place. */
static const char *own_place(enum command command, const struct options *options, enum option *option)
{
    if (options_given(options, OPTION_OUTPUT_TO)) {
        const char *table = options_text(options, *option = OPTION_TABLE);
        return table && !strstr(table, STREAM_TOKEN) ? table : NULL;
    }
    *option = command == COMMAND_SEND ? OPTION_TOPIC : OPTION_OUTPUT;
    const char *place = options_text(options, *option), *format = options_text(options, OPTION_OUTPUT_FORMAT);
    if (place && (command == COMMAND_SEND || (strcmp(place, "-") != 0 && !file_is_special(place))))
        return place;
    bool is_elsewhere = options_given(options, OPTION_OUTPUT_TOPIC) ||
                        options_given(options, OPTION_OUTPUT_EXEC) || options_given(options, OPTION_LOG_DIR);
    bool has_header = format && (strcasecmp(format, "avro") == 0 || strcasecmp(format, "csv") == 0 ||
                                 strcasecmp(format, "parquet") == 0);
    return has_header && !is_elsewhere ? "standard output" : NULL;
}

static bool check_places(enum command command, const struct database_streams *streams, struct error *err)
{
    enum option option;
    for (size_t i = 0; i < streams->count; i++) {
        const char *place = own_place(command, streams->items[i], &option);
        for (size_t j = 0; place && j < i; j++) {
            if (!bytes_equal(bytes_of(place), bytes_of(own_place(command, streams->items[j], &option))))
                continue;
            error_put(err, ERROR_USAGE, "the streams %s and %s would both go to %s",
                      options_stream(streams->items[j]), options_stream(streams->items[i]), place);
            return error_hint(err, "put {stream} in --%s", option_specs[option].name);
        }
    }
    return true;
}

static bool run_one(const struct invocation *invocation, struct options *options, stream_command *command,
                    struct error *err)
{
    struct invocation alone = *invocation;
    alone.streams = &options;
    alone.stream_count = 1;
    return command(&alone, err);
}

static void note_failure(const struct error *failure, size_t *count, enum error_kind *gravest)
{
    log_failure(LOG_LEVEL_ERROR, failure);
    ++*count;
    if (error_exit_status(failure->kind) > error_exit_status(*gravest))
        *gravest = failure->kind;
}

static bool run_all(const struct invocation *invocation, const struct database_streams *streams,
                    stream_command *command, struct error *err)
{
    enum error_kind gravest = ERROR_USAGE;
    size_t failed = 0;
    for (size_t i = 0; i < streams->count; i++) {
        if (run_one(invocation, streams->items[i], command, err))
            continue;
        if (err->kind == ERROR_STOPPED)
            return false;
        error_put_place(err, "stream %s", options_stream(streams->items[i]));
        note_failure(err, &failed, &gravest);
    }
    for (size_t i = 0; i < streams->missing.count; i++) {
        database_table_is_missing(streams->missing.items[i], err);
        note_failure(err, &failed, &gravest);
    }
    return !failed || error_set(err, gravest, "%zu of %zu streams failed", failed,
                                streams->count + streams->missing.count);
}

/* A message that took one for a path would print its password. */
static bool check_no_url(const struct strings *operands, struct error *err)
{
    for (size_t i = 0; i < operands->count; i++)
        if (db_is_url(operands->items[i]) && !file_exists(operands->items[i]))
            return error_set(err, ERROR_USAGE, "a URL is not a file; for a database, put --source before it");
    return true;
}

bool database_check_only_input(const struct options *options, const struct strings *files, struct error *err)
{
    bool has_database = options_given(options, OPTION_SOURCE) || options_given(options, OPTION_TABLES);
    if (!check_no_url(files, err))
        return false;
    if (!has_database || !(files->count || options_given(options, OPTION_EXEC)))
        return true;
    error_put(err, ERROR_USAGE, "give only one of files, --exec and --source");
    if (files->count && options_given(options, OPTION_TABLES))
        error_hint(err, "quote the patterns, as in --tables '*', or the shell turns them into file names");
    return false;
}

bool database_streams_each(const struct invocation *invocation, const struct strings *known,
                           stream_command *command, struct error *err)
{
    const struct options *options = invocation->shared;
    bool has_tables = options_given(options, OPTION_TABLES);
    if ((!has_tables && !invocation_one_stream(invocation, &options, err)) ||
        !database_check_only_input(options, &invocation->operands, err))
        return false;
    if (!options_given(options, OPTION_SOURCE) && !has_tables) {
        database_warn_if_unused(options);
        return command(invocation, err);
    }
    database_warn_of_file_options(options);
    struct database_streams streams = {0};
    bool ok = database_streams_find(invocation, known, &streams, err) &&
              check_places(invocation->command, &streams, err) &&
              (has_tables ? run_all(invocation, &streams, command, err)
                          : run_one(invocation, streams.items[0], command, err));
    database_streams_free(&streams);
    return ok;
}

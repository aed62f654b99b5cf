#include "source/source_tables.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/memory.h"
#include "source/db_thread.h"

/* The context of the step. */
struct search {
    char *name;
    struct strings patterns, known;
    struct source_tables found;
};

static bool matches(const char *pattern, const char *text)
{
    struct buffer glob = {0}, lower = {0};
    text_add_lower(&lower, bytes_of(pattern));
    for (const char *c = buffer_string(&lower); *c; c++) {
        if (*c == '\\' && c[1])
            c++; /* as before a comma, in a list */
        if (*c != '*')
            buffer_add_char(&glob, '\\');
        buffer_add_char(&glob, *c);
    }
    lower.size = 0;
    text_add_lower(&lower, bytes_of(text));
    bool is_match = fnmatch(buffer_string(&glob), buffer_string(&lower), 0) == 0;
    buffer_free(&glob);
    buffer_free(&lower);
    return is_match;
}

static bool pattern_names(const char *pattern, const struct db_table *table, bool in_any_schema)
{
    char *label = db_table_label(table);
    bool is_named = ((table->is_visible || in_any_schema) && matches(pattern, table->name)) ||
                    (strchr(pattern, '.') && matches(pattern, label));
    free(label);
    return is_named;
}

bool source_tables_match(const struct strings *patterns, const struct db_table *table)
{
    bool is_plain = !table->is_view && !table->is_partition && !table->is_system;
    bool is_chosen = false, all_leave_out = true;
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        if (*pattern == '!' && pattern_names(pattern + 1, table, true))
            return false;
        if (*pattern != '!') {
            all_leave_out = false;
            is_chosen |= (is_plain || !strchr(pattern, '*')) && pattern_names(pattern, table, false);
        }
    }
    return all_leave_out ? is_plain && table->is_visible : is_chosen;
}

static char *stream_name(const char *table)
{
    struct buffer name = {0};
    for (const unsigned char *c = (const unsigned char *)table; *c; c++) {
        bool is_allowed = isalnum(*c) || *c == '-' || (*c == '.' && name.size);
        if ((*c & 0xC0) != 0x80)
            buffer_add_char(&name, (char)(is_allowed ? *c : '_'));
    }
    return buffer_string(&name);
}

char *source_tables_stream_of(const char *label)
{
    const char *dot = strchr(label, '.');
    return stream_name(dot ? dot + 1 : label);
}

/* The caller frees its schema. */
static struct db_table table_of_label(const char *label)
{
    const char *dot = strchr(label, '.');
    return (struct db_table){.schema = memory_copy(label, dot ? (size_t)(dot - label) : 0),
                             .name = (char *)(dot ? dot + 1 : label),
                             .is_visible = true};
}

bool source_tables_match_label(const struct strings *patterns, const char *label)
{
    struct db_table table = table_of_label(label);
    bool is_match = source_tables_match(patterns, &table);
    free(table.schema);
    return is_match;
}

static bool add_table(struct db *db, const struct db_table *table, struct source_tables *tables,
                      struct error *err)
{
    tables->items = memory_resize(tables->items, tables->count + 1, sizeof *tables->items);
    struct source_table *added = &tables->items[tables->count++];
    *added = (struct source_table){.schema = memory_string(table->schema),
                                   .name = memory_string(table->name),
                                   .label = db_table_label(table),
                                   .stream = stream_name(table->name)};
    for (const struct source_table *other = tables->items; other < added; other++) {
        if (strcmp(other->stream, added->stream) == 0) {
            error_put(err, ERROR_USAGE, "%s and %s would both be the stream %s", other->label, added->label,
                      added->stream);
            return error_hint(
                err, "leave one out with ! in --tables, and read it with --source-table and --stream");
        }
    }
    if (db_primary_key(db, table, &added->key, err))
        return true;
    added->key_failure = memory_string(err->message); /* for this table's stream alone to fail with */
    return err->kind == ERROR_SYSTEM;
}

/* Whether the database lacks the table, and a pattern with a wildcard would have chosen it. */
static bool has_gone(const struct search *search, const char *label, const struct db_tables *all)
{
    struct db_table gone = table_of_label(label);
    bool is_gone = source_tables_match(&search->patterns, &gone);
    for (size_t i = 0; is_gone && i < all->count; i++) {
        char *other = db_table_label(&all->items[i]);
        is_gone = strcmp(other, label) != 0;
        free(other);
    }
    for (size_t i = 0; is_gone && i < search->found.missing.count; i++)
        is_gone = !pattern_names(search->found.missing.items[i], &gone, true);
    free(gone.schema);
    return is_gone;
}

static void note_missing(struct search *search, const struct db_tables *all)
{
    for (size_t i = 0; i < search->patterns.count; i++) {
        const char *pattern = search->patterns.items[i];
        bool is_missing = *pattern != '!' && !strchr(pattern, '*');
        for (size_t t = 0; is_missing && t < all->count; t++)
            is_missing = !pattern_names(pattern, &all->items[t], false);
        if (is_missing)
            strings_add(&search->found.missing, bytes_of(pattern));
    }
    for (size_t i = 0; i < search->known.count; i++)
        if (has_gone(search, search->known.items[i], all))
            strings_add(&search->found.missing, bytes_of(search->known.items[i]));
}

static bool run_search(void *context, struct db *db, struct error *err)
{
    struct search *search = context;
    struct db_tables all = {0};
    const struct db_table *named;
    bool ok = db_list_tables(db, &all, err);
    if (search->name)
        ok =
            ok && db_find_table(&all, search->name, &named, err) && add_table(db, named, &search->found, err);
    for (size_t i = 0; ok && !search->name && i < all.count; i++)
        if (source_tables_match(&search->patterns, &all.items[i]))
            ok = add_table(db, &all.items[i], &search->found, err);
    note_missing(search, &all);
    db_tables_free(&all);
    return ok;
}

static void search_free(void *context)
{
    struct search *search = context;
    free(search->name);
    strings_free(&search->patterns);
    strings_free(&search->known);
    source_tables_free(&search->found);
    free(search);
}

bool source_tables_find(const struct table_request *request, struct source_tables *out, struct error *err)
{
    struct search *search = memory_new(1, sizeof *search);
    struct db_thread *thread;
    search->name = memory_string(request->name);
    for (size_t i = 0; !request->name && i < request->patterns->count; i++)
        strings_add(&search->patterns, bytes_of(request->patterns->items[i]));
    for (size_t i = 0; request->known && i < request->known->count; i++)
        strings_add(&search->known, bytes_of(request->known->items[i]));
    if (!db_thread_open(request->url, request->timeout_ms, search, search_free, &thread, err))
        return false;
    db_thread_start(thread, run_search);
    bool ok = db_thread_wait(thread, err);
    if (ok) {
        *out = search->found;
        search->found = (struct source_tables){0};
    }
    db_thread_close(thread);
    return ok;
}

void source_table_free(struct source_table *table)
{
    free(table->schema);
    free(table->name);
    free(table->label);
    free(table->stream);
    free(table->key_failure);
    strings_free(&table->key);
}

void source_tables_free(struct source_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++)
        source_table_free(&tables->items[i]);
    free(tables->items);
    strings_free(&tables->missing);
    *tables = (struct source_tables){0};
}

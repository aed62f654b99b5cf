#include "cli/options/stream_finder.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/options/database_streams.h"
#include "cli/options/polling.h"
#include "cli/options/settings.h"

enum { LOOKUP_RETRY_MS = 15000 }; /* with no --tables, the longest wait for a table that was not found */

/* A stream that has been found, and what it points to. */
struct tracked {
    struct found_stream found;
    struct tracked *next;
    struct stream_finder *finder;
    const struct options *named; /* the invocation's stream that it is, or NULL for a table of --tables */
    struct options *options;
    struct source_table table;
    struct schedule schedule;
    struct poll_options poll;
    struct error cause; /* why it is unusable */
};

struct stream_finder {
    const struct invocation *invocation;
    stream_check *check;
    bool has_tables;
    bool is_first_search; /* in which wrong options are fatal */
    struct schedule schedule;
    int64_t searched_ms;  /* when the last search that succeeded began, or else when the finder opened */
    struct error failure; /* of the last search */

    pthread_mutex_t
        lock; /* over the list, and each entry's `cause`; only the searching thread changes them */
    struct tracked *entries, **last, **untaken;
};

static void entry_free(struct tracked *entry)
{
    options_free(entry->options);
    source_table_free(&entry->table);
    time_zone_close(entry->schedule.zone);
    free(entry);
}

static bool open_source(void *context, const struct input_options *input, struct source **out,
                        struct error *err)
{
    struct tracked *entry = context;
    if (!entry->poll.is_unusable)
        return settings_source(entry->options, &entry->finder->invocation->operands, input, out, err);
    pthread_mutex_lock(&entry->finder->lock);
    *err = entry->cause;
    pthread_mutex_unlock(&entry->finder->lock);
    return false;
}

/* The newest entry of a stream of the invocation or, if that is NULL, of a name. */
static struct tracked *find_entry(const struct stream_finder *finder, const struct options *named,
                                  const char *name)
{
    struct tracked *found = NULL;
    for (struct tracked *entry = finder->entries; entry; entry = entry->next)
        if (named ? entry->named == named : strcmp(entry->found.name, name) == 0)
            found = entry;
    return found;
}

static bool is_usable(const struct tracked *entry)
{
    return entry && !entry->poll.is_unusable;
}

static bool read_poll(struct tracked *entry, struct error *err)
{
    const struct stream_finder *finder = entry->finder;
    const struct options *options = entry->options;
    bool repeats = polling_repeats(finder->invocation, options);
    entry->found.poll = &entry->poll;
    entry->poll.schedule = repeats ? &entry->schedule : NULL;
    entry->poll.since_ms = finder->searched_ms;
    entry->poll.source_id = polling_source_id(options);
    return polling_check(finder->invocation, options, err) &&
           polling_schedule(options, &entry->schedule, err);
}

/* A table with no key is no mistake in the options if --tables chose it. */
static bool check_usable(const struct tracked *entry, struct error *cause, bool *is_fatal)
{
    const struct stream_finder *finder = entry->finder;
    bool lacks_key = options_given(entry->options, OPTION_SOURCE) && settings_lack_key(entry->options);
    *is_fatal = finder->is_first_search && (entry->named || !lacks_key);
    return lacks_key ? database_stream_lacks_key(entry->options, cause)
                     : finder->check(finder->invocation, entry->options, cause);
}

/* Takes the entry. `failure` is why its table was not found, or NULL. */
static bool add_entry(struct stream_finder *finder, struct tracked *entry, const struct error *failure,
                      struct error *err)
{
    const char *name = options_stream(entry->options) ? options_stream(entry->options) : DEFAULT_STREAM;
    struct tracked *old = find_entry(finder, entry->named, name);
    bool is_fatal = false,
         is_polled = finder->invocation->command == COMMAND_CAPTURE || polling_is_meant(entry->options);

    entry->finder = finder;
    entry->found = (struct found_stream){entry->options, name, NULL, old ? old->found.name : NULL};
    if (is_polled && !read_poll(entry, &entry->cause))
        is_fatal = true;
    else if (failure)
        entry->cause = *failure;
    else if (check_usable(entry, &entry->cause, &is_fatal))
        entry->cause.kind = ERROR_NONE;
    entry->poll.is_unusable = entry->cause.kind != ERROR_NONE;
    if (entry->poll.is_unusable && is_fatal) {
        *err = entry->cause;
        if (finder->has_tables || finder->invocation->stream_count > 1)
            error_put_place(err, "stream %s", name);
        entry_free(entry);
        return false;
    }
    entry->poll.context = entry;
    entry->poll.open = open_source;

    pthread_mutex_lock(&finder->lock);
    bool is_news = !old || !entry->poll.is_unusable;
    if (is_news) {
        *finder->last = entry;
        finder->last = &entry->next;
    } else {
        old->cause = entry->cause;
    }
    pthread_mutex_unlock(&finder->lock);
    if (!is_news)
        entry_free(entry);
    return true;
}

static struct tracked *entry_new(const struct options *parent, const struct options *named)
{
    struct tracked *entry = memory_new(1, sizeof *entry);
    entry->named = named;
    entry->options = options_derive(parent);
    return entry;
}

/* Moves a table into the entry, whose options point to it. */
static void keep_table(struct tracked *entry, struct source_table *table)
{
    entry->table = *table;
    *table = (struct source_table){0};
    options_set_table(entry->options, &entry->table);
}

/* A lookup that failed is remembered, and fails the search only if it shows that the options are wrong. */
static bool note_failure(struct stream_finder *finder, const struct error *failure, struct error *err)
{
    *err = finder->failure = *failure;
    return failure->kind != ERROR_STOPPED && !(finder->is_first_search && failure->kind == ERROR_USAGE);
}

/* A stream that the command line or a section names, as opposed to one that --tables makes. */
static bool find_named(struct stream_finder *finder, const struct options *named, struct error *err)
{
    if (is_usable(find_entry(finder, named, NULL)))
        return true;
    struct tracked *entry = entry_new(named, named);
    const char *url = options_text(named, OPTION_SOURCE);
    struct source_tables found = {0};
    struct error failure = {0};

    bool is_found = !url || database_stream_resolve(entry->options, url, &found, &failure);
    if (found.count)
        keep_table(entry, found.items);
    source_tables_free(&found);
    if (is_found || (note_failure(finder, &failure, err) && database_stream_guess_name(entry->options, err)))
        return add_entry(finder, entry, is_found ? NULL : &failure, err);
    entry_free(entry);
    return false;
}

static bool wants_table(const struct stream_finder *finder, const char *stream)
{
    const struct tracked *old = find_entry(finder, NULL, stream);
    return database_stream_is_picked(finder->invocation, stream) && !is_usable(old) && !(old && old->named);
}

static bool add_table(struct stream_finder *finder, struct source_table *table, struct error *err)
{
    if (!wants_table(finder, table->stream))
        return true;
    struct tracked *entry = entry_new(finder->invocation->shared, NULL);
    if (!database_stream_of_table(entry->options, table, &finder->failure)) {
        entry_free(entry);
        return true;
    }
    keep_table(entry, table);
    return add_entry(finder, entry, NULL, err);
}

static bool add_absent_table(struct stream_finder *finder, const char *label, const struct error *cause,
                             struct error *err)
{
    char *stream = source_tables_stream_of(label);
    struct tracked *entry = entry_new(finder->invocation->shared, NULL);
    bool is_wanted = wants_table(finder, stream);
    bool ok = !is_wanted || options_name_stream(entry->options, stream, err);
    free(stream);
    if (ok && is_wanted)
        return add_entry(finder, entry, cause, err);
    entry_free(entry);
    return ok;
}

static bool find_tables(struct stream_finder *finder, const struct strings *known, struct error *err)
{
    const struct strings *patterns = options_list(finder->invocation->shared, OPTION_TABLES);
    struct source_tables tables = {0};
    struct error cause = {0};
    bool is_found = database_tables_find(finder->invocation, known, &tables, &cause);
    bool ok = is_found || note_failure(finder, &cause, err);

    for (size_t i = 0; ok && !is_found && known && i < known->count; i++)
        if (source_tables_match_label(patterns, known->items[i]))
            ok = add_absent_table(finder, known->items[i], &cause, err);
    for (size_t i = 0; ok && i < tables.count; i++)
        ok = add_table(finder, &tables.items[i], err);
    for (size_t i = 0; ok && i < tables.missing.count; i++) {
        database_table_is_missing(tables.missing.items[i], &cause);
        ok = add_absent_table(finder, tables.missing.items[i], &cause, err);
    }
    source_tables_free(&tables);
    if (!ok || !is_found || !finder->is_first_search)
        return ok;

    struct strings names = {0};
    for (const struct tracked *entry = finder->entries; entry; entry = entry->next)
        strings_add(&names, bytes_of(entry->found.name));
    ok = database_check_all_found(finder->invocation, &names, names.count, err);
    strings_free(&names);
    return ok;
}

static bool search(struct stream_finder *finder, const struct strings *known, struct error *err)
{
    const struct invocation *invocation = finder->invocation;
    int64_t started_ms = clock_wall_ms();

    finder->failure = (struct error){0};
    for (size_t i = 0; i < invocation->stream_count; i++) {
        const struct options *named = invocation->streams[i];
        if (!database_check_tables_shared(invocation, named, err) ||
            ((!finder->has_tables || database_reads_own_rows(named)) && !find_named(finder, named, err)))
            return false;
    }
    if (finder->has_tables && !find_tables(finder, known, err))
        return false;
    if (finder->failure.kind == ERROR_NONE)
        finder->searched_ms = started_ms;
    return true;
}

bool stream_finder_open(const struct invocation *invocation, stream_check *check, struct stream_finder **out,
                        struct error *err)
{
    struct stream_finder *finder = *out = memory_new(1, sizeof *finder);
    *finder = (struct stream_finder){.invocation = invocation,
                                     .check = check,
                                     .has_tables = options_given(invocation->shared, OPTION_TABLES),
                                     .is_first_search = true,
                                     .schedule.every_ms = LOOKUP_RETRY_MS,
                                     .searched_ms = clock_wall_ms(),
                                     .lock = PTHREAD_MUTEX_INITIALIZER};
    finder->last = finder->untaken = &finder->entries;
    bool ok = (!finder->has_tables || (polling_check(invocation, invocation->shared, err) &&
                                       polling_schedule(invocation->shared, &finder->schedule, err))) &&
              search(finder, NULL, err);
    finder->is_first_search = false;
    return ok;
}

void stream_finder_close(struct stream_finder *finder)
{
    if (!finder)
        return;
    for (struct tracked *entry = finder->entries, *next; entry; entry = next) {
        next = entry->next;
        entry_free(entry);
    }
    time_zone_close(finder->schedule.zone);
    free(finder);
}

bool stream_finder_refresh(struct stream_finder *finder, const struct strings *known, struct error *err)
{
    return search(finder, known, err) && stream_finder_outcome(finder, err);
}

bool stream_finder_outcome(const struct stream_finder *finder, struct error *err)
{
    *err = finder->failure;
    return err->kind == ERROR_NONE;
}

const struct schedule *stream_finder_schedule(const struct stream_finder *finder)
{
    bool may_change = finder->has_tables;
    for (const struct tracked *entry = finder->entries; entry && !may_change; entry = entry->next)
        may_change = !is_usable(find_entry(finder, entry->named, NULL));
    return may_change ? &finder->schedule : NULL;
}

const struct found_stream *stream_finder_take(struct stream_finder *finder)
{
    pthread_mutex_lock(&finder->lock);
    struct tracked *entry = *finder->untaken;
    if (entry)
        finder->untaken = &entry->next;
    pthread_mutex_unlock(&finder->lock);
    return entry ? &entry->found : NULL;
}

bool stream_finder_has(struct stream_finder *finder, const char *name)
{
    pthread_mutex_lock(&finder->lock);
    bool is_found = find_entry(finder, NULL, name) != NULL;
    pthread_mutex_unlock(&finder->lock);
    return is_found;
}

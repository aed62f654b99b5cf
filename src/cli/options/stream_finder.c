#include "cli/options/stream_finder.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/options/database_streams.h"
#include "cli/options/polling.h"
#include "cli/options/settings.h"
#include "cli/options/stream_finder_internal.h"

enum { LOOKUP_RETRY_MS = 15000 }; /* with no --tables, the longest wait for a table that was not found */

void candidate_free(struct candidate *candidate)
{
    if (candidate->found.built)
        candidate->finder->builder.release(candidate->found.built);
    options_free(candidate->options);
    source_table_free(&candidate->table);
    time_zone_close(candidate->schedule.zone);
    free(candidate->label);
    free(candidate);
}

static bool open_source(void *context, const struct input_options *input, struct source **out,
                        struct error *err)
{
    struct candidate *candidate = context;
    if (!candidate->poll.is_unusable)
        return settings_source(candidate->options, &candidate->found.invocation->operands, input, out, err);
    pthread_mutex_lock(&candidate->finder->lock);
    *err = candidate->cause;
    pthread_mutex_unlock(&candidate->finder->lock);
    return false;
}

struct candidate *candidate_find(const struct stream_finder *finder, const struct options *named,
                                 const char *name)
{
    struct candidate *found = NULL;
    for (struct candidate *candidate = finder->candidates; candidate; candidate = candidate->next)
        if (!candidate->is_retired &&
            (named ? candidate->named == named : name && strcmp(candidate->found.name, name) == 0))
            found = candidate;
    return found;
}

static bool is_usable(const struct candidate *candidate)
{
    return candidate && !candidate->poll.is_unusable;
}

static bool read_poll(struct candidate *candidate, struct error *err)
{
    const struct stream_finder *finder = candidate->finder;
    const struct options *options = candidate->options;
    bool repeats = polling_repeats(finder->invocation, options);
    candidate->found.poll = &candidate->poll;
    candidate->poll.open = open_source;
    candidate->poll.context = candidate;
    candidate->poll.schedule = repeats ? &candidate->schedule : NULL;
    candidate->poll.since_ms = finder->searched_ms;
    candidate->poll.source_id = polling_source_id(options);
    return polling_check(finder->invocation, options, err) &&
           polling_schedule(options, &candidate->schedule, err);
}

/* Leaves `cause` set if the stream is unusable, and fails if that should end the command. A table with no key
 * is no mistake in the options, if --tables chose it. */
static bool build(struct candidate *candidate, struct error *err)
{
    const struct stream_finder *finder = candidate->finder;
    const struct stream_builder *builder = &finder->builder;
    bool lacks_key =
        options_given(candidate->options, OPTION_SOURCE) && settings_lack_key(candidate->options);

    if (candidate->cause.kind != ERROR_NONE)
        return true;
    if (lacks_key ? database_stream_lacks_key(candidate->options, err)
                  : builder->build(builder->context, &candidate->found, err))
        return true;
    if (candidate->found.built)
        builder->release(candidate->found.built);
    candidate->found.built = NULL;
    candidate->cause = *err;
    return !finder->is_first_search || (lacks_key && !candidate->named);
}

/* Takes the candidate. `old` is an unusable one for the same stream, or NULL. */
static void keep_candidate(struct stream_finder *finder, struct candidate *candidate, struct candidate *old)
{
    candidate->poll.is_unusable = candidate->cause.kind != ERROR_NONE;
    bool is_new = !old || !candidate->poll.is_unusable;
    if (is_new && candidate->poll.is_unusable)
        finder->builder.build(finder->builder.context, &candidate->found, &(struct error){0});

    pthread_mutex_lock(&finder->lock);
    if (is_new) {
        *finder->last = candidate;
        finder->last = &candidate->next;
    } else {
        old->cause = candidate->cause;
    }
    pthread_mutex_unlock(&finder->lock);
    if (!is_new)
        candidate_free(candidate);
}

/* Takes the candidate. `failure` is why its table was not found, or NULL. */
static bool add_candidate(struct stream_finder *finder, struct candidate *candidate,
                          const struct error *failure, struct error *err)
{
    const struct invocation *invocation = finder->invocation;
    const char *name =
        options_stream(candidate->options) ? options_stream(candidate->options) : DEFAULT_STREAM;
    struct candidate *old = candidate_find(finder, candidate->named, name);
    bool is_polled = invocation->command == COMMAND_CAPTURE || polling_is_meant(candidate->options);

    candidate->finder = finder;
    candidate->found =
        (struct found_stream){candidate->options, invocation, name, .replaces = old ? old->found.name : NULL};
    if (failure)
        candidate->cause = *failure;
    if ((!is_polled || read_poll(candidate, err)) && build(candidate, err)) {
        keep_candidate(finder, candidate, old);
        return true;
    }
    if (finder->has_tables || invocation->stream_count > 1)
        error_put_place(err, "stream %s", name);
    candidate_free(candidate);
    return false;
}

static struct candidate *candidate_new(const struct options *parent, const struct options *named)
{
    struct candidate *candidate = memory_new(1, sizeof *candidate);
    candidate->named = named;
    candidate->options = options_derive(parent);
    return candidate;
}

/* Moves a table into the candidate, whose options point to it. */
static void keep_table(struct candidate *candidate, struct source_table *table)
{
    candidate->table = *table;
    *table = (struct source_table){0};
    options_set_table(candidate->options, &candidate->table);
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
    if (is_usable(candidate_find(finder, named, NULL)))
        return true;
    struct candidate *candidate = candidate_new(named, named);
    const char *url = options_text(named, OPTION_SOURCE);
    struct source_tables found = {0};
    struct error failure = {0};

    bool is_found = !url || database_stream_resolve(candidate->options, url, &found, &failure);
    if (found.count)
        keep_table(candidate, found.items);
    source_tables_free(&found);
    if (is_found ||
        (note_failure(finder, &failure, err) && database_stream_guess_name(candidate->options, err)))
        return add_candidate(finder, candidate, is_found ? NULL : &failure, err);
    candidate_free(candidate);
    return false;
}

static bool wants_table(const struct stream_finder *finder, const char *stream)
{
    const struct candidate *old = candidate_find(finder, NULL, stream);
    return database_stream_is_picked(finder->invocation, stream) && !is_usable(old) && !(old && old->named);
}

static bool add_table(struct stream_finder *finder, struct source_table *table, struct error *err)
{
    if (!wants_table(finder, table->stream))
        return true;
    struct candidate *candidate = candidate_new(finder->invocation->shared, NULL);
    if (!database_stream_of_table(candidate->options, table, &finder->failure)) {
        candidate_free(candidate);
        return true;
    }
    candidate->label = memory_string(table->label);
    keep_table(candidate, table);
    return add_candidate(finder, candidate, NULL, err);
}

static bool add_absent_table(struct stream_finder *finder, const char *label, const struct error *cause,
                             struct error *err)
{
    char *stream = source_tables_stream_of(label);
    struct candidate *candidate = candidate_new(finder->invocation->shared, NULL);
    candidate->label = memory_string(label);
    bool is_wanted = wants_table(finder, stream);
    bool ok = !is_wanted || options_name_stream(candidate->options, stream, err);
    free(stream);
    if (ok && is_wanted)
        return add_candidate(finder, candidate, cause, err);
    candidate_free(candidate);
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
    for (const struct candidate *candidate = finder->candidates; candidate; candidate = candidate->next)
        strings_add(&names, bytes_of(candidate->found.name));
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

bool stream_finder_open(const struct invocation *invocation, struct stream_builder builder,
                        struct stream_finder **out, struct error *err)
{
    return stream_finder_open_knowing(invocation, builder, NULL, out, err);
}

bool stream_finder_open_knowing(const struct invocation *invocation, struct stream_builder builder,
                                const struct strings *known, struct stream_finder **out, struct error *err)
{
    struct stream_finder *finder = *out = memory_new(1, sizeof *finder);
    *finder = (struct stream_finder){.invocation = invocation,
                                     .builder = builder,
                                     .has_tables = options_given(invocation->shared, OPTION_TABLES),
                                     .is_first_search = true,
                                     .schedule.every_ms = LOOKUP_RETRY_MS,
                                     .searched_ms = clock_wall_ms(),
                                     .lock = PTHREAD_MUTEX_INITIALIZER};
    finder->last = finder->untaken = &finder->candidates;
    bool ok = (!finder->has_tables || (polling_check(invocation, invocation->shared, err) &&
                                       polling_schedule(invocation->shared, &finder->schedule, err))) &&
              search(finder, known, err);
    finder->is_first_search = false;
    return ok;
}

void stream_finder_close(struct stream_finder *finder)
{
    if (!finder)
        return;
    for (struct candidate *candidate = finder->candidates, *next; candidate; candidate = next) {
        next = candidate->next;
        candidate_free(candidate);
    }
    for (struct reread_invocation *reread = finder->reread, *next; reread; reread = next) {
        next = reread->next;
        invocation_free(&reread->invocation);
        free(reread);
    }
    time_zone_close(finder->schedule.zone);
    free(finder);
}

bool stream_finder_refresh(struct stream_finder *finder, const struct strings *known, struct error *err)
{
    return search(finder, known, err) && stream_finder_outcome(finder, err);
}

const struct invocation *stream_finder_invocation(const struct stream_finder *finder)
{
    return finder->invocation;
}

bool stream_finder_outcome(const struct stream_finder *finder, struct error *err)
{
    *err = finder->failure;
    return err->kind == ERROR_NONE;
}

const struct schedule *stream_finder_schedule(const struct stream_finder *finder)
{
    bool may_change = finder->has_tables;
    for (const struct candidate *candidate = finder->candidates; candidate && !may_change;
         candidate = candidate->next)
        may_change = !candidate->is_retired && !is_usable(candidate_find(finder, candidate->named, NULL));
    return may_change ? &finder->schedule : NULL;
}

const struct found_stream *stream_finder_take(struct stream_finder *finder)
{
    pthread_mutex_lock(&finder->lock);
    struct candidate *candidate = *finder->untaken;
    if (candidate)
        finder->untaken = &candidate->next;
    pthread_mutex_unlock(&finder->lock);
    return candidate ? &candidate->found : NULL;
}

bool stream_finder_has(struct stream_finder *finder, const char *name)
{
    pthread_mutex_lock(&finder->lock);
    bool is_found = candidate_find(finder, NULL, name) != NULL;
    pthread_mutex_unlock(&finder->lock);
    return is_found;
}

/* A reload opens a second finder on the new settings, which proves them right, and then takes over those of
 * its streams that differ. A stream that is retired stays allocated, since its task may still be ending. */
#include <stdlib.h>

#include "base/memory.h"
#include "cli/options/reload.h"
#include "cli/options/stream_finder_internal.h"

static bool is_in_force(const struct stream_finder *finder, const struct candidate *candidate)
{
    return !candidate->is_retired &&
           candidate_find(finder, candidate->named, candidate->found.name) == candidate;
}

/* A table that cannot be found just now must not look as if it had been taken out of the settings. */
static void list_tables(const struct stream_finder *finder, struct strings *labels)
{
    for (const struct candidate *candidate = finder->candidates; candidate; candidate = candidate->next)
        if (candidate->label && is_in_force(finder, candidate))
            strings_add(labels, bytes_of(candidate->label));
}

static void append(struct stream_finder *finder, struct candidate *candidate)
{
    candidate->finder = finder;
    candidate->next = NULL;
    *finder->last = candidate;
    finder->last = &candidate->next;
}

static void retire_missing(struct stream_finder *finder, const struct stream_finder *next,
                           struct reload_counts *counts)
{
    /* Older candidates come first, so retiring never puts one back in force. */
    for (struct candidate *old = finder->candidates; old; old = old->next) {
        if (!is_in_force(finder, old)) {
            old->is_retired = true;
        } else if (!candidate_find(next, NULL, old->found.name)) {
            struct candidate *removal = memory_new(1, sizeof *removal);
            removal->found = (struct found_stream){.replaces = old->found.name, .is_removal = true};
            removal->is_retired = old->is_retired = true;
            append(finder, removal);
            counts->removed++;
        }
    }
}

/* Takes the candidate. */
static void merge(struct stream_finder *finder, struct candidate *candidate, struct reload_counts *counts)
{
    struct candidate *old = candidate_find(finder, NULL, candidate->found.name);
    bool is_mended = old && old->poll.is_unusable && !candidate->poll.is_unusable;
    if (old && !is_mended && options_equal(old->options, candidate->options)) {
        old->named = candidate->named;
        candidate_free(candidate);
        counts->kept++;
        return;
    }
    if (old)
        old->is_retired = true;
    ++*(old ? &counts->changed : &counts->added);
    append(finder, candidate);
}

static void take_over(struct stream_finder *finder, struct stream_finder *next, struct reload_counts *counts)
{
    pthread_mutex_lock(&finder->lock);
    retire_missing(finder, next, counts);
    while (next->candidates) {
        struct candidate *candidate = next->candidates;
        next->candidates = candidate->next;
        merge(finder, candidate, counts);
    }
    pthread_mutex_unlock(&finder->lock);

    struct schedule old = finder->schedule;
    finder->schedule = next->schedule;
    next->schedule = old;
    finder->invocation = next->invocation;
    finder->has_tables = next->has_tables;
    finder->searched_ms = next->searched_ms;
    finder->failure = next->failure;
}

static bool is_in_use(const struct stream_finder *finder, const struct invocation *invocation)
{
    bool is_used = finder->invocation == invocation;
    for (const struct candidate *candidate = finder->candidates; candidate; candidate = candidate->next)
        is_used |= candidate->found.invocation == invocation;
    return is_used;
}

static void free_unused_invocations(struct stream_finder *finder)
{
    for (struct reread_invocation **link = &finder->reread, *reread; (reread = *link);) {
        if (is_in_use(finder, &reread->invocation)) {
            link = &reread->next;
            continue;
        }
        *link = reread->next;
        invocation_free(&reread->invocation);
        free(reread);
    }
}

bool stream_finder_reload(struct stream_finder *finder, reload_check *check)
{
    struct reread_invocation *reread = memory_new(1, sizeof *reread);
    struct stream_finder *next = NULL;
    struct reload_counts counts = {0};
    struct strings known = {0};
    struct error err = {0};

    reread->next = finder->reread;
    finder->reread = reread;
    list_tables(finder, &known);
    bool ok = invocation_reread(finder->invocation, &reread->invocation, &err) &&
              check(finder->builder.context, &reread->invocation, &err) &&
              stream_finder_open_knowing(&reread->invocation, finder->builder, &known, &next, &err);
    if (ok) {
        take_over(finder, next, &counts);
        reload_log_done(finder->invocation, &counts);
    } else {
        reload_log_refusal(&err);
    }
    stream_finder_close(next);
    free_unused_invocations(finder);
    strings_free(&known);
    return ok;
}

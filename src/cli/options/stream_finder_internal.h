/* Shared by stream_finder.c, which searches, and stream_reload.c. */
#pragma once

#include <pthread.h>

#include "cli/options/stream_finder.h"
#include "source/source_tables.h"

/* A stream that has been found, and what it points to. */
struct candidate {
    struct found_stream found;
    struct candidate *next;
    struct stream_finder *finder;
    bool is_retired;             /* a reload has replaced or removed it */
    char *label;                 /* of its table, if --tables chose it */
    const struct options *named; /* the invocation's stream that it is, or NULL for a table of --tables */
    struct options *options;
    struct source_table table;
    struct schedule schedule;
    struct poll_options poll;
    struct error cause; /* why it is unusable */
};

struct stream_finder {
    const struct invocation *invocation;
    struct stream_builder builder;
    bool has_tables;
    bool is_first_search; /* in which wrong options are fatal */
    struct schedule schedule;
    int64_t searched_ms;  /* when the last search that succeeded began, or else when the finder opened */
    struct error failure; /* of the last search */

    pthread_mutex_t
        lock; /* over the list, and each candidate's `cause`; only the searching thread changes them */
    struct candidate *candidates, **last, **untaken;

    struct reread_invocation {
        struct invocation invocation;
        struct reread_invocation *next;
    } * reread; /* those of reloads, while a candidate or the finder points into them */
};

void candidate_free(struct candidate *candidate);

/* The newest candidate of a stream of the invocation or, if that is NULL, of a name. None is retired. */
struct candidate *candidate_find(const struct stream_finder *finder, const struct options *named,
                                 const char *name);

/* stream_finder_open(), with `known` as for stream_finder_refresh(). */
bool stream_finder_open_knowing(const struct invocation *invocation, struct stream_builder builder,
                                const struct strings *known, struct stream_finder **out, struct error *err);

/* The streams of a service, which can change while it runs: a table may come to match --tables, gain a
 * primary key, or be reached at last, and the config file may be read again. */
#pragma once

#include "cli/options/options.h"
#include "stream/poll.h"

/* It lives as long as the finder. */
struct found_stream {
    const struct options *options;       /* with the stream's name, and its table and key if it has them */
    const struct invocation *invocation; /* that they come from */
    const char *name;
    const struct poll_options *poll; /* NULL for a stream that `run` reads from a topic */
    const char *replaces;            /* the name of an earlier stream that this one stands in for, or NULL */
    bool is_removal; /* it is no stream, and only says that `replaces` has been taken out of the settings */
    void *built;     /* by the builder */
};

/* Makes what a command needs of each stream. */
struct stream_builder {
    /* ERROR_USAGE if the stream's options are wrong. It must not fail for one that is unusable. Whatever it
     * puts in `built` is released, even on failure. It is called on the thread that searches. */
    bool (*build)(void *context, struct found_stream *stream, struct error *err);
    void (*release)(void *built);
    void *context;
};

struct stream_finder;

/* Finds the first streams, which may ask the database. Wrong options fail it, but a table that cannot be
 * used or a database that cannot be reached does not. The invocation outlives *out, which the caller closes
 * even on failure. */
bool stream_finder_open(const struct invocation *invocation, struct stream_builder builder,
                        struct stream_finder **out, struct error *err);
void stream_finder_close(struct stream_finder *finder); /* accepts NULL */

/* Looks again, on any one thread. `known` has the labels of tables that were read before, and each that has
 * gone becomes an unusable stream. It fails if a lookup in the database did. */
bool stream_finder_refresh(struct stream_finder *finder, const struct strings *known, struct error *err);

/* Reads the settings again, on the thread that refreshes. Streams that are new, changed or gone can then be
 * taken. If the settings are wrong, or `check` refuses them, it logs why, changes nothing and is false.
 * `check` gets the builder's context. */
typedef bool reload_check(void *context, const struct invocation *next, struct error *err);
bool stream_finder_reload(struct stream_finder *finder, reload_check *check);

/* The settings in force. For the thread that refreshes. */
const struct invocation *stream_finder_invocation(const struct stream_finder *finder);

/* Fails as the last lookup in the database did. Not during stream_finder_refresh(). */
bool stream_finder_outcome(const struct stream_finder *finder, struct error *err);

/* When to look again, or NULL if that could find nothing new. */
const struct schedule *stream_finder_schedule(const struct stream_finder *finder);

/* The next stream that has not been taken, or NULL. This and the next are safe on any thread. */
const struct found_stream *stream_finder_take(struct stream_finder *finder);

/* Whether a stream of that name has been found. */
bool stream_finder_has(struct stream_finder *finder, const char *name);

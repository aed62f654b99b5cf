#include "apply/feed.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/stop.h"

enum { QUIET_POLL_MS = 20 };

bool feed_fail(struct applier *applier, struct error *err)
{
    struct error later;
    if (err->kind == ERROR_INPUT && !applier_commit(applier, &later))
        *err = later;
    return false;
}

/* A pipe that is empty for a moment is no reason for a small transaction. */
static bool await_input(struct applier *applier, struct event_reader *reader, int64_t *flushed_ms,
                        struct error *err)
{
    if (!event_reader_would_wait(reader))
        return true;
    int64_t until_ms = MIN_OF(clock_steady_ms() + FEED_PAUSE_MS, *flushed_ms + FEED_COMMIT_INTERVAL_MS);
    while (clock_steady_ms() < until_ms) {
        if (!stop_sleep(1, err))
            return false;
        if (!event_reader_would_wait(reader))
            return true;
    }
    do {
        if (!applier_flush(applier, APPLIER_PAUSE, err))
            return false;
        *flushed_ms = clock_steady_ms();
    } while (event_reader_would_wait(reader) && stop_sleep(QUIET_POLL_MS, err));
    return stop_check(err);
}

bool feed_add(struct applier *applier, const struct event_reader *reader, const struct change *change,
              const struct record *record, struct error *err)
{
    if (applier_add(applier, change, record, err))
        return true;
    if (err->kind == ERROR_INPUT)
        event_reader_place(reader, err);
    return feed_fail(applier, err);
}

bool feed_files(struct applier *applier, struct event_reader *reader, struct error *err)
{
    int64_t flushed_ms = clock_steady_ms();
    bool is_first = true;
    while (stop_check(err) && await_input(applier, reader, &flushed_ms, err)) {
        const struct change *change = NULL;
        if (!event_reader_next(reader, &change, err)) {
            if (is_first && err->kind == ERROR_INPUT && !*err->hint)
                error_hint(err, "apply reads events; to load an extract, use `snapcdc capture --output-to`");
            return feed_fail(applier, err);
        }
        is_first = false;
        if (!change)
            return applier_flush(applier, APPLIER_END, err);
        if (!feed_add(applier, reader, change, NULL, err))
            return false;
    }
    return false;
}

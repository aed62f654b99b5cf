/* What a backend needs in order to read a stream's source itself. */
#pragma once

#include "codec/input.h"
#include "codec/source.h"
#include "stream/schedule.h"

/* The struct only borrows. */
struct poll_options {
    /* Opens the source for one poll. The caller closes *out. */
    bool (*open)(void *context, const struct input_options *input, struct source **out, struct error *err);
    void *context;

    const struct schedule *schedule; /* or NULL, to poll one time */
    int64_t since_ms;                /* as schedule_start_ms() takes it */
    uint64_t source_id;              /* tells one database from another; 0 for a command or a file */

    /* The stream has a name but no settings, as when its table has no key or cannot be found. open() then
     * fails with the cause, so that each poll reports it. */
    bool is_unusable;
};

/* An id for a snapshot that was given none. Ids sort by time. The caller frees it. */
char *poll_snapshot_id(int64_t now_ms);

/* Says when a stream that has just started is first polled, if that is later than now. */
void poll_log_wait(const char *stream, int64_t due_ms, int64_t now_ms);

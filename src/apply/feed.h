/* Reads events from files or a pipe, and hands them to an applier. What came before a bad event is committed.
 */
#pragma once

#include "apply/applier.h"

bool feed_files(struct applier *applier, struct event_reader *reader, struct error *err);

/* The rest is shared with feed_topic.c. */
enum {
    FEED_PAUSE_MS = 200,            /* of silence, before a commit */
    FEED_COMMIT_INTERVAL_MS = 5000, /* at most, while events trickle in */
};

/* applier_add(), whose error then names the event's place. */
bool feed_add(struct applier *applier, const struct event_reader *reader, const struct change *change,
              const struct record *record, struct error *err);

/* After ERROR_INPUT, commits the earlier events. Returns false, and keeps *err unless the commit fails. */
bool feed_fail(struct applier *applier, struct error *err);

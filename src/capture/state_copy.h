/* Copies of a stream's folder: an export for people, a backup that can be restored, and a compacted store. */
#pragma once

#include "capture/state_folder.h"

/* Each verifies the state, and writes it to `fd`. `name` is the destination's, for messages. An export is
 * one line of JSON for each key. A backup is encrypted unless `secret` is empty. */
bool state_copy_export(struct capture_state *state, int fd, const char *name, struct error *err);
bool state_copy_back_up(struct capture_state *state, int fd, struct bytes secret, struct error *err);

/* Verifies the store in `dir`, and replaces it by a copy that has no trace of deleted or replaced rows. */
bool state_copy_compact(const char *dir, struct error *err);

struct state_restore {
    const char *root;   /* --state */
    const char *stream; /* or NULL for the backup's own name */
    bool replaces;      /* a state that is there already */
    bool resyncs;       /* the next snapshot sends every row, since consumers may be ahead of the backup */

    /* Refuses a name that no stream may have. A backup's own name is input too. */
    bool (*check_name)(const char *stream, struct error *err);
};

/* Any state that is there stays until the whole backup has proved good. */
bool state_copy_restore(const struct state_restore *restore, int fd, struct bytes secret, struct error *err);

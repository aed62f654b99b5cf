/* The folder of one stream of `capture`.
 *
 *   data.mdb, lock  the store, whose note is the stream metadata
 *   plan            changes that may not all be delivered yet
 *   held            the plan that a guard holds
 *   held.N          with --scope, the plan of each hold
 *   reports         the last few, for `status` and `approve ID`
 *   failure         why the last run failed, unless a report says so; see folder_health.h
 *   unread          how much of --output a run wrote before it failed
 *   service         a copy of the stream metadata, if the last run was a poll of `capture` as a service */
#pragma once

#include "state/store.h"
#include "stream/status.h"

enum capture_file {
    CAPTURE_PLAN,
    CAPTURE_DRAFT,
    CAPTURE_HELD_DRAFT,
    CAPTURE_HELD,
    CAPTURE_REPORTS,
    CAPTURE_UNREAD,
    CAPTURE_SERVICE,
    CAPTURE_FILE_COUNT
};

struct capture_state {
    char *dir;
    char *paths[CAPTURE_FILE_COUNT];
    struct store *store;
    struct stream_meta meta;
    struct hold hold; /* empty until it is loaded */
    bool has_service; /* it has the file `service`, so --output is appended to */
    bool is_cache;    /* it belongs to `run`, and may only be read */
};

/* The caller closes *state, even on failure. */
bool capture_state_open(const char *dir, enum store_mode mode, struct capture_state *state,
                        struct error *err);
void capture_state_close(struct capture_state *state);

/* As capture_state_open(), but waits for the end of a service's poll that has the lock. */
bool capture_state_await(const char *dir, enum store_mode mode, struct capture_state *state,
                         struct error *err);

/* For a state that is open to be written: says whether this run is a poll of a service. If so, `status` can
 * read the folder while it is locked. */
void capture_state_set_service(struct capture_state *state, bool is_service);

/* Commits the stream metadata, with whatever was put in the store. */
bool capture_state_commit(struct capture_state *state, struct error *err);

/* Reads every entry: ERROR_DAMAGED unless they add up to the checksum in `meta`. */
bool capture_state_verify(struct capture_state *state, struct error *err);

/* For `state verify`: also reads any leftover plan, and logs the totals. Damage is ERROR_DIFFERENT. */
bool capture_state_verify_folder(const char *dir, struct error *err);

/* Reads `hold`. If something is held and `plan` is not NULL, it also gives the plan, which the caller frees.
 */
bool capture_state_load_hold(struct capture_state *state, struct plan **plan, struct error *err);

/* The file of a scopes' hold. The caller frees it. A commit removes those of holds that have ended. */
char *capture_state_held_path(const struct capture_state *state, uint64_t hold_id);

/* Makes the scopes' hold with this index the state's `hold`, and gives its plan, which the caller frees. */
bool capture_state_load_scope_hold(struct capture_state *state, size_t index, struct plan **plan,
                                   struct error *err);

/* For a reset: removes the held plan, and makes `approve ID` forget those that it replaced. */
bool capture_state_drop_hold(struct capture_state *state, struct error *err);

/* Keeps it for `status` and `approve ID`, if it can. */
void capture_state_add_report(const struct capture_state *state, const struct report *report);

/* Reads the state in `dir`. On success the caller frees *out. */
bool capture_state_status(const char *dir, struct stream_status *out, struct error *err);

/* The stream that a folder belongs to, which is the last part of its path. */
const char *capture_state_stream(const char *dir);

/* Puts the closed state in `from_dir` in the place of the one in `dir`, dropping its plans. */
bool capture_state_replace(const char *dir, const char *from_dir, struct error *err);

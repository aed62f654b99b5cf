/* The folder of one stream of `capture`.
 *
 *   data.mdb, lock  the store, whose note is the stream metadata
 *   plan            changes that may not all be delivered yet
 *   held            the plan that a guard holds
 *   reports         the last few, for `status`
 *   unread          how much of --output a run wrote before it failed */
#pragma once

#include "capture/deliver.h"
#include "diff/report.h"
#include "state/store.h"

enum capture_file {
    CAPTURE_PLAN,
    CAPTURE_DRAFT,
    CAPTURE_HELD,
    CAPTURE_REPORTS,
    CAPTURE_UNREAD,
    CAPTURE_FILE_COUNT
};

struct capture_state {
    char *dir;
    char *paths[CAPTURE_FILE_COUNT];
    struct store *store;
    struct stream_meta meta;
    bool is_cache; /* it belongs to `run`, and may only be read */
};

/* The caller closes *state, even on failure. */
bool capture_state_open(const char *dir, enum store_mode mode, struct capture_state *state,
                        struct error *err);
void capture_state_close(struct capture_state *state);

/* Commits the stream metadata, with whatever was put in the store. */
bool capture_state_commit(struct capture_state *state, struct error *err);

/* Reads every entry: ERROR_DAMAGED unless they add up to the stream metadata's state checksum. */
bool capture_state_verify(struct capture_state *state, struct error *err);

/* *plan is NULL if nothing is held. */
bool capture_state_held(const struct capture_state *state, struct plan **plan, struct error *err);
json_t *capture_state_held_report(const struct capture_state *state, const struct plan *plan);

/* Oldest first. Only for people's eyes, so neither is an error. */
json_t *capture_state_reports(const struct capture_state *state);
void capture_state_add_report(const struct capture_state *state, const json_t *report);

/* Puts the closed state in `from_dir` in the place of the one in `dir`, dropping its plans. */
bool capture_state_replace(const char *dir, const char *from_dir, struct error *err);

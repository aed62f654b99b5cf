/* Everything that a snapshot would publish and store, worked out before any of it is.
 *
 * Items come in phases, and within a phase by position, whatever the threads did. */
#pragma once

#include "diff/collect.h"

/* Stored formats depend on these numbers. The phases of scopes come before the others: first the results,
 * which are for plan_select(), and then the records, which are in no order and must be committed together. */
enum phase {
    PHASE_DEAD_LETTERS,
    PHASE_DELETES,
    PHASE_UPSERTS,
    PHASE_SCOPE_RESULTS,
    PHASE_SCOPE_RECORDS,
    PHASE_COUNT
};

enum action {
    ACTION_NONE,
    ACTION_PUT,
    ACTION_REMOVE,
    ACTION_REFRESH, /* a put that changes only the fingerprint, and so is for the local store alone */
};

/* Borrowed until the next item. */
struct plan_item {
    enum phase phase;
    struct entry entry; /* always has the position; the rest is for a put */
    enum action action; /* what to do to the state */
    bool replaces;      /* the state has the key, and `old_checksum` is its entry's */
    uint64_t old_checksum;
    bool has_event;
    struct event event;
    struct bytes dead_letter; /* in PHASE_DEAD_LETTERS: one JSON object */
};

struct plan_counts {
    uint64_t rows;
    uint64_t ops[OP_COUNT]; /* whether or not they are emitted */
    uint64_t filtered_out;  /* by --where */
    uint64_t not_fetched;   /* identical rows that --pushdown left in the database */
    uint64_t duplicates;
    uint64_t bad_rows;
    uint64_t deletes_withheld; /* since a bad row's key could not be read */
};

/* Owns what it points to. */
struct plan_summary {
    char *stream;
    char *snapshot;
    uint64_t seq; /* that it takes if it is published */
    int64_t ts_ms;
    struct snapshot_time time;
    uint64_t digest; /* collector_digest() */
    struct plan_counts counts;
    uint64_t events;         /* items that have one */
    unsigned event_ops;      /* their ops, as 1 << op */
    uint64_t stored;         /* keys in the state before, but for those that have left the window */
    uint64_t absent;         /* of those, how many the snapshot lacks; if the key changed, the fall in rows */
    uint64_t absent_digest;  /* of the absent keys and lost columns: what an approval is given for */
    uint64_t columns_digest; /* the columns' part of that */
    uint64_t marks;          /* absent keys that --delete-after spares for now */
    bool emits_deletes;
    enum reset reset;
    bool approved;
    char *destination; /* of a saved plan: its output options, or NULL for standard output */
    char *held_reason; /* these two are set by plan_hold() */
    int64_t held_ms;
    json_t *settings;
    json_t *source_note; /* see pushdown.h; or NULL */
    uint64_t unchanged;  /* rows that were not decoded; see unchanged.h */
    char *output_topic;
    char *watermark;
    char *fingerprint_basis; /* or NULL; see unchanged.h */
    bool hop_hash;
    bool adds_mask;     /* the entries that it replaces hold values that are now secret */
    bool masks_old_key; /* and so do their keys */
    struct strings key;
    struct columns columns, previous_columns;
    struct columns pinned_types; /* see writer_pin_types() */
    struct strings columns_added, columns_removed, columns_retyped;
    json_t *columns_changed;      /* changed rows by column, the most first; NULL unless rows are kept */
    struct strings columns_lost;  /* removed from a header or schema, and compared */
    struct strings masks_missing; /* masked columns that the snapshot lacks */
    bool withheld;       /* one of those may be there under a new name, so the plan has no items and cannot be
                            approved */
    char *since;         /* or NULL */
    bool lacks_since;    /* though the stream has a --window */
    bool forgets_spared; /* as in the request */
    bool sweeps;         /* see stream_meta_sweeps() */

    /* From plan_select(), which also limits the counts to these scopes. */
    json_t *scopes; /* the first few, as in a report */
    uint64_t scope_count;
    json_t *released; /* how many of them each hold had, by its id; or NULL */
    uint64_t hold_id;
    bool takes_rest;
};

void plan_summary_free(struct plan_summary *summary);
json_t *plan_summary_to_json(const struct plan_summary *summary);
bool plan_summary_from_json(const json_t *json, struct plan_summary *out, struct error *err);

/* The last item that was published. */
struct plan_resume {
    enum phase phase;
    struct position at;
};

struct plan_request {
    const char *snapshot;
    int64_t ts_ms;
    struct snapshot_time time;
    const struct stream_meta *meta; /* with the state's checksum as it is now */
    struct reference *reference;
    uint64_t shared_rows; /* identical ones that both the snapshot and the reference leave out */

    const char *since; /* as window_write_start() takes it, or NULL */

    /* The largest message_size() of an event, and the most bytes of key and row in an entry.
     * A row past either is a bad row. 0 for no limit. Dead letters are clipped to fit. */
    size_t message_limit_bytes;
    size_t entry_limit_bytes;

    /* Consumers have lost the stored rows. A stored key that this snapshot does not send gets a hash of
     * zeros, so that it is sent when it returns. */
    bool forgets_spared;

    /* Leaves out the items up to here, and their counts. NULL for all. `meta` is then from before the
     * snapshot, except for its checksum. */
    const struct plan_resume *resume;
    bool is_interrupted; /* some of it was committed, so its scopes have their records */

    const char *destination; /* for the summary */
    const char *draft_path;  /* where to build a plan that may be saved, or NULL */
};

struct plan;

/* Ends the reading and compares. A rejected snapshot is ERROR_INPUT, a misspelt column ERROR_USAGE,
 * and a reference that does not add up to the checksum in `meta` ERROR_DAMAGED. The plan needs
 * neither collector nor reference afterwards. */
bool plan_build(struct collector *collector, const struct plan_request *request, struct plan **out,
                struct error *err);
void plan_free(struct plan *plan); /* accepts NULL */

const struct plan_summary *plan_summary(const struct plan *plan);

/* Notes, for a plan that will be saved, why and when it was held. */
void plan_hold(struct plan *plan, const char *reason, int64_t now_ms);

/* Turns absence marks into deletes. Call it before reading items, on a resumed plan too. */
void plan_approve(struct plan *plan);

/* A writer for the plan's events, not yet registered. Close it before the plan. */
bool plan_writer(const struct plan *plan, const struct output_options *options, struct writer **out,
                 struct error *err);

/* *item is NULL at the end. */
bool plan_next(struct plan *plan, const struct plan_item **item, struct error *err);
void plan_rewind(struct plan *plan);

/* Updates the state's checksum for an item's change. */
void plan_item_checksum(const struct plan_item *item, struct state_checksum *state_checksum);

/* Makes a plan with a draft path durable under `path`, and reads such a plan, verifying all of it. */
bool plan_save(struct plan *plan, const char *path, struct error *err);
bool plan_load(const char *path, struct plan **out, struct error *err);

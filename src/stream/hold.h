/* The snapshot that a guard holds, and which approvals are good for it. */
#pragma once

#include "stream/report.h"

/* How many earlier held snapshots `approve ID` still knows. */
enum { HOLD_REPLACED_KEPT = 100 };

/* What a hold has if it is for only some scopes; see scope_holds.h. */
struct held_scopes {
    uint64_t id;               /* 0 for a hold of the whole stream */
    uint64_t since_seq;        /* the stream's, when these keys were first held */
    uint64_t columns_digest;   /* as in the plan's summary */
    uint64_t settings_digest;  /* of the settings that it was judged under */
    bool takes_rest, has_rows; /* as in struct selection */

    /* What it takes to read the snapshot again. */
    json_t *location; /* or NULL */
    uint64_t digest;
    int64_t ts_ms;
};

/* Owns what it points to. A zeroed struct holds nothing. */
struct hold {
    struct report report; /* an approval is given for its `absent_digest` */
    struct snapshot_time time;
    struct held_scopes scopes;

    /* The snapshots that were held before it, since the last one was applied or the stream was reset. */
    struct replaced_hold {
        char *id;
        uint64_t absent_digest;
    } * replaced;
    size_t replaced_count;
};

static inline bool hold_is_set(const struct hold *hold)
{
    return hold->report.snapshot != NULL;
}

void hold_clear(struct hold *hold);

/* Holds the snapshot of this report, in place of any that is held. */
void hold_replace(struct hold *hold, const struct report *report, struct snapshot_time time);
void hold_add_replaced(struct hold *hold, const char *id, uint64_t absent_digest);

/* [{"id","absent_digest"}] */
json_t *hold_replaced_to_json(const struct hold *hold);

/* `id` is the snapshot that the user named, or NULL for whichever is held. ERROR_INPUT unless that one is
 * held, or was replaced by one that is held for the very same keys and columns. A snapshot whose rows
 * were withheld is never approved. */
bool hold_check_approval(const struct hold *hold, const char *id, struct error *err);

/* What the user gave to `approve`. */
struct approval {
    const char *id; /* or NULL */

    /* Shows the held report, and succeeds if the user agrees. */
    bool (*ask)(const void *context, const struct report *report, struct error *err);
    const void *context;
};

/* Naming the snapshot is confirmation enough. Otherwise it asks. */
bool approval_confirm(const struct approval *approval, const struct hold *hold, struct error *err);

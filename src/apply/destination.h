/* The interface under all kinds of target. A destination is what --to names, such as a database. It has one
 * or more targets, such as tables. A target takes batches of edits, and keeps its own position in the input
 * and the events that it refused.
 *
 * To add a kind, fill in the two tables of functions and add a row to `kinds` in destination.c.
 *
 * Calls come from one thread at a time, though not always the same one. Each waits by itself for a
 * destination that is down, as destination_retry() does. */
#pragma once

#include "apply/edits.h"
#include "apply/offsets.h"
#include "apply/options.h"

/* Consecutive events of one snapshot, read from files. The first two digests identify it. */
struct segment {
    uint64_t snapshot_digest, first_digest;
    struct snapshot_info stamp;
    uint64_t events; /* how many are applied */
    uint64_t digest; /* of those */
};

/* Where the input stands after a batch. At most one is set, and neither for retried events. */
struct input_position {
    const struct offsets *offsets;
    const struct segment *segment;
};

/* Refused events, in the order of their ids. The three lists are equally long. A zeroed struct is empty. */
struct failed_page {
    struct strings ids;    /* edits_failure_id() in hex */
    struct strings events; /* from edits_write() */
    struct strings errors;
};

struct target {
    const struct target_calls *calls;
    char *name;             /* as the destination spells it */
    struct offsets offsets; /* its position in the options' topic, when it was opened */
    bool is_endpoint;       /* and no table; for messages */
};

struct target_calls {
    /* Writes the edits, of which there may be none, and then stores the position. It must never store a
     * position before the edits that precede it are written or kept as refused.
     *
     * It sets every edit's `refusal` and `order`. It keeps the refused edits, and drops the kept ones whose
     * edits_failure_id() is that of an edit here. The edits come as edits_sort() left them. */
    bool (*commit)(struct target *target, struct edits *edits, struct input_position position,
                   struct error *err);

    /* Fills the segment's `events` and `digest`, with 0 if it is unknown. */
    bool (*read_segment)(struct target *target, struct segment *segment, struct error *err);

    /* Whether a later snapshot of the segment's stream has been applied. See order_is_overtaken(). */
    bool (*is_overtaken)(struct target *target, const struct segment *segment, bool *overtaken,
                         struct error *err);

    /* Forgets the position in the topic if reading it again would leave the target as it should be.
     * `first_ts_ms` is the time of the topic's earliest event. May be NULL. */
    bool (*rewind)(struct target *target, int64_t first_ts_ms, bool *rewound, struct error *err);

    bool (*count_failed)(struct target *target, int64_t *count, struct error *err);

    /* Appends the next few MiB of refused events whose ids follow this one. Start with "". */
    bool (*read_failed)(struct target *target, const char *after_id, struct failed_page *out,
                        struct error *err);

    /* Counts the rows that a history table has now. May be NULL. */
    bool (*count_live)(struct target *target, int64_t *count, struct error *err);
    void (*close)(struct target *target);
};

struct destination {
    const struct destination_calls *calls;
    const struct apply_options *options;
    enum apply_access access;
    const char *name;   /* for messages, such as "the database" */
    const char *noun;   /* likewise for a target, such as "table" */
    char *pattern;      /* a target's name, which may still have {stream}; set by `connect` */
    bool whole_events;  /* as in struct edits */
    size_t batch_limit; /* the most edits in a commit; 0 for as many as memory allows */
};

struct destination_calls {
    bool (*connect)(struct destination *destination, struct error *err);

    /* Appends the targets that the pattern has named before. */
    bool (*list)(struct destination *destination, struct strings *names, struct error *err);

    /* The position in the topic that all of the pattern's targets have reached. Call it only once one of
     * them is open. */
    bool (*read_offsets)(struct destination *destination, struct offsets *out, struct error *err);

    /* With APPLY_READ it changes nothing, and the target serves only `read_failed`. The caller closes *out
     * before the destination. */
    bool (*open)(struct destination *destination, const char *name, struct target **out, struct error *err);
    void (*close)(struct destination *destination);
};

/* Checks the options, and does not connect. No message ever quotes the URL. The caller closes *out. */
bool destination_new(const struct apply_options *options, enum apply_access access, struct destination **out,
                     struct error *err);

/* For implementations: calls `attempt` until it succeeds, fails with anything but ERROR_RETRY, or has failed
 * for the options' `retry_limit_ms`. */
typedef bool destination_attempt(void *context, struct error *err);
bool destination_retry(const struct destination *destination, destination_attempt *attempt, void *context,
                       struct error *err);

/* Fills in {stream}, unless `stream` is NULL. The caller frees the result. */
char *destination_expand(const char *pattern, const char *stream);

/* One shard of a stream: snapshots in from a topic or from polls, changes out exactly once.
 *
 * A shard works in steps, so that one thread can take many in turn. */
#pragma once

#include "boundary/options.h"
#include "shard/topic_log.h"
#include "stream/poll.h"
#include "stream/report.h"

enum shard_mode {
    SHARD_PUBLISH,
    /* These two call only edges(), read(), poll() and the clocks, and need `once`. They
     * rebuild the state in `state_dir`, which must be a scratch folder that the caller removes. */
    SHARD_DRY_RUN,   /* hands each waiting snapshot's plan to preview() */
    SHARD_SHOW_HELD, /* hands it the held snapshot's, as if approved, and reads no further */
};

/* Any of the functions may be NULL. */
struct shard_hooks {
    void *context;

    /* Once it is committed. The report is borrowed. */
    bool (*report)(void *context, const struct report *report, struct error *err);

    /* In the read-only modes. It may read the plan's items. */
    bool (*preview)(void *context, struct plan *plan, struct error *err);

    /* Often during a long step, from any thread but one at a time: the shard is not stuck.
     * A failure, such as ERROR_FENCED for a shard that was revoked, ends the step with it. */
    bool (*heartbeat)(void *context, struct error *err);
};

/* What it points to outlives the shard. */
struct shard_options {
    const char *app;
    const char *topic;               /* of the input; NULL with `poll` */
    const struct poll_options *poll; /* or NULL; of `boundary`, a polled shard uses only `once` */
    const char *held_path;           /* with `poll`: the file for the plan of a held snapshot */
    int32_t shard;         /* 0, or with by_partition the input partition; also its state partition */
    const char *state_dir; /* this shard's own; a rebuild also uses this name with ".new" added */
    const struct pipeline *pipeline; /* input.hidden is filled in here, from the boundary's fields */
    struct boundary_options boundary;
    enum shard_mode mode;
    struct shard_hooks hooks;

    /* 0 for the usual. Small values let a small table take every path. */
    size_t transaction_keys;
    size_t buffer_bytes; /* for records that are read before their snapshot's turn */
};

/* Finds options that cannot work together, with no I/O: ERROR_USAGE. */
bool shard_check(const struct pipeline *pipeline, const struct boundary_options *boundary, struct error *err);

struct shard;

/* Does no I/O. The log outlives the shard. */
struct shard *shard_new(const struct shard_options *options, struct topic_log *log);
void shard_free(struct shard *shard); /* accepts NULL */

enum shard_progress {
    SHARD_BUSY, /* step again soon */
    SHARD_IDLE, /* it is caught up, and nothing came in `wait_ms` */
    SHARD_DONE, /* with `once` only */
};

/* The first step fences and restores. A step reads for a second or two at most, but finishes any
 * snapshot that it starts to publish. It waits up to `wait_ms` for input, which may be 0.
 *
 * A failed step lets go of the store and all else, and the next one starts as the first did. So
 * after ERROR_RETRY, wait and step again; after ERROR_FENCED, do so only if the shard is still
 * this worker's. A snapshot that is rejected, held or incomplete is a report, not a failure. */
bool shard_step(struct shard *shard, int64_t wait_ms, enum shard_progress *progress, struct error *err);

/* Makes the next step look at the ends of the input and of the commands. Without it, steps
 * look every few seconds. */
void shard_wake(struct shard *shard);

enum shard_parking {
    PARK_OPEN,
    PARK_CLOSED, /* a polled shard also closes its producer and its store, and fences again when it has work
                  */
};

/* Frees all but a few hundred KiB. Call it before stepping another shard; it is cheap when there
 * is nothing to free. It fails as a step does. */
bool shard_park(struct shard *shard, enum shard_parking parking, struct error *err);

/* Fails with ERROR_INPUT or ERROR_HELD, and the cause, if the newest snapshot that this shard
 * decided was rejected, incomplete or held; or if it decided none and one is still held. A poll that
 * failed is ERROR_SYSTEM, or ERROR_USAGE if its settings were at fault. With --scope, it fails while any
 * scope is held, and a snapshot makes up only for a failure of the same scopes. */
bool shard_outcome(const struct shard *shard, struct error *err);

struct shard_stats {
    uint64_t snapshots[STATUS_COUNT]; /* since shard_new() */
    uint64_t events[OP_COUNT];        /* committed since shard_new() */
    uint64_t seq;
    uint64_t keys;
    int64_t applied_ms; /* 0 for never */
    bool held;
    bool is_open;        /* for a polled shard: its next step will not fence */
    int64_t lag_records; /* input offsets not yet read, as last seen */

    /* Where a new owner would start, by input partition; OFFSET_UNREAD for another shard's.
     * For lag tools. Empty until the first restore. */
    struct partition_offsets restart;

    /* An idle shard needs no step until the input passes `read`, which is laid out as `restart` is,
     * or the commands pass `commands_read`, or the steady clock reaches `wake_ms`. */
    struct partition_offsets read;
    int64_t commands_read;
    int64_t wake_ms; /* INT64_MAX for never */
};

/* Borrowed until the next step. Hooks may call it too. */
const struct shard_stats *shard_stats(const struct shard *shard);

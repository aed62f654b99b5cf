/* The writing side of a shard: its store, its checkpoint and its transactions. It reads no input.
 *
 * It is open from a fence until the next failure. Its checkpoint may be ahead of Kafka's, by decisions not
 * yet committed. After any failure, close it: that drops them, and they are made again once it is reopened.
 */
#pragma once

#include "shard/checkpoint.h"
#include "shard/shard.h"
#include "state/store.h"

/* What the reader of the input needs to know. Any of the functions may be NULL. */
struct publisher_listener {
    void *context;
    void (*save_input)(void *context, struct checkpoint *checkpoint); /* before each commit */
    void (*committed)(void *context);                                 /* before its reports are given out */
    void (*meta_changed)(void *context);   /* rows that were collected earlier must be read again */
    void (*consumer_moved)(void *context); /* the log was told to read another topic */
};

/* What the newest decided snapshot means for the exit status. */
struct outcome {
    int64_t order_ms;       /* of that snapshot, or -1 if there is none */
    struct error cause;     /* ERROR_NONE if all is well */
    uint64_t scopes_digest; /* of the scopes that `cause` is about, or 0 */
};

/* What lasts from publisher_open() to publisher_close(). */
struct epoch {
    struct store *store;
    struct checkpoint checkpoint;
    size_t event_limit_bytes, state_limit_bytes, report_limit_bytes; /* 0 in the read-only modes */
    uint64_t abandoned_seq;   /* of a snapshot that was given up in this epoch, or 0 */
    uint64_t approval_ticket; /* of the last approval that was taken up */

    /* Not yet committed. */
    bool dirty;
    bool in_transaction;
    bool unflushed; /* events whose offsets are not yet in the checkpoint */
    struct report_list reports;
    uint64_t events[OP_COUNT];
    struct outcome outcome;
};

struct publisher {
    const struct shard_options *options;
    struct topic_log *log;
    struct publisher_listener listener;
    char *state_topic, *reports_topic, *commands_topic;
    char *dead_letter_topic; /* or NULL */
    char *draft_path;        /* where a plan that may have to be kept is built, or NULL */
    struct strings output_topics;
    struct strings lost_outputs; /* those that have lost events, until a checkpoint says so */

    struct epoch epoch;

    /* As of the last commit or restore. */
    struct shard_stats stats; /* but for the members about the input, which are the caller's to fill */
    struct outcome outcome;
    struct error still_held; /* why a snapshot is held, if `stats.held` */
    bool holds_scopes;
};

static inline bool publisher_writes(const struct publisher *publisher)
{
    return publisher->options->mode == SHARD_PUBLISH;
}

/* Does no I/O. The options and the log outlive the publisher. */
void publisher_init(struct publisher *publisher, const struct shard_options *options, struct topic_log *log,
                    const struct publisher_listener *listener);
void publisher_free(struct publisher *publisher);

/* Locks the store, fences any earlier owner, and restores the store and the checkpoint from the state topic.
 * `shards` is as in the checkpoint, and ERROR_USAGE if the stream began with another. */
bool publisher_open(struct publisher *publisher, int64_t shards, struct error *err);
void publisher_close(struct publisher *publisher);

/* Creates what topics are missing, and learns their limits. Call it before the first commit of an epoch. */
bool publisher_prepare_topics(struct publisher *publisher, struct error *err);

/* Brings `stats` up to date with the checkpoint. A commit does that too. */
void publisher_measure(struct publisher *publisher);

/* As shard_outcome(). */
bool publisher_outcome(const struct publisher *publisher, struct error *err);

bool publisher_send(struct publisher *publisher, const struct message *message, int32_t partition,
                    struct error *err);

/* Waits for the events that were sent, and notes in the checkpoint where they end. */
bool publisher_flush(struct publisher *publisher, struct error *err);

/* Moves a report to the next commit. */
void publisher_add_report(struct publisher *publisher, struct report *report, int64_t order_ms);

/* `refusal` is NULL for a command that was carried out. */
void publisher_add_outcome(struct publisher *publisher, uint64_t ticket, const char *refusal);

/* Commits what was sent, the added reports and a checkpoint to Kafka, and then the store. */
bool publisher_commit(struct publisher *publisher, struct error *err);

void publisher_note_lost_output(struct publisher *publisher, const char *topic);

/* Each passes the news on to the listener. */
void publisher_meta_changed(const struct publisher *publisher);
void publisher_consumer_moved(const struct publisher *publisher);

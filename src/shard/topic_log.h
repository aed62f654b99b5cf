/* Kafka, as one shard sees it: one consumer assignment at a time, and one transactional producer.
 *
 * Calls come from any thread, but one at a time. Any call that waits ends with ERROR_STOPPED soon
 * after a stop request, and with ERROR_RETRY if the broker stays out of reach. After any failure
 * the shard starts again from fence(), so nothing needs to be mended in between. */
#pragma once

#include "event/message.h"
#include "row/row.h"

enum offset_edge {
    EDGE_START,  /* the first offset that retention has left */
    EDGE_STABLE, /* the last stable offset: where a read_committed reader stops for now */
    EDGE_END,    /* the high watermark */
};

/* By partition. */
struct partition_offsets {
    const int64_t *items;
    size_t count;
};

enum { OFFSET_UNREAD = -1 };

enum topic_item_kind {
    TOPIC_ITEM_NOTHING,  /* the wait ran out */
    TOPIC_ITEM_RECORD,   /* a committed record */
    TOPIC_ITEM_POSITION, /* every record of origin.partition below origin.offset has been given */
    TOPIC_ITEM_LOST,     /* the offset being read in origin.partition is out of range; it gives no more */
};

struct topic_item {
    enum topic_item_kind kind;
    struct origin origin;
    struct bytes key, value; /* NULL data for null */
    const struct message_header *headers;
    size_t header_count;
};

enum topic_kind {
    TOPIC_KIND_EVENTS,   /* compacted after 7 days */
    TOPIC_KIND_PLAIN,    /* an output that is not compacted: --no-key events, dead letters */
    TOPIC_KIND_STATE,    /* exactly cleanup.policy=compact; the worker has made it, with its partitions */
    TOPIC_KIND_REPORTS,  /* APP.reports */
    TOPIC_KIND_COMMANDS, /* APP.commands: one partition */
};

/* The offset after the last acknowledged record of a partition. */
struct written_offset {
    const char *topic;
    int32_t partition;
    int64_t end;
    bool went_back; /* an offset in its topic was lower than the one before, so the topic was made again */
};

enum { SEND_BY_KEY = -1 };

struct topic_log {
    /* How long to wait for someone's open transaction before giving up; 0 for ever. */
    int64_t block_limit_ms;

    /* Asks the broker now, for every partition that the topic has now: none if it is missing.
     * *out is borrowed until the next edges(). It does not disturb the assignment. */
    bool (*edges)(struct topic_log *log, const char *topic, enum offset_edge edge,
                  struct partition_offsets *out, struct error *err);

    /* Replaces the assignment, and drops whatever was fetched for the last one. Partitions that
     * are OFFSET_UNREAD or past `from.count` are left out, so no offsets at all just ends it. */
    bool (*read)(struct topic_log *log, const char *topic, struct partition_offsets from, struct error *err);

    /* The next item, read_committed, borrowed until the next poll() or read(). A partition that
     * has caught up with its stable end must say so with a TOPIC_ITEM_POSITION, unless its last record
     * already shows it: transaction markers take offsets too. More of them do no harm. */
    bool (*poll)(struct topic_log *log, int64_t wait_ms, struct topic_item *item, struct error *err);

    /* Creates a topic if it is missing and that is allowed, and gives the largest message_size()
     * that producer and broker accept for it. Called once for each topic after each fence(). */
    bool (*prepare)(struct topic_log *log, const char *topic, enum topic_kind kind, size_t *limit_bytes,
                    struct error *err);

    /* Starts a new producer under the shard's transactional id. Once it returns, no earlier one
     * can commit, and its transaction has ended one way or the other. */
    bool (*fence)(struct topic_log *log, struct error *err);

    /* Copies a message into the transaction, which it begins if need be. Waits for room. */
    bool (*send)(struct topic_log *log, const struct message *message, int32_t partition, struct error *err);

    /* Waits until all that was sent is acknowledged; any refusal fails it, and commit() too. */
    bool (*flush)(struct topic_log *log, struct error *err);

    /* Flushes and commits. On failure the outcome may be unknown, and the next fence() settles
     * it. So a commit that timed out is ERROR_RETRY, even if repeating it then succeeded. */
    bool (*commit)(struct topic_log *log, struct error *err);

    /* Best effort and quick: gives up any open transaction, so that it holds no reader back. */
    void (*abort)(struct topic_log *log);

    /* Every partition written since fence(), as of the last flush() or commit(). Borrowed until
     * the next send(). */
    const struct written_offset *(*written)(struct topic_log *log, size_t *count);

    /* Where the Java client puts a key. Safe on any thread, at any time. */
    int32_t (*partition_of)(struct bytes key, int32_t partition_count);

    int64_t (*wall_ms)(struct topic_log *log);
    int64_t (*steady_ms)(struct topic_log *log);
};

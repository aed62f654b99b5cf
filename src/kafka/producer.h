/* Writes records in order and without repeats, in transactions or outside them. */
#pragma once

#include "event/message.h"
#include "kafka/topics.h"

enum { PARTITION_BY_KEY = -1 };

struct producer_options {
    size_t memory_bytes;          /* for records that await their acknowledgement */
    size_t limit_bytes;           /* the least topic_info.limit_bytes of its topics, which bounds a batch */
    const char *transactional_id; /* or NULL */
};

/* For one thread at a time. After a failure it can only be closed. */
struct producer;

/* With a transactional id, it fences every earlier producer of that id and settles what they left open. */
bool producer_open(struct cluster *cluster, const struct producer_options *options, struct producer **out,
                   struct error *err);

/* Drops what is not acknowledged, and tries briefly to abort an open transaction. Accepts NULL. */
void producer_close(struct producer *producer);

/* Allows for a topic whose limit was not known at the opening. If it is lower, sending is slower. */
void producer_limit(struct producer *producer, size_t limit_bytes);

/* The partition that the Java client gives a key. */
int32_t producer_partition_of(struct bytes key, int32_t partitions);

/* Copies the message, and waits while the memory is full. A timestamp of 0 is now. */
bool producer_send(struct producer *producer, const struct message *message, int32_t partition,
                   int64_t timestamp_ms, struct error *err);

/* Succeeds once every message is acknowledged. */
bool producer_flush(struct producer *producer, struct error *err);

bool producer_begin(struct producer *producer, struct error *err);

/* After a failure the transaction may or may not have committed; the next producer finds out.
 * *replace is set if a request may still be on its way that could commit a later transaction early. */
bool producer_commit(struct producer *producer, bool *replace, struct error *err);

/* Calls `visit` for each partition that has acknowledged a record, with the offset after the last, and
 * whether offsets in its topic ever went back. */
void producer_ends(const struct producer *producer,
                   void (*visit)(void *context, const char *topic, int32_t partition, int64_t end,
                                 bool went_back),
                   void *context);

/* Reads committed records from chosen offsets. It joins no group, so reading needs no group ACL. */
#pragma once

#include "kafka/topics.h"
#include "shard/topic_log.h"
#include "source/records.h"

/* The end of a span that is followed for ever. */
#define SPAN_ENDLESS INT64_MAX

struct consumer_options {
    size_t memory_bytes; /* for records fetched ahead */
    bool follows;        /* it mostly waits at the end, rather than reading up to known offsets */
};

/* Borrowed until the next call. A key or value with NULL data is absent. The bytes have no slack. */
struct fetched {
    const char *topic;
    size_t span;          /* its index in what consumer_assign() was given */
    struct record record; /* with origin, key, value and the schema id headers */
};

/* For one thread at a time. */
struct consumer;

bool consumer_open(struct cluster *cluster, const struct consumer_options *options, struct consumer **out,
                   struct error *err);
void consumer_close(struct consumer *consumer); /* accepts NULL */

/* Reads these spans, which it copies, in place of any before. No two are of one partition.
 * With none it stops fetching, and frees what it fetched. */
bool consumer_assign(struct consumer *consumer, const struct span *spans, size_t count, struct error *err);

/* *out is NULL if nothing came in time, or once consumer_done(). An offset that the partition no
 * longer has is ERROR_STATE. Unless it follows, silence for the cluster's timeout is ERROR_RETRY.
 * An open transaction that keeps a span from its end for as long is ERROR_SYSTEM. */
bool consumer_next(struct consumer *consumer, int timeout_ms, const struct fetched **out, struct error *err);

/* The same, but it also tells of partitions that reach their end or have lost the offset. */
bool consumer_poll(struct consumer *consumer, int timeout_ms, struct topic_item *item, struct error *err);

/* Whether every span has met its end or its partition's, with no record since. */
bool consumer_caught_up(const struct consumer *consumer);

/* As topic_ends(), but stops at the first open transaction. */
bool consumer_stable_ends(struct consumer *consumer, struct span *spans, size_t count, struct error *err);

/* A header of the last record; NULL data if it has none. Of several, the last. */
struct bytes consumer_header(const struct consumer *consumer, const char *name);

/* Whether every span is read to its end. */
bool consumer_done(const struct consumer *consumer);

/* The next offset of a span. At the end of a partition it is past the transaction markers there. */
int64_t consumer_position(const struct consumer *consumer, size_t span);

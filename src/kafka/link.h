/* The engine's log, on librdkafka: one shard's link to Kafka.
 *
 * A link has its own producer, but only borrows a consumer, so that many idle shards cost no
 * more than their producers. Its reading keeps its place from one loan to the next. */
#pragma once

#include "engine/log.h"
#include "kafka/consumer.h"

/* The struct only borrows, but for the id, which is copied. */
struct link_options {
    struct cluster *cluster;
    const char *transactional_id; /* NULL for a link that only reads */
    size_t producer_bytes;
    bool create_topics;
    int32_t partitions;     /* of an output topic that it creates; -1 for the broker's setting */
    int64_t block_limit_ms; /* see struct log */
};

struct link;

/* Makes no connection. */
struct link *link_new(const struct link_options *options);
void link_free(struct link *link); /* accepts NULL */

/* Its poll() outwaits `wait_ms` while records are known to be on their way, so LOG_NOTHING
 * always means that the reading has caught up. It needs a loan. */
struct log *link_log(struct link *link);

/* A commit shows in its partitions a moment after it succeeds. This waits up to a second for that,
 * so that whatever runs after this process reads all that it wrote. It needs a loan. */
void link_await_visible(struct link *link);

/* Lends a consumer that does not follow, or with NULL takes it back and stops it fetching. */
void link_lend(struct link *link, struct consumer *consumer);

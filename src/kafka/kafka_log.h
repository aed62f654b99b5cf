/* A topic_log on librdkafka, for one shard.
 *
 * It has its own producer, but borrows a consumer, so that an idle shard costs only its producer. It keeps
 * its read position while it has no consumer. */
#pragma once

#include "kafka/consumer.h"
#include "shard/topic_log.h"

/* The struct only borrows, but for the id, which is copied. */
struct kafka_log_options {
    struct cluster *cluster;
    const char *transactional_id; /* NULL for a log that only reads */
    size_t producer_bytes;
    bool create_topics;
    int32_t partitions;     /* of an output topic that it creates; -1 for the broker's setting */
    int64_t block_limit_ms; /* see struct topic_log */
};

struct kafka_log;

/* Makes no connection. */
struct kafka_log *kafka_log_new(const struct kafka_log_options *options);
void kafka_log_free(struct kafka_log *kafka_log); /* accepts NULL */

/* Its poll() waits past `wait_ms` while records are known to be on their way, so TOPIC_ITEM_NOTHING
 * always means that it has caught up. It needs a consumer. */
struct topic_log *kafka_log_log(struct kafka_log *kafka_log);

/* A commit shows in its partitions a moment after it succeeds. This waits up to a second for that,
 * so that whatever runs after this process reads all that it wrote. It needs a consumer. */
void kafka_log_await_visible(struct kafka_log *kafka_log);

/* Lends a consumer that does not follow, or with NULL takes it back and stops it fetching. */
void kafka_log_lend(struct kafka_log *kafka_log, struct consumer *consumer);

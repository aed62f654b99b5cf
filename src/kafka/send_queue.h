/* Hands messages to a producer on another thread, so that the caller renders and stores the next ones
 * meanwhile.
 *
 * Messages keep their order. A few start no thread, and go out at send_queue_drain(). The caller must not use
 * the producer between send_queue_add() and the next drain or clear. After a failure the queue can only be
 * cleared. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "kafka/producer.h"

/* A zeroed struct is empty. Its members are private. */
struct send_queue {
    struct producer *producer;
    struct buffer filling, sending;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_cancelled;
    struct error failure;
};

/* Copies the message. A failure to send it may show only at a later call. */
bool send_queue_add(struct send_queue *queue, struct producer *producer, const struct message *message,
                    int32_t partition, struct error *err);

/* Succeeds once the producer has taken every message. */
bool send_queue_drain(struct send_queue *queue, struct error *err);

/* Drops what the producer has not taken, and frees the memory. */
void send_queue_clear(struct send_queue *queue);

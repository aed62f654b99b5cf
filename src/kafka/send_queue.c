#include "kafka/send_queue.h"

#include <stdlib.h>
#include <time.h>

#include "base/memory.h"
#include "base/stop.h"

/* Enough that starting a thread for each chunk costs next to nothing. */
enum { CHUNK_BYTES = 512 * 1024 };

/* The size is stored plus one, and 0 stands for NULL data. */
static void add_field(struct buffer *chunk, struct bytes field)
{
    buffer_add_varint(chunk, field.data ? field.size + 1 : 0);
    buffer_add_bytes(chunk, field);
}

static void add_name(struct buffer *chunk, const char *name)
{
    add_field(chunk, (struct bytes){name, strlen(name) + 1});
}

static uint64_t take_number(struct bytes *rest)
{
    uint64_t number = 0;
    bytes_take_varint(rest, &number);
    return number;
}

static struct bytes take_field(struct bytes *rest)
{
    struct bytes field = {0};
    uint64_t size = take_number(rest);
    if (size)
        bytes_take(rest, size - 1, &field);
    return field;
}

static bool send_chunk(struct producer *producer, struct buffer *chunk, struct error *err)
{
    struct message_header *headers = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (struct bytes rest = buffer_bytes(chunk); ok && rest.size;) {
        int32_t partition = (int32_t)take_number(&rest) + PARTITION_BY_KEY;
        struct message message = {.header_count = take_number(&rest)};
        message.topic = take_field(&rest).data;
        message.key = take_field(&rest);
        message.value = take_field(&rest);
        message.headers = headers = memory_grow(headers, &capacity, message.header_count, sizeof *headers);
        for (size_t i = 0; i < message.header_count; i++) {
            headers[i].name = take_field(&rest).data;
            headers[i].value = take_field(&rest);
        }
        ok = producer_send(producer, &message, partition, 0, err);
    }
    free(headers);
    chunk->size = 0;
    return ok;
}

static bool check_cancelled(const struct stop_condition *condition, struct error *err)
{
    struct send_queue *queue = condition->context;
    return !queue->is_cancelled || error_set(err, ERROR_STOPPED, "the transaction was given up");
}

static void *send_in_background(void *context)
{
    struct send_queue *queue = context;
    struct stop_condition condition = {.check = check_cancelled, .context = queue};
    struct error err;
    stop_set_condition(&condition);
    if (!send_chunk(queue->producer, &queue->sending, &err))
        queue->failure = err;
    stop_set_condition(NULL);
    return NULL;
}

static bool await_thread(struct send_queue *queue, struct error *err)
{
    while (queue->has_thread) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        int64_t ns = until.tv_nsec + (int64_t)STOP_CHECK_MS * 1000000;
        until = (struct timespec){until.tv_sec + ns / 1000000000, ns % 1000000000};
        queue->has_thread = pthread_timedjoin_np(queue->thread, NULL, &until) != 0;
        if (queue->has_thread && !stop_check(err)) {
            send_queue_clear(queue);
            queue->failure = *err;
        }
    }
    if (queue->failure.kind == ERROR_NONE)
        return true;
    *err = queue->failure;
    return false;
}

bool send_queue_add(struct send_queue *queue, struct producer *producer, const struct message *message,
                    int32_t partition, struct error *err)
{
    struct buffer *chunk = &queue->filling;
    if (!queue->producer)
        queue->producer = producer;
    if (message->key.size + message->value.size > CHUNK_BYTES)
        return send_queue_drain(queue, err) && producer_send(producer, message, partition, 0, err);

    buffer_add_varint(chunk, (uint64_t)(partition - PARTITION_BY_KEY));
    buffer_add_varint(chunk, message->header_count);
    add_name(chunk, message->topic);
    add_field(chunk, message->key);
    add_field(chunk, message->value);
    for (size_t i = 0; i < message->header_count; i++) {
        add_name(chunk, message->headers[i].name);
        add_field(chunk, message->headers[i].value);
    }
    if (chunk->size < CHUNK_BYTES)
        return true;
    if (!await_thread(queue, err))
        return false;
    struct buffer sent = queue->sending;
    queue->sending = *chunk;
    *chunk = sent;
    queue->has_thread = pthread_create(&queue->thread, NULL, send_in_background, queue) == 0;
    return queue->has_thread || send_chunk(producer, &queue->sending, err);
}

bool send_queue_drain(struct send_queue *queue, struct error *err)
{
    if (!await_thread(queue, err) || !send_chunk(queue->producer, &queue->filling, err))
        return false;
    send_queue_clear(queue);
    return true;
}

void send_queue_clear(struct send_queue *queue)
{
    queue->is_cancelled = true;
    if (queue->has_thread)
        pthread_join(queue->thread, NULL);
    buffer_free(&queue->filling);
    buffer_free(&queue->sending);
    *queue = (struct send_queue){0};
}

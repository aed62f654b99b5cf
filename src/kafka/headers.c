#include "kafka/headers.h"

#include <stdlib.h>

#include "base/memory.h"

static void forget(struct headers *headers)
{
    if (headers->list)
        rd_kafka_headers_destroy(headers->list);
    headers->list = NULL;
    headers->count = 0;
}

/* Both pass what a record has at *at if it is the number or the bytes given, and read no further than the
 * first field that differs. */
static bool pass_number(const char **at, int64_t number)
{
    char wanted[VARINT_MAX_BYTES];
    const char *end = bytes_put_varint(wanted, number < 0 ? 1 : (uint64_t)number * 2);
    for (const char *byte = wanted; byte < end; byte++)
        if (*(*at)++ != *byte)
            return false;
    return true;
}

static bool pass_bytes(const char **at, struct bytes wanted)
{
    if (!pass_number(at, wanted.data ? (int64_t)wanted.size : -1) ||
        !bytes_equal((struct bytes){*at, wanted.size}, wanted))
        return false;
    *at += wanted.size;
    return true;
}

/* librdkafka allocates several blocks to parse a record's headers, and a snapshot's records all have the same
 * ones. It leaves key and value where they were fetched, as their addresses show, and in Kafka's record
 * format the headers come right after them. The broker has checked that a record is whole. One of any other
 * layout is left to the library. */
static bool has_same_headers(const struct headers *headers, const rd_kafka_message_t *message)
{
    if (!headers->count || !message->key || !message->payload)
        return false;
    const char *at = (const char *)message->key + message->key_len;
    uintptr_t gap = (uintptr_t)message->payload - (uintptr_t)at;
    if (!gap || gap > VARINT_MAX_BYTES || !pass_number(&at, (int64_t)message->len) || at != message->payload)
        return false;
    at += message->len;
    bool is_same = pass_number(&at, (int64_t)headers->count);
    for (size_t i = 0; is_same && i < headers->count; i++)
        is_same =
            pass_bytes(&at, bytes_of(headers->items[i].name)) && pass_bytes(&at, headers->items[i].value);
    return is_same;
}

void headers_take(struct headers *headers, rd_kafka_message_t *message)
{
    if (has_same_headers(headers, message))
        return;
    forget(headers);
    if (rd_kafka_message_detach_headers(message, &headers->list))
        return;
    headers->count = rd_kafka_header_cnt(headers->list);
    headers->items = memory_grow(headers->items, &headers->capacity, headers->count, sizeof *headers->items);
    for (size_t i = 0; i < headers->count; i++) {
        const void *value;
        rd_kafka_header_get_all(headers->list, i, &headers->items[i].name, &value,
                                &headers->items[i].value.size);
        headers->items[i].value.data = value;
    }
}

void headers_free(struct headers *headers)
{
    forget(headers);
    free(headers->items);
}

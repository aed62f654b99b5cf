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

void headers_take(struct headers *headers, rd_kafka_message_t *message)
{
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

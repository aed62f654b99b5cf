/* The headers of the last fetched record. Private to this folder. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "event/message.h"

/* A zeroed struct has none. */
struct headers {
    struct message_header *items;
    size_t count, capacity;
    rd_kafka_headers_t *list; /* which the items point into */
};

/* Replaces them with the message's, which it takes from the message. */
void headers_take(struct headers *headers, rd_kafka_message_t *message);
void headers_free(struct headers *headers);

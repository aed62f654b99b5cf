/* A record on its way to a topic. Everything in it is borrowed. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct message_header {
    const char *name;
    struct bytes value;
};

struct message {
    const char *topic;
    struct bytes key;   /* NULL data for no key */
    struct bytes value; /* NULL data for a tombstone */
    const struct message_header *headers;
    size_t header_count;
};

/* At least the size of a record batch that holds this message alone. */
static inline size_t message_size(const struct message *message)
{
    size_t size = 128 + message->key.size + message->value.size;
    for (size_t i = 0; i < message->header_count; i++)
        size += 10 + strlen(message->headers[i].name) + message->headers[i].value.size;
    return size;
}

/* Topics written outside a transaction, in order, at least once. */
struct message_sink {
    /* Creates the topic if it is missing and that is allowed, and gives the largest
     * message_size() that producer and broker accept for it. */
    bool (*prepare)(struct message_sink *sink, const char *topic, bool compacted, size_t *limit_bytes,
                    struct error *err);
    bool (*send)(struct message_sink *sink, const struct message *message, struct error *err);

    /* Succeeds only once every message is acknowledged. */
    bool (*flush)(struct message_sink *sink, struct error *err);
    void (*close)(struct message_sink *sink);

    /* What earlier runs have left, which the caller may set. prepare() warns if it finds less. */
    enum sink_history { SINK_NOTHING, SINK_TOPICS, SINK_RECORDS } history;
};

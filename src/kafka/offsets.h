/* Asking brokers where partitions start and end. Private to this folder. */
#pragma once

#include "kafka/client.h"
#include "kafka/topics.h"

/* `which` is RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END, and picks the member to set.
 * The end depends on the client's isolation level. */
bool offsets_list(struct client *client, struct span *spans, size_t count, int64_t which, struct error *err);

/* One try of the same. */
rd_kafka_resp_err_t offsets_ask(struct client *client, struct span *spans, size_t count, int64_t which,
                                int timeout_ms);

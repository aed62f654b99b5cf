/* librdkafka's in-process broker, for `demo`. It keeps 5 MiB a partition, delivers aborted
 * records and fences nobody. Clients recognise it, and then skip topic admin. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct mock;

/* Listens on a free port of 127.0.0.1. */
bool mock_start(struct mock **out, struct error *err);
void mock_stop(struct mock *mock); /* accepts NULL */

/* For --brokers. */
const char *mock_address(const struct mock *mock);

/* A topic that is not made here appears with 4 partitions when it is first named, so make
 * the app's own topics (see shard/topic_names.h) with 1. */
bool mock_create_topic(struct mock *mock, const char *topic, int32_t partitions, struct error *err);

/* From options to Kafka clients. */
#pragma once

#include "cli/options.h"
#include "format/message.h"

/* For `capture --output-topic`. The options outlive the sink. */
bool connection_sink(const struct options *options, struct message_sink **out, struct error *err);

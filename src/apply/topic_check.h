/* Whether a table's position is one in the topic as it is now. A topic may have been deleted and made again
 * under its name, and librdkafka gives no topic ids. A position that does not fit is ERROR_STATE. */
#pragma once

#include "apply/offsets.h"
#include "kafka/consumer.h"

/* `spans` are all that the topic holds. The consumer's assignment is replaced. */
bool topic_check_offsets(struct consumer *consumer, const struct span *spans, size_t count,
                         const struct offsets *offsets, struct error *err);

/* Only compares the records of one partition with those that the position remembers. */
bool topic_check_records(struct consumer *consumer, const struct span *span, struct partition_offset position,
                         struct error *err);

/* The span's first record, or NULL. It lasts until the consumer is used again. */
bool topic_check_fetch(struct consumer *consumer, struct span span, const struct fetched **out,
                       struct error *err);

/* Adds the remedy for a position that does not fit, and returns false. */
bool topic_check_hint(struct error *err);

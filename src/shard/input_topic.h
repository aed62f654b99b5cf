/* What a shard knows of its input topic: positions, end offsets, anchors and buffered records.
 *
 * The input side is layered, and each file calls only those below it:
 *
 *   input_reader             the shard's interface; owns the collector
 *   input_source             a `struct source` that polls the log for whichever of the next two is under way
 *   forward_read, reread     what to do with one polled item
 *   input_topic              this file */
#pragma once

#include "shard/anchor.h"
#include "shard/snapshot_buffer.h"

struct input_topic {
    const struct shard_options *options;
    struct topic_log *log;
    struct boundary *boundary;
    struct partition_range range; /* the shard's */
    size_t partitions;            /* the topic's */
    int64_t *ends;                /* by partition, as last asked for */
    struct buffer_pool pool;

    struct anchor_tracker anchors;
    bool unconfirmed; /* records were read since the last input_topic_confirm() */
    bool positioned;  /* the log is assigned to the boundary's positions, so reading on needs no seek */
};

/* `saved` is from boundary_save(), or NULL. *topic is zeroed, and the caller closes it even on failure. */
bool input_topic_open(struct input_topic *topic, const struct shard_options *options, struct topic_log *log,
                      const json_t *saved, struct error *err);
void input_topic_close(struct input_topic *topic);

static inline int32_t input_topic_partition(const struct input_topic *topic, size_t index)
{
    return topic->range.first + (int32_t)index;
}

/* Copies one edge of each partition. If their number has changed it sets *resized, or without that fails. */
bool input_topic_offsets(struct input_topic *topic, enum offset_edge edge, int64_t *out, bool *resized,
                         struct error *err);

/* Reads on from these offsets, one for each partition of the topic. */
bool input_topic_seek(struct input_topic *topic, const int64_t *from, struct error *err);

/* info->unread must be empty at first. While it is not, call this again for the same item. */
bool input_topic_classify(struct input_topic *topic, const struct topic_item *item, struct record_info *info,
                          struct error *err);

/* ERROR_RETRY if the topic was deleted and created again since its first record was read. */
bool input_topic_confirm(struct input_topic *topic, struct error *err);

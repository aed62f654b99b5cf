/* The second read of a complete snapshot whose records were not kept, by its known offset ranges. */
#pragma once

#include "shard/input_topic.h"

enum { REREAD_MOST_SNAPSHOTS = 256 };

struct reread {
    struct input_topic *topic;
    struct snapshot *wanted[REREAD_MOST_SNAPSHOTS];
    size_t wanted_count;
    size_t wanted_recent;   /* the index of the one that had the last record */
    int64_t *from, *until;  /* by partition; `from` is OFFSET_UNREAD where nothing is left */
    size_t partitions_left; /* the read is over at 0 */
};

/* Gives the snapshot an empty buffer, and chooses the ranges to read. Later snapshots are buffered on the
 * way as far as memory allows, so that a backlog of small ones takes few seeks. The caller frees *reread. */
void reread_init(struct reread *reread, struct input_topic *topic, struct snapshot *snapshot);
void reread_free(struct reread *reread);

/* Narrows the ranges to what the topic still has, and seeks to them. */
bool reread_seek(struct reread *reread, struct error *err);

/* A row of the live snapshot goes to `batch`, if that is not NULL. */
bool reread_item(struct reread *reread, const struct topic_item *item, struct batch *batch,
                 struct error *err);

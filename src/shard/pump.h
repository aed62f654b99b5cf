/* The input reader's parts, shared by input reader.c, pump.c and reread.c only.
 *
 * There are two ways of reading, which share one pump: the scan, which goes forward and tells the
 * boundary of each record, and the second reading of known ranges. Either runs inside the collector's
 * source while a snapshot is live, so that fetching overlaps with decoding. */
#pragma once

#include "shard/anchor.h"
#include "shard/input_reader.h"
#include "shard/snapshot_buffer.h"

enum { READ_AHEAD_SNAPSHOTS = 256 };

struct input_reader {
    struct source source; /* first, to be cast */
    const struct shard_options *options;
    struct topic_log *log;
    const struct stream_meta *meta;
    struct reference *store;
    struct boundary *boundary;
    struct lanes lanes;
    size_t partitions;
    int64_t *ends; /* by partition, as are the next two */
    int64_t *from, *until;

    struct anchor_tracker anchors;
    bool unconfirmed; /* records were read since the last input_reader_confirm() */

    struct buffer_pool pool;
    struct collector *collector;    /* of the live snapshot buffer, if there still is one */
    struct snapshot_buffer *rising; /* big enough to go live; only between a pump and its caller */

    bool scanning; /* the log's reading is the scan's */
    bool ended;    /* this spell of reading is over */
    bool got;      /* and something came in it */
    int64_t wait_ms, deadline_ms;
    uint64_t polls;
    struct error breakdown; /* of the reading, inside the collector's source */

    /* In a second reading. */
    struct snapshot *wanted[READ_AHEAD_SNAPSHOTS];
    size_t wanted_count, wanted_recent;
    size_t lanes_left;
};

static inline int32_t input_reader_partition_at(const struct input_reader *reader, size_t lane)
{
    return reader->lanes.first + (int32_t)lane;
}

/* input reader.c */

/* Copies one edge of each partition. If their number has changed it sets *resized, or without that fails. */
bool input_reader_ask(struct input_reader *reader, enum offset_edge edge, int64_t *out, bool *resized,
                      struct error *err);

/* Reads on from `from`. */
bool input_reader_seek(struct input_reader *reader, struct error *err);
bool input_reader_classify(struct input_reader *reader, const struct topic_item *item,
                           struct record_info *info, struct error *err);

/* Each way of reading takes one item. The live snapshot's rows go to `batch`, if there is one. */
bool input_reader_scan_item(struct input_reader *reader, const struct topic_item *item, struct batch *batch,
                            struct error *err);
bool reread_item(struct input_reader *reader, const struct topic_item *item, struct batch *batch,
                 struct error *err);

/* pump.c */

/* Polls the log once, for whichever reading is under way. */
bool pump_once(struct input_reader *reader, struct batch *batch, struct error *err);
bool pump_next_batch(struct source *source, struct batch *batch, struct error *err);

/* Reads until `ended`, and leaves nothing of the live snapshot buffer in the buffer pool. */
bool pump_run(struct input_reader *reader, struct error *err);

/* Drops the snapshot buffer that was live, if it is another. */
bool pump_make_live(struct input_reader *reader, struct snapshot_buffer *buffered, struct error *err);

/* Closes a collector whose snapshot buffer is no longer live. That can happen at any moment, even inside the
 * collector's own source, so the closing has to wait. */
void pump_reap(struct input_reader *reader);

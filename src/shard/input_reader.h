/* A shard's input: it reads the topic, tells the boundary of each record, and collects complete snapshots.
 *
 * A shard that keeps up fetches each record once. Under a backlog the log is read to its end first,
 * and a snapshot whose rows did not fit in the buffer pool is read again when its turn comes. */
#pragma once

#include "boundary/boundary.h"
#include "diff/collect.h"
#include "shard/shard.h"

struct input_reader;

/* `saved` is from boundary_save(), or NULL to start at the beginning of the topic. The other
 * arguments outlive the input reader. The stream metadata is consulted whenever a snapshot begins to be
 * collected. */
bool input_reader_open(const struct shard_options *options, struct topic_log *log,
                       const struct stream_meta *meta, struct reference *store, const json_t *saved,
                       struct input_reader **out, struct error *err);
void input_reader_close(struct input_reader *reader); /* accepts NULL */

/* Anchors, as JSON, tie the positions to this topic and not to a later one of its name. Load them, or
 * NULL, before the first read. */
void input_reader_load_anchors(struct input_reader *reader, const json_t *anchors, const struct rules *rules);
json_t *input_reader_save_anchors(const struct input_reader *reader);

/* Proves that all that was read so far came from one topic. ERROR_RETRY if it was made again meanwhile. */
bool input_reader_confirm(struct input_reader *reader, struct error *err);
bool input_reader_unconfirmed(const struct input_reader *reader); /* whether anything was read since */

/* The first partition that is not read to the end last asked for. False if there is none. */
bool input_reader_find_behind(const struct input_reader *reader, int32_t *partition, int64_t *position);

struct boundary *input_reader_boundary(const struct input_reader *reader);
struct partition_range input_reader_range(const struct input_reader *reader);
size_t input_reader_partitions(const struct input_reader *reader);
int64_t input_reader_lag(const struct input_reader *reader);

/* Asks for the ends, and begins a pass; unless *resized, when the topic has other partitions than it
 * had, and the input reader must be opened again. */
bool input_reader_begin_pass(struct input_reader *reader, bool *resized, struct error *err);

/* Reads until a pass ends or is wanted, or `deadline_ms` passes, or nothing comes for `wait_ms`.
 * Sets *got if anything came. */
bool input_reader_read(struct input_reader *reader, int64_t wait_ms, int64_t deadline_ms, bool *got,
                       struct error *err);

struct collected {
    struct collector *collector; /* the caller's to close */
    int64_t ts_ms;
    bool gone; /* on failure: its records are no longer all in the topic */
};

/* Collects a complete snapshot, pending or from a checkpoint. What is wrong with it is ERROR_INPUT. With
 * `needs_every_row`, which is for one that has no buffer, none is skipped as unchanged. */
bool input_reader_collect(struct input_reader *reader, struct snapshot *snapshot, bool needs_every_row,
                          struct collected *out, struct error *err);

/* The consumer was repositioned, so seek before the next read. */
void input_reader_require_seek(struct input_reader *reader);

/* The stream metadata has changed, so rows that were collected under the old one must be read again. */
void input_reader_discard_collected(struct input_reader *reader);

/* Frees nearly all memory, while other shards have their turn. */
bool input_reader_park(struct input_reader *reader, struct error *err);

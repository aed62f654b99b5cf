/* Whether a topic is still the one that a position was taken in.
 *
 * A topic that is deleted and made again reuses its name and its offsets, and librdkafka 2.0 gives no topic
 * ids. So a position is kept with an anchor: the offset and digest of a committed record that was read.
 * Arrays of anchors are by partition. */
#pragma once

#include "shard/partition_read.h"
#include "json/doc.h"

struct anchor {
    int64_t end; /* the offset after the record, or 0 for no anchor */
    uint64_t digest;
};

/* Stored formats depend on its values. */
struct anchor anchor_of(const struct topic_item *record);

/* [{"partition","offset","digest"}], which the caller owns. */
json_t *anchors_to_json(const struct anchor *anchors, size_t count);

/* Sets *remade if none of the anchors is in the topic, although retention has not passed them all.
 * Compaction can cause that too. It replaces the log's assignment. `hooks` and `anchors` may be NULL. */
bool anchors_check(struct topic_log *log, const struct shard_hooks *hooks, const char *topic,
                   const json_t *anchors, bool *remade, struct error *err);

/* For positions that were stored at `stored_ms` with no anchors; 0 is none. Sets *remade if one is past its
 * partition's end, or if the oldest records are all younger than the positions that claim to follow them.
 * Otherwise it makes those records the anchors. It replaces the log's assignment. */
bool anchors_infer(struct topic_log *log, const struct shard_hooks *hooks, const char *topic,
                   struct partition_offsets positions, int64_t stored_ms, struct anchor *anchors,
                   bool *remade, struct error *err);

/* The anchors of a topic that is being read. If a record that was read earlier is still there, the topic has
 * been the same ever since, and the newest records become the anchors. */
struct anchor_tracker {
    struct anchor *newest, *confirmed;
    size_t count;
    bool anchored;      /* some partition has a confirmed anchor */
    bool omits_content; /* records may hold values to be masked, of which no digest may be stored */
};

/* `saved` is anchors_to_json() of `confirmed`, or NULL. */
void anchor_tracker_init(struct anchor_tracker *tracker, size_t partitions, const json_t *saved);
void anchor_tracker_free(struct anchor_tracker *tracker);

/* `end` is that of the record's partition, or 0. Far from it only some records are hashed, since later ones
 * follow. */
void anchor_tracker_note(struct anchor_tracker *tracker, const struct topic_item *record, int64_t end);

/* As anchors_check(), for all that was noted so far. */
bool anchor_tracker_confirm(struct anchor_tracker *tracker, struct topic_log *log,
                            const struct shard_hooks *hooks, const char *topic, bool *remade,
                            struct error *err);

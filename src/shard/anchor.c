#include "shard/anchor.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/memory.h"

enum { MOST_PARTITIONS = 1000000, NOTE_EVERY_OFFSETS = 64 };

/* One record is wanted from each of some partitions. */
struct probe {
    struct topic_log *log;
    const struct shard_hooks *hooks;
    const char *topic;
    size_t count;
    int64_t *from;  /* OFFSET_UNREAD where none is wanted */
    int64_t *until; /* the record must be below this */

    struct anchor *found;   /* zeroed where there is no such record */
    uint64_t *bare_digests; /* of the same records, as bare_anchor_of() gives them */
    int64_t oldest_ms;      /* of those found */
};

struct anchor anchor_of(const struct topic_item *record)
{
    uint64_t digest = (uint64_t)record->origin.timestamp_ms;
    digest = digest_quick(record->value, digest_quick(record->key, digest));

    /* A marker has no key or value, so its headers are hashed. */
    for (size_t i = 0; !record->value.size && i < record->header_count; i++)
        digest = digest_quick(record->headers[i].value, digest);
    return (struct anchor){record->origin.offset + 1, digest};
}

/* Leaves out the key and the value. The timestamp and the snapshot's id still tell records apart. */
static struct anchor bare_anchor_of(const struct topic_item *record)
{
    struct topic_item bare = *record;
    bare.key = bare.value = (struct bytes){0};
    return anchor_of(&bare);
}

static struct probe probe_new(struct topic_log *log, const struct shard_hooks *hooks, const char *topic,
                              size_t count)
{
    return (struct probe){.log = log,
                          .hooks = hooks,
                          .topic = topic,
                          .count = count,
                          .from = memory_new(count + 1, sizeof(int64_t)),
                          .until = memory_new(count + 1, sizeof(int64_t)),
                          .found = memory_new(count + 1, sizeof(struct anchor)),
                          .bare_digests = memory_new(count + 1, sizeof(uint64_t)),
                          .oldest_ms = INT64_MAX};
}

static void probe_free(struct probe *probe)
{
    free(probe->from);
    free(probe->until);
    free(probe->found);
    free(probe->bare_digests);
}

/* A partition that does not exist has 0 for each edge. */
static bool get_offsets(const struct probe *probe, enum offset_edge edge, int64_t *out, struct error *err)
{
    struct partition_offsets edges;
    if (!probe->log->edges(probe->log, probe->topic, edge, &edges, err))
        return false;
    for (size_t i = 0; i < probe->count; i++)
        out[i] = i < edges.count ? edges.items[i] : 0;
    return true;
}

/* Every `from` is below its partition's stable end, so each partition yields an item. */
static bool fetch(struct probe *probe, struct error *err)
{
    struct topic_log *log = probe->log;
    size_t wanted = 0;

    for (size_t i = 0; i < probe->count; i++)
        wanted += probe->from[i] != OFFSET_UNREAD;
    if (wanted && !log->read(log, probe->topic, (struct partition_offsets){probe->from, probe->count}, err))
        return false;
    for (uint64_t polls = 1; wanted; polls++) {
        struct topic_item item;
        if (!log->poll(log, RECORD_WAIT_MS, &item, err) ||
            (polls % HEARTBEAT_RECORDS == 0 && !shard_heartbeat(probe->hooks, err)))
            return false;
        if (item.kind == TOPIC_ITEM_NOTHING)
            return error_set(err, ERROR_RETRY, "topic %s was truncated while it was read", probe->topic);
        int32_t partition = item.origin.partition;
        if (probe->from[partition] == OFFSET_UNREAD)
            continue;
        if (item.kind == TOPIC_ITEM_LOST)
            return error_set(err, ERROR_RETRY, "topic %s lost records while it was read", probe->topic);
        if (item.kind == TOPIC_ITEM_POSITION && item.origin.offset < probe->until[partition])
            continue;
        if (item.kind == TOPIC_ITEM_RECORD && item.origin.offset < probe->until[partition]) {
            probe->found[partition] = anchor_of(&item);
            probe->bare_digests[partition] = bare_anchor_of(&item).digest;
            probe->oldest_ms = MIN_OF(probe->oldest_ms, item.origin.timestamp_ms);
        }
        probe->from[partition] = OFFSET_UNREAD;
        wanted--;
    }
    return log->read(log, probe->topic, (struct partition_offsets){0}, err);
}

/* Leaves each partition's start in `from`, and its stable end in `until`. */
static bool get_range(struct probe *probe, struct error *err)
{
    return get_offsets(probe, EDGE_START, probe->from, err) &&
           get_offsets(probe, EDGE_STABLE, probe->until, err);
}

/* Returns at least `*count` anchors, and raises that to cover all in the JSON. */
static struct anchor *anchors_from_json(const json_t *json, size_t *count)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        uint64_t partition = (uint64_t)json_doc_get_int64(json_array_get(json, i), "partition");
        if (partition < MOST_PARTITIONS)
            *count = MAX_OF(*count, partition + 1);
    }
    struct anchor *anchors = memory_new(*count + 1, sizeof *anchors);
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *item = json_array_get(json, i);
        uint64_t partition = (uint64_t)json_doc_get_int64(item, "partition");
        if (partition < *count)
            anchors[partition] =
                (struct anchor){json_doc_get_int64(item, "offset") + 1, json_doc_get_hex64(item, "digest")};
    }
    return anchors;
}

static bool check(struct topic_log *log, const struct shard_hooks *hooks, const char *topic,
                  const struct anchor *anchors, size_t count, bool *remade, struct error *err)
{
    *remade = false;
    while (count && !anchors[count - 1].end)
        count--;
    if (!count)
        return true;

    struct probe probe = probe_new(log, hooks, topic, count);
    bool ok = get_range(&probe, err);
    for (size_t i = 0; ok && i < count; i++) {
        bool due = anchors[i].end > probe.from[i];
        *remade |= due;
        probe.from[i] = due && anchors[i].end <= probe.until[i] ? anchors[i].end - 1 : OFFSET_UNREAD;
        probe.until[i] = anchors[i].end;
    }
    ok = ok && fetch(&probe, err);
    for (size_t i = 0; ok && i < count; i++)
        if (probe.found[i].end &&
            (probe.found[i].digest == anchors[i].digest || probe.bare_digests[i] == anchors[i].digest))
            *remade = false;
    probe_free(&probe);
    return ok;
}

bool anchors_check(struct topic_log *log, const struct shard_hooks *hooks, const char *topic,
                   const json_t *anchors, bool *remade, struct error *err)
{
    size_t count = 0;
    struct anchor *list = anchors_from_json(anchors, &count);
    bool ok = check(log, hooks, topic, list, count, remade, err);
    free(list);
    return ok;
}

bool anchors_infer(struct topic_log *log, const struct shard_hooks *hooks, const char *topic,
                   struct partition_offsets positions, int64_t stored_ms, struct anchor *anchors,
                   bool *remade, struct error *err)
{
    struct probe probe = probe_new(log, hooks, topic, positions.count);
    bool ok = get_range(&probe, err);

    *remade = false;
    for (size_t i = 0; ok && i < positions.count; i++) {
        *remade |= positions.items[i] > probe.until[i];
        probe.until[i] = positions.items[i];
        if (probe.from[i] >= probe.until[i])
            probe.from[i] = OFFSET_UNREAD;
    }
    ok = ok && (*remade || fetch(&probe, err));
    *remade |= probe.oldest_ms != INT64_MAX && probe.oldest_ms > stored_ms;
    if (ok && !*remade)
        memcpy(anchors, probe.found, positions.count * sizeof *anchors);
    probe_free(&probe);
    return ok;
}

json_t *anchors_to_json(const struct anchor *anchors, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        if (anchors[i].end)
            json_array_append_new(list, json_pack("{sI sI so}", "partition", (json_int_t)i, "offset",
                                                  (json_int_t)anchors[i].end - 1, "digest",
                                                  json_doc_hex64(anchors[i].digest)));
    return list;
}

void anchor_tracker_init(struct anchor_tracker *tracker, size_t partitions, const json_t *saved)
{
    tracker->count = partitions;
    tracker->confirmed = anchors_from_json(saved, &tracker->count);
    tracker->newest = anchors_from_json(saved, &tracker->count);
    tracker->anchored = json_array_size(saved) > 0;
}

void anchor_tracker_free(struct anchor_tracker *tracker)
{
    free(tracker->newest);
    free(tracker->confirmed);
}

void anchor_tracker_note(struct anchor_tracker *tracker, const struct topic_item *record, int64_t end)
{
    struct anchor *newest = &tracker->newest[record->origin.partition];
    bool is_far_from_end = newest->end && record->origin.offset < end - NOTE_EVERY_OFFSETS;
    if (record->origin.offset < newest->end + (is_far_from_end ? NOTE_EVERY_OFFSETS : 0))
        return;
    *newest = tracker->omits_content ? bare_anchor_of(record) : anchor_of(record);
    if (!tracker->anchored)
        tracker->confirmed[record->origin.partition] = *newest;
    tracker->anchored = true;
}

bool anchor_tracker_confirm(struct anchor_tracker *tracker, struct topic_log *log,
                            const struct shard_hooks *hooks, const char *topic, bool *remade,
                            struct error *err)
{
    if (!check(log, hooks, topic, tracker->confirmed, tracker->count, remade, err))
        return false;
    if (!*remade)
        memcpy(tracker->confirmed, tracker->newest, tracker->count * sizeof *tracker->confirmed);
    return true;
}

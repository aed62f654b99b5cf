#include "shard/reread.h"

#include <stdlib.h>

#include "base/memory.h"

bool reread_seek(struct reread *reread, struct error *err)
{
    struct input_topic *topic = reread->topic;
    int64_t *starts = memory_new(topic->partitions, sizeof *starts);
    bool ok = input_topic_offsets(topic, EDGE_START, starts, NULL, err) &&
              input_topic_offsets(topic, EDGE_END, topic->ends, NULL, err);

    reread->partitions_left = 0;
    for (size_t i = 0; ok && i < topic->partitions; i++) {
        if (reread->from[i] != OFFSET_UNREAD)
            reread->from[i] = MAX_OF(reread->from[i], starts[i]);
        reread->until[i] = MIN_OF(reread->until[i], topic->ends[i]);
        if (reread->from[i] >= reread->until[i])
            reread->from[i] = OFFSET_UNREAD;
        reread->partitions_left += reread->from[i] != OFFSET_UNREAD;
    }
    free(starts);
    topic->positioned = false;
    topic->unconfirmed |= ok;
    return ok && input_topic_seek(topic, reread->from, err);
}

static struct snapshot *find_wanted(struct reread *reread, const struct observation *observation)
{
    for (size_t tried = 0; tried < reread->wanted_count; tried++) {
        struct snapshot *snapshot = reread->wanted[reread->wanted_recent];
        if (snapshot_has(snapshot, observation->name, &observation->origin))
            return snapshot;
        reread->wanted_recent = (reread->wanted_recent + 1) % reread->wanted_count;
    }
    return NULL;
}

bool reread_item(struct reread *reread, const struct topic_item *item, struct batch *batch, struct error *err)
{
    int64_t *from = &reread->from[item->origin.partition], until = reread->until[item->origin.partition];
    struct record_info info;

    info.unread.size = 0;
    if (*from == OFFSET_UNREAD)
        return true;
    if (item->kind == TOPIC_ITEM_LOST)
        return reread_seek(reread, err);
    if (item->origin.offset < *from)
        return true;
    if (item->kind == TOPIC_ITEM_RECORD && item->origin.offset < until) {
        do {
            if (!input_topic_classify(reread->topic, item, &info, err))
                return false;
            struct snapshot *snapshot = info.ignored ? NULL : find_wanted(reread, &info.observation);
            if (snapshot && !snapshot_buffer_add(snapshot->buffered, &info, batch, err))
                return false;
        } while (info.unread.size);
    }
    *from = item->origin.offset + (item->kind == TOPIC_ITEM_RECORD);
    if (*from >= until) {
        *from = OFFSET_UNREAD;
        reread->partitions_left--;
    }
    return true;
}

static void want(struct reread *reread, struct snapshot *snapshot)
{
    struct input_topic *topic = reread->topic;
    reread->wanted[reread->wanted_count++] = snapshot;
    snapshot_buffer_start(&topic->pool, snapshot);
    for (size_t index = 0; index < topic->range.count; index++) {
        const struct partition_span *span = &snapshot->spans[index];
        int32_t partition = input_topic_partition(topic, index);
        if (!span->end)
            continue;
        if (reread->from[partition] == OFFSET_UNREAD || span->first < reread->from[partition])
            reread->from[partition] = span->first;
        reread->until[partition] = MAX_OF(reread->until[partition], span->end);
    }
}

/* A buffer pool that is full of later snapshots would leave no room to read ahead, and each would need a
 * seek. */
static void drop_latest(struct input_topic *topic, const struct snapshot *first)
{
    size_t count;
    struct snapshot *const *pending = boundary_pending(topic->boundary, &count);

    while (count-- > 0 && pending[count] != first && topic->pool.used_bytes > topic->pool.limit_bytes / 2) {
        struct snapshot_buffer *buffered = pending[count]->buffered;
        if (buffered && buffered->held_bytes && buffered != topic->pool.live)
            snapshot_buffer_evict(buffered);
    }
}

static void want_successors(struct reread *reread, const struct snapshot *first)
{
    const struct input_topic *topic = reread->topic;
    size_t count, at = 0, planned_bytes = topic->pool.used_bytes;
    struct snapshot *const *pending = boundary_pending(topic->boundary, &count);

    while (at < count && pending[at] != first)
        at++;
    while (++at < count && reread->wanted_count < REREAD_MOST_SNAPSHOTS) {
        const struct snapshot_buffer *buffered = pending[at]->buffered;
        if (!buffered || !buffered->dropped || buffered->failure || pending[at]->defect)
            continue;
        planned_bytes += 2 * buffered->seen_bytes;
        if (planned_bytes > topic->pool.limit_bytes)
            break;
        want(reread, pending[at]);
    }
}

void reread_init(struct reread *reread, struct input_topic *topic, struct snapshot *snapshot)
{
    *reread = (struct reread){.topic = topic,
                              .from = memory_new(topic->partitions, sizeof *reread->from),
                              .until = memory_new(topic->partitions, sizeof *reread->until)};
    for (size_t i = 0; i < topic->partitions; i++)
        reread->from[i] = OFFSET_UNREAD;
    drop_latest(topic, snapshot);
    want(reread, snapshot);
    want_successors(reread, snapshot);
}

void reread_free(struct reread *reread)
{
    free(reread->from);
    free(reread->until);
}

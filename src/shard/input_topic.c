#include "shard/input_topic.h"

#include <stdlib.h>

#include "base/memory.h"

bool input_topic_open(struct input_topic *topic, const struct shard_options *options, struct topic_log *log,
                      const json_t *saved, struct error *err)
{
    struct partition_offsets starts;
    if (!log->edges(log, options->topic, EDGE_START, &starts, err))
        return false;
    if (starts.count <= (size_t)options->shard)
        return error_set(err, ERROR_RETRY, "topic %s has no partition %d", options->topic, options->shard);

    topic->options = options;
    topic->log = log;
    topic->partitions = starts.count;
    topic->range =
        (struct partition_range){options->shard, options->boundary.by_partition ? 1 : starts.count};
    topic->ends = memory_new(starts.count, sizeof *topic->ends);
    topic->boundary =
        boundary_new(&options->boundary, topic->range, saved, starts.items, snapshot_buffer_release);
    topic->pool.spool = spool_new(options->pipeline->workspace.dir, NULL);
    topic->pool.tables = options->boundary.kind == BOUNDARY_MESSAGE;
    topic->pool.limit_bytes =
        options->buffer_bytes ? options->buffer_bytes : options->pipeline->workspace.memory_bytes / 4;
    return records_open(options->topic, &options->pipeline->input, &topic->pool.records, err);
}

void input_topic_close(struct input_topic *topic)
{
    boundary_free(topic->boundary);
    records_close(topic->pool.records);
    free(topic->ends);
    anchor_tracker_free(&topic->anchors);
}

bool input_topic_offsets(struct input_topic *topic, enum offset_edge edge, int64_t *out, bool *resized,
                         struct error *err)
{
    struct partition_offsets edges;
    if (!topic->log->edges(topic->log, topic->options->topic, edge, &edges, err))
        return false;
    if (edges.count == topic->partitions)
        memcpy(out, edges.items, edges.count * sizeof *out);
    else if (resized)
        *resized = true;
    else
        return error_set(err, ERROR_RETRY, "the partitions of topic %s changed", topic->options->topic);
    return true;
}

bool input_topic_seek(struct input_topic *topic, const int64_t *from, struct error *err)
{
    return topic->log->read(topic->log, topic->options->topic,
                            (struct partition_offsets){from, topic->partitions}, err);
}

bool input_topic_classify(struct input_topic *topic, const struct topic_item *item, struct record_info *info,
                          struct error *err)
{
    const struct boundary_options *boundary = &topic->options->boundary;
    const struct strings *fields = &topic->options->pipeline->input.hidden;
    return info->unread.size ? classify_next_row(boundary, fields, topic->pool.records, info, err)
                             : classify_record(boundary, fields, topic->pool.records, item, info, err);
}

bool input_topic_confirm(struct input_topic *topic, struct error *err)
{
    const char *name = topic->options->topic;
    bool remade;

    topic->positioned = topic->unconfirmed = false;
    return anchor_tracker_confirm(&topic->anchors, topic->log, &topic->options->hooks, name, &remade, err) &&
           (!remade || error_set(err, ERROR_RETRY, "topic %s was deleted or cut back", name));
}

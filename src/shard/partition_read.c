#include "shard/partition_read.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "shard/blocked.h"

enum { SETTLE_TRIES = 10 };

bool shard_heartbeat(const struct shard_hooks *hooks, struct error *err)
{
    return stop_check(err) && (!hooks || !hooks->heartbeat || hooks->heartbeat(hooks->context, err));
}

static bool ask(const struct partition_read *reading, enum offset_edge edge, int64_t *offset,
                struct error *err)
{
    struct partition_offsets edges;
    if (!reading->log->edges(reading->log, reading->topic, edge, &edges, err))
        return false;
    *offset = (size_t)reading->partition < edges.count ? edges.items[reading->partition] : 0;
    return true;
}

/* A producer hears that its commit succeeded a moment before readers can see it. */
bool partition_read_edge(const struct partition_read *reading, enum offset_edge edge, int64_t *offset,
                         struct error *err)
{
    int64_t end = 0;
    if ((edge == EDGE_STABLE && !ask(reading, EDGE_END, &end, err)) || !ask(reading, edge, offset, err))
        return false;
    for (int tries = 0; *offset < end && tries < SETTLE_TRIES; tries++)
        if (!partition_read_idle(reading->log, reading->topic, RECORD_WAIT_MS, err) ||
            !ask(reading, edge, offset, err))
            return false;
    return true;
}

bool partition_read_idle(struct topic_log *log, const char *topic, int64_t wait_ms, struct error *err)
{
    struct topic_item nothing;
    return log->read(log, topic, (struct partition_offsets){0}, err) &&
           log->poll(log, wait_ms, &nothing, err);
}

static bool seek(const struct partition_read *reading, int64_t offset, struct error *err)
{
    size_t count = (size_t)reading->partition + 1;
    int64_t *from = memory_new(count, sizeof *from);
    for (size_t i = 0; i < count; i++)
        from[i] = i + 1 < count ? OFFSET_UNREAD : offset;
    bool ok = reading->log->read(reading->log, reading->topic, (struct partition_offsets){from, count}, err);
    free(from);
    return ok;
}

static bool skip_loss(const struct partition_read *reading, int64_t *position, struct error *err)
{
    int64_t start;
    if (!partition_read_edge(reading, EDGE_START, &start, err))
        return false;
    if (start <= *position)
        return error_set(err, ERROR_RETRY, "topic %s was truncated while it was read", reading->topic);
    *position = start;
    return seek(reading, start, err);
}

bool partition_read_wait(const struct partition_read *reading, int64_t position, int64_t since_ms,
                         bool *warned, struct error *err)
{
    return blocked_wait(&(struct blocked){reading->topic, reading->partition, position},
                        reading->log->steady_ms(reading->log) - since_ms, reading->log->block_limit_ms,
                        warned, err);
}

bool partition_read_warn_if_open(const struct partition_read *reading, struct error *err)
{
    int64_t end, stable;
    if (!ask(reading, EDGE_END, &end, err) || !partition_read_edge(reading, EDGE_STABLE, &stable, err))
        return false;
    if (stable < end)
        log_warning("topic %s partition %" PRId32 " has an open transaction at offset %" PRId64
                    ", and this shows the stream as it was before that",
                    reading->topic, reading->partition, stable);
    return true;
}

static bool check_end(const struct partition_read *reading, int64_t wanted, struct error *err)
{
    int64_t end;
    return ask(reading, EDGE_END, &end, err) &&
           (end >= wanted ||
            error_set(err, ERROR_RETRY, "topic %s was truncated while it was read", reading->topic));
}

bool partition_read_range(const struct partition_read *reading, int64_t from, int64_t end, struct error *err)
{
    if (from >= end)
        return true;
    if (!seek(reading, from, err))
        return false;
    int64_t blocked_ms = 0;
    bool warned = false;
    for (uint64_t polls = 1; from < end; polls++) {
        struct topic_item item;
        if (!reading->log->poll(reading->log, RECORD_WAIT_MS, &item, err))
            return false;
        if ((item.kind == TOPIC_ITEM_NOTHING || polls % HEARTBEAT_RECORDS == 0) &&
            !shard_heartbeat(reading->hooks, err))
            return false;
        if (item.kind != TOPIC_ITEM_NOTHING)
            blocked_ms = 0;
        else if (!blocked_ms)
            blocked_ms = reading->log->steady_ms(reading->log);
        if (blocked_ms &&
            !(check_end(reading, end, err) && partition_read_wait(reading, from, blocked_ms, &warned, err)))
            return false;
        if (item.kind == TOPIC_ITEM_LOST && !skip_loss(reading, &from, err))
            return false;
        if (item.kind == TOPIC_ITEM_POSITION)
            from = MAX_OF(from, item.origin.offset);
        if (item.kind != TOPIC_ITEM_RECORD || item.origin.offset < from)
            continue;
        from = item.origin.offset + 1;
        if (from <= end && !reading->visit(reading->context, &item, err))
            return false;
    }
    return reading->log->read(reading->log, reading->topic, (struct partition_offsets){0}, err);
}

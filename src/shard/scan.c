#include "shard/scan.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "shard/blocked.h"

enum { SETTLE_TRIES = 10 };

bool scan_heartbeat(const struct shard_hooks *hooks, struct error *err)
{
    return stop_check(err) && (!hooks || !hooks->heartbeat || hooks->heartbeat(hooks->context, err));
}

static bool ask(const struct scan *scan, enum offset_edge edge, int64_t *offset, struct error *err)
{
    struct partition_offsets edges;
    if (!scan->log->edges(scan->log, scan->topic, edge, &edges, err))
        return false;
    *offset = (size_t)scan->partition < edges.count ? edges.items[scan->partition] : 0;
    return true;
}

/* A producer hears that its commit succeeded a moment before readers can see it. */
bool scan_edge(const struct scan *scan, enum offset_edge edge, int64_t *offset, struct error *err)
{
    int64_t end = 0;
    if ((edge == EDGE_STABLE && !ask(scan, EDGE_END, &end, err)) || !ask(scan, edge, offset, err))
        return false;
    for (int tries = 0; *offset < end && tries < SETTLE_TRIES; tries++)
        if (!scan_rest(scan->log, scan->topic, SCAN_WAIT_MS, err) || !ask(scan, edge, offset, err))
            return false;
    return true;
}

bool scan_rest(struct topic_log *log, const char *topic, int64_t wait_ms, struct error *err)
{
    struct topic_item nothing;
    return log->read(log, topic, (struct partition_offsets){0}, err) &&
           log->poll(log, wait_ms, &nothing, err);
}

static bool seek(const struct scan *scan, int64_t offset, struct error *err)
{
    size_t count = (size_t)scan->partition + 1;
    int64_t *from = memory_new(count, sizeof *from);
    for (size_t i = 0; i < count; i++)
        from[i] = i + 1 < count ? OFFSET_UNREAD : offset;
    bool ok = scan->log->read(scan->log, scan->topic, (struct partition_offsets){from, count}, err);
    free(from);
    return ok;
}

static bool skip_loss(const struct scan *scan, int64_t *position, struct error *err)
{
    int64_t start;
    if (!scan_edge(scan, EDGE_START, &start, err))
        return false;
    if (start <= *position)
        return error_set(err, ERROR_RETRY, "topic %s was truncated while it was read", scan->topic);
    *position = start;
    return seek(scan, start, err);
}

bool scan_bear_block(const struct scan *scan, int64_t position, int64_t since_ms, bool *warned,
                     struct error *err)
{
    return blocked_wait(&(struct blocked){scan->topic, scan->partition, position},
                        scan->log->steady_ms(scan->log) - since_ms, scan->log->block_limit_ms, warned, err);
}

bool scan_warn_if_open(const struct scan *scan, struct error *err)
{
    int64_t end, stable;
    if (!ask(scan, EDGE_END, &end, err) || !scan_edge(scan, EDGE_STABLE, &stable, err))
        return false;
    if (stable < end)
        log_warning("topic %s partition %" PRId32 " has an open transaction at offset %" PRId64
                    ", and this shows the stream as it was before that",
                    scan->topic, scan->partition, stable);
    return true;
}

static bool check_end(const struct scan *scan, int64_t wanted, struct error *err)
{
    int64_t end;
    return ask(scan, EDGE_END, &end, err) &&
           (end >= wanted ||
            error_set(err, ERROR_RETRY, "topic %s was truncated while it was read", scan->topic));
}

bool scan_run(const struct scan *scan, int64_t from, int64_t end, struct error *err)
{
    if (from >= end)
        return true;
    if (!seek(scan, from, err))
        return false;
    int64_t blocked_ms = 0;
    bool warned = false;
    for (uint64_t polls = 1; from < end; polls++) {
        struct topic_item item;
        if (!scan->log->poll(scan->log, SCAN_WAIT_MS, &item, err))
            return false;
        if ((item.kind == TOPIC_ITEM_NOTHING || polls % SCAN_HEARTBEAT_RECORDS == 0) &&
            !scan_heartbeat(scan->hooks, err))
            return false;
        if (item.kind != TOPIC_ITEM_NOTHING)
            blocked_ms = 0;
        else if (!blocked_ms)
            blocked_ms = scan->log->steady_ms(scan->log);
        if (blocked_ms &&
            !(check_end(scan, end, err) && scan_bear_block(scan, from, blocked_ms, &warned, err)))
            return false;
        if (item.kind == TOPIC_ITEM_LOST && !skip_loss(scan, &from, err))
            return false;
        if (item.kind == TOPIC_ITEM_POSITION)
            from = MAX_OF(from, item.origin.offset);
        if (item.kind != TOPIC_ITEM_RECORD || item.origin.offset < from)
            continue;
        from = item.origin.offset + 1;
        if (from <= end && !scan->visit(scan->context, &item, err))
            return false;
    }
    return scan->log->read(scan->log, scan->topic, (struct partition_offsets){0}, err);
}

#include "shard/input_source.h"

#include "shard/partition_read.h"

static bool take_item(struct input_source *input, const struct topic_item *item, struct batch *batch,
                      struct error *err)
{
    if (!input->reread)
        return forward_read_item(input->topic, item, batch, &input->progress, err);
    bool ok = reread_item(input->reread, item, batch, err);
    input->progress.ended = !input->reread->partitions_left;
    return ok;
}

static bool poll_into(struct input_source *input, struct batch *batch, struct error *err)
{
    struct topic_log *log = input->topic->log;
    bool expected = input->reread || boundary_in_pass(input->topic->boundary);
    struct topic_item item;

    if (!log->poll(log, expected ? RECORD_WAIT_MS : input->wait_ms, &item, err))
        return false;
    bool came = item.kind != TOPIC_ITEM_NOTHING;
    if (came && !take_item(input, &item, batch, err))
        return false;

    /* Outside a pass records may come far apart, so the deadline is checked after each. */
    bool heartbeat_due = !came || ++input->polls % HEARTBEAT_RECORDS == 0;
    if (!input->reread && (heartbeat_due || (!expected && input->wait_ms)))
        input->progress.ended |= (!came && !expected) || log->steady_ms(log) >= input->deadline_ms;
    return !heartbeat_due || shard_heartbeat(&input->topic->options->hooks, err);
}

static bool next_batch(struct source *source, struct batch *batch, struct error *err)
{
    struct input_source *input = (struct input_source *)source;
    const struct buffer_pool *pool = &input->topic->pool;
    if (pool->live && !snapshot_buffer_take(pool->live, batch, err)) {
        input->failure = *err;
        return false;
    }
    if (batch->codec)
        return true;
    while (pool->live && !input->progress.ended && batch->data.size < BATCH_BYTES)
        if (!poll_into(input, batch, err)) {
            input->failure = *err;
            return false;
        }
    return true;
}

void input_source_init(struct input_source *input, struct input_topic *topic)
{
    *input = (struct input_source){.source.next = next_batch, .topic = topic};
}

bool input_source_poll(struct input_source *input, struct error *err)
{
    return poll_into(input, NULL, err);
}

#include "shard/publish.h"

#include "base/memory.h"
#include "shard/partition_read.h"
#include "shard/state_record.h"

#define TRANSACTION_BYTES (256 * MIB)

enum { TRANSACTION_KEYS = 200000, TRANSACTION_MS = 5000 };

/* Of the open transaction. */
struct transaction_size {
    size_t keys, bytes;
    int64_t deadline_ms;
};

static bool send_event(struct publisher *publisher, struct renderer *renderer, const struct event *event,
                       struct transaction_size *size, struct error *err)
{
    struct message messages[2];
    size_t count;

    if (!renderer_messages(renderer, event, messages, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        size->bytes += messages[i].key.size + messages[i].value.size;
        if (!publisher_send(publisher, &messages[i], SEND_BY_KEY, err))
            return false;
    }
    publisher->epoch.unflushed = true;
    publisher->epoch.events[event->op]++;
    return true;
}

static bool send_item(struct publisher *publisher, struct renderer *renderer, const struct plan_item *item,
                      struct buffer *value, struct transaction_size *size, struct error *err)
{
    if (item->phase == PHASE_DEAD_LETTERS) {
        struct message letter = {.topic = publisher->dead_letter_topic, .value = item->dead_letter};
        size->bytes += letter.value.size;
        return !letter.topic || publisher_send(publisher, &letter, SEND_BY_KEY, err);
    }
    if (item->has_event && !send_event(publisher, renderer, &item->event, size, err))
        return false;
    if (item->action == ACTION_NONE || item->action == ACTION_REFRESH)
        return true;

    value->size = 0;
    state_record_write_key(item->entry.at, value);
    struct message record = {.topic = publisher->state_topic, .key.size = value->size};
    if (item->action == ACTION_PUT) {
        state_record_write_value(&item->entry, value);
        record.value = bytes_from(buffer_bytes(value), record.key.size);
    }
    record.key.data = value->data;
    size->bytes += record.key.size + record.value.size;
    return publisher_send(publisher, &record, publisher->options->shard, err);
}

static void move_cursor(struct epoch *epoch, const struct plan_item *item)
{
    struct progress *progress = epoch->checkpoint.progress;

    progress->has_cursor = true;
    progress->phase = item->phase;
    progress->scope = item->entry.at.scope;
    progress->key_digest = item->entry.at.digest;
    buffer_set(&progress->key, item->entry.at.key);
    for (enum op op = 0; op < OP_COUNT; op++)
        progress->published[op] += epoch->events[op];
}

/* After an item: commits if the transaction has reached one of its bounds. */
static bool commit_if_full(struct publisher *publisher, const struct plan_item *item,
                           struct transaction_size *size, struct error *err)
{
    struct topic_log *log = publisher->log;
    size_t most_keys =
        publisher->options->transaction_keys ? publisher->options->transaction_keys : TRANSACTION_KEYS;
    bool full = ++size->keys >= most_keys || size->bytes >= TRANSACTION_BYTES;

    if (!full && size->keys % HEARTBEAT_RECORDS)
        return true;
    if (!shard_heartbeat(&publisher->options->hooks, err))
        return false;
    if (item->phase == PHASE_SCOPE_RECORDS || (!full && log->steady_ms(log) < size->deadline_ms))
        return true;
    move_cursor(&publisher->epoch, item);
    if (!publisher_commit(publisher, err))
        return false;
    *size = (struct transaction_size){.deadline_ms = log->steady_ms(log) + TRANSACTION_MS};
    return true;
}

bool publish_items(struct publisher *publisher, struct plan *plan, const struct writer *writer,
                   struct error *err)
{
    struct transaction_size size = {.deadline_ms =
                                        publisher->log->steady_ms(publisher->log) + TRANSACTION_MS};
    struct renderer *renderer = writer ? renderer_new(writer) : NULL;
    const struct plan_item *item = NULL;
    struct buffer value = {0};
    bool ok;

    do
        ok = plan_next(plan, &item, err) &&
             (!item ||
              ((!writer || send_item(publisher, renderer, item, &value, &size, err)) &&
               store_apply(publisher->epoch.store, item, &publisher->epoch.checkpoint.meta.state, err) &&
               commit_if_full(publisher, item, &size, err)));
    while (ok && item);
    renderer_free(renderer);
    buffer_free(&value);
    return ok && publisher_flush(publisher, err);
}

bool publish_scope_records(struct publisher *publisher, struct plan *plan, struct error *err)
{
    struct transaction_size size = {0};
    const struct plan_item *item;
    struct buffer value = {0};
    bool ok = true;

    plan_rewind(plan);
    while (ok && (ok = plan_next(plan, &item, err)) && item && item->phase >= PHASE_SCOPE_RESULTS)
        ok = (!publisher_writes(publisher) || send_item(publisher, NULL, item, &value, &size, err)) &&
             store_apply(publisher->epoch.store, item, &publisher->epoch.checkpoint.meta.state, err) &&
             (++size.keys % HEARTBEAT_RECORDS || shard_heartbeat(&publisher->options->hooks, err));
    buffer_free(&value);
    return ok;
}

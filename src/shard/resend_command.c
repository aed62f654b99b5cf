#include "shard/resend_command.h"

#include "base/log.h"
#include "shard/state_record.h"
#include "state/resend.h"

static bool send_entry(void *context, const struct entry *entry, struct error *err)
{
    struct publisher *publisher = context;
    struct buffer key = {0}, value = {0};
    state_record_write_key(entry->at, &key);
    state_record_write_value(entry, &value);
    struct message record = {
        .topic = publisher->state_topic, .key = buffer_bytes(&key), .value = buffer_bytes(&value)};
    bool ok =
        !publisher_writes(publisher) || publisher_send(publisher, &record, publisher->options->shard, err);
    buffer_free(&key);
    buffer_free(&value);
    return ok;
}

bool resend_command_execute(struct publisher *publisher, const struct shard_command *command,
                            struct error *err)
{
    struct key_set keys = {0};
    struct error refusal = {0};
    size_t count = 0;

    bool is_read = key_set_read(&keys, bytes_of(command->keys), NULL, &refusal);
    bool ok = !is_read || resend_mark(publisher->epoch.store, &keys, send_entry, publisher, &count, err);
    /* With several shards, the keys may all be in the others. */
    if (is_read && !count && !publisher->options->boundary.by_partition)
        error_put(&refusal, ERROR_INPUT, "the state has none of those keys");
    if (ok) {
        log_info("%s: %zu of %zu keys are stored, and will be sent again", command->stream, count,
                 keys.keys.count);
        publisher_meta_changed(publisher);
        publisher_add_outcome(publisher, command->ticket,
                              refusal.kind == ERROR_NONE ? NULL : refusal.message);
    }
    key_set_free(&keys);
    return ok;
}

#include "kafka/control_client.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "kafka/failure_notices.h"
#include "kafka/group.h"
#include "kafka/kafka_log.h"
#include "kafka/names.h"
#include "kafka/producer.h"
#include "shard/command_record.h"
#include "shard/inspect.h"
#include "shard/partition_read.h"
#include "shard/topic_names.h"
#include "stream/scope_holds.h"

enum { CLIENT_BYTES = 16 * MIB, LOOK_EVERY_MS = 200 };

enum request { REQUEST_APPROVAL, REQUEST_RESET };
static const char *const request_names[] = {"approval", "reset"};

struct control_client {
    struct control_options options;
    struct consumer *consumer;
    struct kafka_log *kafka_log;
    size_t stream_count;
    struct failure_notices notices;

    struct status_list statuses;
    struct recipient {
        struct shard_address address;
        struct strings commands;
        uint64_t *tickets; /* one for each command */
    } * recipients;        /* one for each status */
};

bool control_client_open(const struct control_options *options, struct control_client **out,
                         struct error *err)
{
    struct consumer *consumer;
    if (!consumer_open(options->cluster, &(struct consumer_options){.memory_bytes = CLIENT_BYTES}, &consumer,
                       err))
        return false;
    struct control_client *client = *out = memory_new(1, sizeof *client);
    client->options = *options;
    client->consumer = consumer;
    client->kafka_log = kafka_log_new(
        &(struct kafka_log_options){.cluster = options->cluster, .block_limit_ms = options->block_limit_ms});
    kafka_log_lend(client->kafka_log, consumer);
    return true;
}

void control_client_close(struct control_client *client)
{
    if (!client)
        return;
    for (size_t i = 0; i < client->statuses.count; i++) {
        strings_free(&client->recipients[i].commands);
        free(client->recipients[i].tickets);
    }
    free(client->recipients);
    failure_notices_free(&client->notices);
    status_list_free(&client->statuses);
    kafka_log_free(client->kafka_log);
    consumer_close(client->consumer);
    free(client);
}

static bool read_status(struct control_client *client, size_t index, struct error *err)
{
    const struct shard_address *address = &client->recipients[index].address;
    stream_status_free(&client->statuses.items[index]);
    return inspect_status(kafka_log_log(client->kafka_log), address, &client->statuses.items[index], err) ||
           error_wrap(err, "stream %s", address->stream);
}

static bool add_shard(struct control_client *client, const struct shard_address *address,
                      const char *state_topic, struct error *err)
{
    struct partition_read state = {
        .log = kafka_log_log(client->kafka_log), .topic = state_topic, .partition = address->shard};
    size_t index = client->statuses.count;

    status_list_add(&client->statuses);
    client->recipients = memory_resize(client->recipients, index + 1, sizeof *client->recipients);
    client->recipients[index] = (struct recipient){.address = *address};
    if (read_status(client, index, err))
        return partition_read_warn_if_open(&state, err);
    if (!client->options.keeps_unreadable || err->kind == ERROR_RETRY || err->kind == ERROR_STOPPED)
        return false;
    client->statuses.items[index] = (struct stream_status){.stream = memory_string(address->stream),
                                                           .shard = address->shard,
                                                           .lag = -1,
                                                           .failure = stream_failure_text(err)};
    return true;
}

bool control_client_list_streams(struct control_client *client, struct strings *out, struct error *err)
{
    struct strings topics = {0};
    bool ok = topic_list(client->options.cluster, &topics, err) &&
              failure_notices_read(client->options.cluster, client->options.app, &client->notices, err);
    for (size_t i = 0; i < topics.count; i++) {
        char *stream = topic_name_stream_of_state(client->options.app, topics.items[i]);
        if (stream)
            strings_add(out, bytes_of(stream));
        free(stream);
    }
    for (size_t i = 0; i < client->notices.count; i++)
        if (client->notices.items[i].failure)
            strings_add(out, bytes_of(client->notices.items[i].stream));
    strings_sort_unique(out);
    strings_free(&topics);
    return ok;
}

/* A client that may read only state topics still gets the rest of the status. */
static bool forgive_refusal(const char *unknown, const struct error *err)
{
    if (err->kind == ERROR_RETRY || err->kind == ERROR_STOPPED)
        return false;
    log_warning("%s is not known: %s", unknown, err->message);
    return true;
}

bool control_client_read_health(struct control_client *client, struct error *err)
{
    const struct control_options *options = &client->options;
    char *group = names_worker_group(options->app);
    struct group_view view;

    bool has_view = group_describe(options->cluster, group, &view, err);
    bool ok = (has_view || forgive_refusal("which streams have a worker", err)) &&
              (failure_notices_read(options->cluster, options->app, &client->notices, err) ||
               forgive_refusal("which streams have failed", err));
    for (size_t i = 0; ok && i < client->statuses.count; i++) {
        struct stream_status *status = &client->statuses.items[i];
        char *topic = topic_name_state(options->app, status->stream);
        if (has_view && !view.is_rebalancing)
            status->worker = group_view_has(&view, topic) ? WORKER_PRESENT : WORKER_ABSENT;
        if (!status->failure)
            status->failure =
                memory_string(failure_notices_find(&client->notices, status->stream, status->shard));
        free(topic);
    }
    strings_free(&view.topics);
    free(group);
    return ok;
}

bool control_client_add_stream(struct control_client *client, const char *stream, const char *topic,
                               bool by_partition, struct error *err)
{
    struct shard_address address = {client->options.app, stream, topic, 0};
    char *state_topic = topic_name_state(address.app, stream);
    int32_t shards = 0, inputs = 0;

    bool ok = topic_partitions(client->options.cluster, state_topic, &shards, err) &&
              (shards || !topic || topic_partitions(client->options.cluster, topic, &inputs, err));
    if (ok && !shards && !topic && !failure_notices_find(&client->notices, stream, 0))
        log_warning("%s does not exist; check --app and --stream", state_topic);
    else if (ok && !shards && topic && !inputs)
        log_warning("neither %s nor %s exists; check --app, --stream and --topic", state_topic, topic);
    if (!shards)
        shards = inputs && by_partition ? inputs : 1;
    for (; ok && address.shard < shards; address.shard++)
        ok = add_shard(client, &address, state_topic, err);
    client->stream_count++;
    free(state_topic);
    return ok;
}

const struct status_list *control_client_shards(const struct control_client *client)
{
    return &client->statuses;
}

static bool send_commands(const struct control_client *client, struct error *err)
{
    struct cluster *cluster = client->options.cluster;
    char *topic = topic_name_commands(client->options.app);
    struct topic_request request = {topic, TOPIC_PLAIN, 1, client->options.create_topics};
    struct producer *producer = NULL;
    struct topic_info info;

    bool ok = topic_ensure(cluster, &request, &info, err) &&
              producer_open(cluster, &(struct producer_options){CLIENT_BYTES, info.limit_bytes, NULL},
                            &producer, err);
    for (size_t i = 0; ok && i < client->statuses.count; i++) {
        const struct recipient *recipient = &client->recipients[i];
        for (size_t c = 0; ok && c < recipient->commands.count; c++) {
            struct message message = {.topic = topic,
                                      .key = bytes_of(recipient->address.stream),
                                      .value = bytes_of(recipient->commands.items[c])};
            ok = producer_send(producer, &message, 0, 0, err);
        }
    }
    ok = ok && producer_flush(producer, err);
    producer_close(producer);
    free(topic);
    return ok;
}

static bool has_worker(const struct control_client *client, const char *stream, bool *out, struct error *err)
{
    char *group = names_worker_group(client->options.app);
    char *topic = topic_name_state(client->options.app, stream);
    bool ok = group_serves(client->options.cluster, group, topic, out, err);
    free(group);
    free(topic);
    return ok;
}

/* That of the first command that was refused, or else of the last; NULL while the last has none. */
static const struct command_outcome *find_outcome(const struct stream_status *status,
                                                  const struct recipient *recipient)
{
    const struct command_outcome *outcome = NULL;
    for (size_t i = 0; i < recipient->commands.count && !(outcome && outcome->refusal); i++)
        outcome = command_outcomes_find(&status->commands, recipient->tickets[i]);
    return outcome;
}

static bool await_outcome(struct control_client *client, size_t index, enum request request, int64_t end_ms,
                          struct error *err)
{
    const struct stream_status *status = &client->statuses.items[index];
    const char *stream = client->recipients[index].address.stream, *what = request_names[request];

    while (read_status(client, index, err)) {
        const struct command_outcome *outcome = find_outcome(status, &client->recipients[index]);
        if (outcome && outcome->refusal)
            return error_set(err, ERROR_INPUT, "stream %s: %s", stream, outcome->refusal);
        if (outcome) {
            log_info("stream %s: the worker has carried out the %s", stream, what);
            return true;
        }
        /* A shard that is publishing has taken the approval up, however long it needs. */
        if (clock_steady_ms() >= end_ms && status->is_publishing && request == REQUEST_APPROVAL) {
            log_info("stream %s: the worker is publishing; `snapcdc status` shows when it is done", stream);
            return true;
        }
        if (clock_steady_ms() >= end_ms) {
            error_put(err, ERROR_RETRY, "stream %s: no worker carried out the %s within --wait", stream,
                      what);
            return error_hint(err, "it is still pending; see `snapcdc status` and the worker's log");
        }
        if (!stop_sleep(LOOK_EVERY_MS, err))
            return false;
    }
    return false;
}

static bool command_shards(struct control_client *client, enum request request, struct error *err)
{
    if (!send_commands(client, err))
        return false;
    int64_t end_ms = clock_steady_ms() + client->options.wait_ms;
    for (size_t i = 0; i < client->statuses.count; i++) {
        const char *stream = client->recipients[i].address.stream;
        bool waits = client->options.wait_ms > 0, served = false;
        if (!client->recipients[i].commands.count)
            continue;
        if (waits && !has_worker(client, stream, &served, err))
            return false;
        if (!served)
            log_info("stream %s: %sthe %s is left for the next run", stream,
                     waits ? "no worker is running, so " : "", request_names[request]);
        else if (!await_outcome(client, i, request, end_ms, err))
            return false;
    }
    return true;
}

/* Takes over `command`. */
static void add_command(struct recipient *recipient, uint64_t ticket, struct buffer *command)
{
    recipient->tickets = memory_resize(recipient->tickets, recipient->commands.count + 1, sizeof ticket);
    recipient->tickets[recipient->commands.count] = ticket;
    strings_add(&recipient->commands, buffer_bytes(command));
    buffer_free(command);
}

/* Adds a command for each of the shard's holds that the approval is good for. *refusal is set if it has none.
 */
static bool approve_holds(const struct stream_status *status, const struct approval *approval,
                          struct recipient *recipient, struct error *refusal, struct error *err)
{
    struct hold room = {0};
    const struct hold *hold;
    bool ok = true;

    hold_check_approval(&room, approval->id, refusal);
    for (size_t i = 0; ok && (hold = scope_holds_next(&status->meta, &status->hold, i, &room)); i++) {
        struct buffer command = {0};
        if (scope_holds_check_approval(&status->meta, hold, approval->id, refusal) &&
            (ok = approval_confirm(approval, hold, err)))
            add_command(recipient, command_record_approve(status, hold, &command), &command);
    }
    hold_clear(&room);
    return ok;
}

bool control_client_approve(struct control_client *client, const struct approval *approval, struct error *err)
{
    bool approves_any = false, holds_another = false;

    for (size_t i = 0; i < client->statuses.count; i++) {
        const struct stream_status *status = &client->statuses.items[i];
        struct error refusal;
        if (!approve_holds(status, approval, &client->recipients[i], &refusal, err))
            return false;
        if (client->recipients[i].commands.count) {
            approves_any = true;
        } else if (!holds_another) {
            *err = refusal;
            error_put_place(err, "%s", status->stream);
            holds_another = hold_is_set(&status->hold);
        }
    }
    /* With another snapshot held in some shard, approving the rest would publish half a table. */
    return approves_any && (!holds_another || client->stream_count > 1) &&
           command_shards(client, REQUEST_APPROVAL, err);
}

bool control_client_reset(struct control_client *client, enum reset reset, json_t *awaited, struct error *err)
{
    for (size_t i = 0; i < client->statuses.count; i++) {
        struct buffer command = {0};
        add_command(&client->recipients[i],
                    command_record_reset(&client->statuses.items[i], reset, awaited, &command), &command);
    }
    return command_shards(client, REQUEST_RESET, err);
}

bool control_client_resend(struct control_client *client, const char *keys, struct error *err)
{
    for (size_t i = 0; i < client->statuses.count; i++) {
        struct buffer command = {0};
        add_command(&client->recipients[i], command_record_resend(&client->statuses.items[i], keys, &command),
                    &command);
    }
    return command_shards(client, REQUEST_RESET, err);
}

/* The control commands for streams in Kafka. They read checkpoints and leave commands, and never fence. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stop.h"
#include "cli/commands/commands.h"
#include "cli/commands/control.h"
#include "cli/options/connection.h"
#include "cli/options/service.h"
#include "cli/options/settings.h"
#include "kafka/group.h"
#include "kafka/kafka_log.h"
#include "kafka/names.h"
#include "kafka/producer.h"
#include "shard/remote.h"
#include "shard/scan.h"

enum { CLIENT_BYTES = 16 * MIB, LOOK_EVERY_MS = 200 };

struct session {
    const struct invocation *invocation;
    const struct options *options; /* for what the streams share */
    const char *app;
    struct cluster *cluster;
    struct consumer *consumer;
    struct kafka_log *kafka_log;
    struct producer *producer;

    struct target *targets; /* every shard of every stream */
    size_t count;
};

struct target {
    struct remote_shard shard;
    json_t *status;
    struct buffer command; /* empty if it gets none */
    uint64_t ticket;
};

static bool refresh(struct session *session, struct target *target, struct error *err)
{
    json_decref(target->status);
    target->status = NULL;
    return remote_status(kafka_log_log(session->kafka_log), &target->shard, &target->status, err) ||
           error_wrap(err, "stream %s", target->shard.stream);
}

static bool add_stream(struct session *session, const struct options *options, struct error *err)
{
    if (!options_require(options, OPTION_TOPIC, err))
        return false;
    struct remote_shard shard = {session->app, options_stream(options), options_text(options, OPTION_TOPIC),
                                 0};
    char *state_topic = remote_state_topic(shard.app, shard.stream);
    int32_t shards = 0, inputs = 0;
    bool ok = topic_partitions(session->cluster, state_topic, &shards, err) &&
              (shards || topic_partitions(session->cluster, shard.topic, &inputs, err));
    if (ok && !shards && !inputs)
        log_warning("neither %s nor %s exists; check --app, --stream and --topic", state_topic, shard.topic);
    if (!shards)
        shards = inputs && options_number(options, OPTION_SHARDS) > 0 ? inputs : 1;
    session->targets =
        memory_resize(session->targets, session->count + (size_t)shards, sizeof *session->targets);
    for (; ok && shard.shard < shards; shard.shard++) {
        session->targets[session->count] = (struct target){.shard = shard};
        struct scan state = {
            .log = kafka_log_log(session->kafka_log), .topic = state_topic, .partition = shard.shard};
        ok = refresh(session, &session->targets[session->count++], err) && scan_warn_if_open(&state, err);
    }
    free(state_topic);
    return ok;
}

/* The caller closes *session, even on failure. */
static bool session_open(const struct invocation *invocation, struct session *session, struct error *err)
{
    const struct options *options = invocation->streams[0];
    *session = (struct session){
        .invocation = invocation, .options = options, .app = options_text(options, OPTION_APP)};
    if (!names_check_app(session->app, err) || !connection_check_shared(invocation, err) ||
        !connection_cluster(options, &session->cluster, err) ||
        !options_require(options, OPTION_TOPIC, err) ||
        !consumer_open(session->cluster, &(struct consumer_options){.memory_bytes = CLIENT_BYTES},
                       &session->consumer, err))
        return false;
    session->kafka_log = kafka_log_new(&(struct kafka_log_options){
        .cluster = session->cluster, .block_limit_ms = options_number(options, OPTION_BROKER_TIMEOUT)});
    kafka_log_lend(session->kafka_log, session->consumer);
    for (size_t i = 0; i < invocation->stream_count; i++)
        if (!add_stream(session, invocation->streams[i], err))
            return false;
    return true;
}

static void session_close(struct session *session)
{
    for (size_t i = 0; i < session->count; i++) {
        json_decref(session->targets[i].status);
        buffer_free(&session->targets[i].command);
    }
    free(session->targets);
    producer_close(session->producer);
    kafka_log_free(session->kafka_log);
    consumer_close(session->consumer);
    cluster_close(session->cluster);
}

static json_t *held_report(const struct target *target)
{
    json_t *report = json_object_get(target->status, "held");
    return json_is_object(report) ? report : NULL;
}

bool cluster_status(const struct invocation *invocation, struct error *err)
{
    struct session session;
    bool ok = session_open(invocation, &session, err);
    if (ok) {
        json_t *shards = json_array();
        for (size_t i = 0; i < session.count; i++) {
            const char *lost = json_doc_get_string(session.targets[i].status, "lost_output");
            if (lost)
                log_warning(
                    "stream %s waits for `snapcdc reset --resync`, since topic %s has lost its events",
                    session.targets[i].shard.stream, lost);
            json_array_append(shards, session.targets[i].status);
        }
        ok = control_print_status(shards, options_flag(session.options, OPTION_JSON), err);
    }
    session_close(&session);
    return ok;
}

static bool print_held_events(const struct invocation *invocation, struct error *err)
{
    struct service service;
    bool ok = service_open(invocation, SHARD_SHOW_HELD, &service, err);
    if (!ok && settings_lack_key(invocation->streams[0]))
        error_put_hint(err,
                       "held --events compares the snapshot again, so give it the settings that run has");
    /* That a snapshot is held is what was asked about, and no failure. */
    ok = ok && (service_run(invocation, &service, err) || err->kind == ERROR_HELD);
    service_close(&service);
    return ok;
}

bool cluster_held(const struct invocation *invocation, struct error *err)
{
    struct session session;
    bool ok = session_open(invocation, &session, err);
    json_t *reports = json_array();
    for (size_t i = 0; ok && i < session.count; i++)
        if (held_report(&session.targets[i]))
            json_array_append(reports, held_report(&session.targets[i]));
    session_close(&session);
    if (ok && !options_flag(session.options, OPTION_EVENTS))
        return control_print_held(reports, options_flag(session.options, OPTION_JSON), err);
    size_t held = json_array_size(reports);
    json_decref(reports);
    if (ok && !held)
        log_info("no snapshot is held");
    return ok && (!held || print_held_events(invocation, err));
}

static bool send_commands(struct session *session, struct error *err)
{
    char *topic = remote_commands_topic(session->app);
    struct topic_request request = {topic, TOPIC_PLAIN, 1,
                                    !options_flag(session->options, OPTION_NO_CREATE_TOPICS)};
    struct topic_info info;
    bool ok =
        topic_ensure(session->cluster, &request, &info, err) &&
        producer_open(session->cluster, &(struct producer_options){CLIENT_BYTES, info.limit_bytes, NULL},
                      &session->producer, err);
    for (size_t i = 0; ok && i < session->count; i++) {
        const struct target *target = &session->targets[i];
        struct message message = {
            .topic = topic, .key = bytes_of(target->shard.stream), .value = buffer_bytes(&target->command)};
        ok = !target->command.size || producer_send(session->producer, &message, 0, 0, err);
    }
    free(topic);
    return ok && producer_flush(session->producer, err);
}

static bool has_worker(struct session *session, const struct target *target, bool *out, struct error *err)
{
    char *group = names_worker_group(session->app);
    char *topic = remote_state_topic(session->app, target->shard.stream);
    bool ok = group_serves(session->cluster, group, topic, out, err);
    free(group);
    free(topic);
    return ok;
}

/* `what` is "approval" or "reset". */
static bool await_outcome(struct session *session, struct target *target, const char *what, int64_t end_ms,
                          struct error *err)
{
    const char *stream = target->shard.stream;
    bool waits = options_number(session->options, OPTION_WAIT) > 0, served = false;
    if (waits && !has_worker(session, target, &served, err))
        return false;
    if (!served) {
        log_info("stream %s: %sthe %s is left for the next run", stream,
                 waits ? "no worker is running, so " : "", what);
        return true;
    }
    for (bool done = false;;) {
        if (!refresh(session, target, err))
            return false;
        if (!remote_outcome(target->status, target->ticket, &done, err))
            return error_wrap(err, "stream %s", stream);
        if (done)
            break;
        /* A shard that is publishing has taken the approval up, however long it needs. */
        const char *phase = json_doc_get_string(target->status, "phase");
        if (clock_steady_ms() >= end_ms && phase && strcmp(phase, "publishing") == 0 &&
            strcmp(what, "approval") == 0) {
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
    log_info("stream %s: the worker has carried out the %s", stream, what);
    return true;
}

static bool command_shards(struct session *session, const char *what, struct error *err)
{
    if (!send_commands(session, err))
        return false;
    int64_t end_ms = clock_steady_ms() + options_number(session->options, OPTION_WAIT);
    for (size_t i = 0; i < session->count; i++)
        if (session->targets[i].command.size &&
            !await_outcome(session, &session->targets[i], what, end_ms, err))
            return false;
    return true;
}

/* Succeeds if any shard holds the snapshot. Unless it is named, each is confirmed by itself. */
static bool write_approvals(struct session *session, const char *snapshot, struct error *err)
{
    size_t approvals = 0;
    bool explained = false;
    for (size_t i = 0; i < session->count; i++) {
        struct target *target = &session->targets[i];
        struct error refusal = {0};
        if (remote_approve(target->status, snapshot, &target->command, &target->ticket, &refusal)) {
            if (!snapshot && !control_confirm_approval(held_report(target), session->options, err))
                return false;
            approvals++;
            continue;
        }
        target->command.size = 0;
        if (!explained)
            *err = refusal;
        explained |= held_report(target) != NULL;
    }
    /* With another snapshot held in some shard, approving the rest would publish half a table. */
    return approvals && (!explained || session->invocation->stream_count > 1);
}

bool cluster_approve(const struct invocation *invocation, struct error *err)
{
    const struct strings *operands = &invocation->operands;
    if (operands->count > 1)
        return error_set(err, ERROR_USAGE, "approve takes at most one snapshot id");
    struct session session;
    bool ok = session_open(invocation, &session, err) &&
              write_approvals(&session, operands->count ? operands->items[0] : NULL, err) &&
              command_shards(&session, "approval", err);
    session_close(&session);
    return ok;
}

bool cluster_reset(const struct invocation *invocation, struct error *err)
{
    const struct options *options;
    enum reset reset;
    if (!invocation_one_stream(invocation, &options, err) || !settings_reset(options, &reset, err))
        return false;
    struct session session;
    bool ok = session_open(invocation, &session, err);
    struct checkpoint checkpoint = {0};
    ok = ok &&
         remote_checkpoint(kafka_log_log(session.kafka_log), &session.targets[0].shard, &checkpoint, err);
    json_t *given = settings_given(options), *awaited = stream_meta_new_settings(&checkpoint.meta, given);
    uint64_t keys = 0;
    for (size_t i = 0; ok && i < session.count; i++) {
        struct target *target = &session.targets[i];
        keys += (uint64_t)json_doc_get_int64(target->status, "keys");
        remote_reset(target->status, reset, awaited, &target->command, &target->ticket);
    }
    if (ok && control_confirm_reset(options_stream(options), reset, awaited, keys, options))
        ok = command_shards(&session, "reset", err);
    json_decref(awaited);
    json_decref(given);
    checkpoint_free(&checkpoint);
    session_close(&session);
    return ok;
}
